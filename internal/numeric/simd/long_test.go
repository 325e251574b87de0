package simd_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func TestEveryFloat32(t *testing.T) {
	if os.Getenv("NARROW_LONG") == "" {
		t.Skip("set NARROW_LONG=1 to try all 2^32 inputs")
	}
	for _, to := range slices.Concat(wide, tiny, []soft.Format{soft.E8M0, soft.UE4M3}) {
		for _, m := range slices.Concat(nearest, []soft.Mode{{Rounding: soft.ToZero}}) {
			t.Run(fmt.Sprintf("%v,%v,saturate=%t", to, narrow.Rounding(m.Rounding), m.Saturate), func(t *testing.T) {
				t.Parallel()
				everyFloat32(t, to, m)
			})
		}
	}
}

func everyFloat32(t *testing.T, to soft.Format, m soft.Mode) {
	const n = 1 << 12
	size := int(to.Size(1))
	src, got, want := make([]uint32, n), make([]byte, n*size), make([]byte, n*size)
	reference := func(x uint32) uint64 {
		code, _ := to.Convert(uint64(x), soft.F32, m)
		return code
	}
	for start := uint64(0); start < 1<<32; start += n {
		for i := range src {
			src[i] = uint32(start) + uint32(i)
		}
		// Rounding is monotonic, so a stretch whose ends agree has one result throughout.
		for i := 0; i < n; {
			length, code := n-i, reference(src[i])
			if to == soft.F32 {
				length = 1
			}
			for length > 1 && reference(src[i+length-1]) != code {
				length /= 2
			}
			run := want[i*size : (i+length)*size]
			to.Store(run, 0, code)
			for filled := size; filled < len(run); filled *= 2 {
				copy(run[filled:], run[:filled])
			}
			i += length
		}
		for _, tier := range simd.Available() {
			tier.Convert(simd.Operand{Format: to, Bytes: got}, simd.Operand{Format: soft.F32, Bytes: narrow.Cast[byte](src)}, n, m)
			if bytes.Equal(got, want) {
				continue
			}
			for i, x := range src {
				if g, w := got[i*size:][:size], want[i*size:][:size]; !bytes.Equal(g, w) {
					t.Fatalf("%v: %#08x gives bytes % x, want % x", tier, x, g, w)
				}
			}
		}
	}
}
