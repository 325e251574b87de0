package simd_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func TestSumAligned(t *testing.T) {
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 2))
			for trial := range 200 {
				n, fractionBits, spread := 1+trial%16, 25, []int32{1, 8, 250}[trial%3]
				if trial%2 == 1 {
					n, fractionBits = 1+trial/2%32, 13
				}
				factor := func() (float32, int32) { return float32(r.IntN(4095)-2047) / 1024, r.Int32N(spread) - spread/2 }
				a, b := make([]simd.Factor, n), make([]simd.Factors16, n)
				var got simd.AlignedSums
				for k := range a {
					a[k].Significand, a[k].Exponent = factor()
					for lane := range simd.AlignedLanes {
						b[k].Significands[lane], b[k].Exponents[lane] = factor()
						_, got.Exponents[lane] = factor()
					}
				}
				want := got
				for lane := range simd.AlignedLanes {
					for k, x := range a {
						want.Exponents[lane] = max(want.Exponents[lane], x.Exponent+b[k].Exponents[lane])
					}
					for k, x := range a {
						shift := int(x.Exponent+b[k].Exponents[lane]-want.Exponents[lane]) + fractionBits
						want.Sums[lane] += int32(math.Ldexp(float64(x.Significand)*float64(b[k].Significands[lane]), shift))
					}
				}
				if tier.SumAligned(&got, a, b, fractionBits); got != want {
					t.Fatalf("%d products to %d bits: got %v, want %v", n, fractionBits, got, want)
				}
			}
		})
	}
}
