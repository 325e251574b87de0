package simd_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Random codes nearly always hold a NaN, and so would pass by the short cut for inputs that have none.
func TestWideningAroundOneNaN(t *testing.T) {
	const n = 200
	for _, tier := range simd.Available() {
		for _, from := range []soft.Format{soft.F16, soft.BF16} {
			t.Run(fmt.Sprint(tier, "/", from), func(t *testing.T) {
				infinity, _ := from.Encode(math.Inf(1), soft.Mode{})
				src, got, next := make([]uint16, n), make([]float32, n), uint64(0)
				for place := range 3 * n { // the last two thirds have no NaN, and between them every other code
					for i := range src {
						src[i], next = uint16(next/2%(infinity+1)|next%2<<15), next+1
					}
					if place < n {
						src[place] = uint16(infinity+1) | uint16(place%3)<<15
					}
					tier.Convert(simd.Floats(got), simd.Operand{Format: from, Bytes: narrow.Cast[byte](src)}, n, soft.Mode{})
					for i, code := range src {
						if want, _ := soft.F32.Convert(uint64(code), from, soft.Mode{}); math.Float32bits(got[i]) != uint32(want) {
							t.Fatalf("%#x at %d gives %#x, want %#x", code, i, math.Float32bits(got[i]), want)
						}
					}
				}
			})
		}
	}
}
