package simd_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Random codes include the NaNs and doubtful roundings for which a kernel goes back to its source.
func TestNarrowingInPlace(t *testing.T) {
	const n = 8300 // enough to stream, and ends in a tail
	pairs := tunedPairs()
	for _, from := range []soft.Format{soft.F64, soft.TF32, soft.E2M3} {
		pairs = append(pairs, [2]soft.Format{soft.F32, from}, [2]soft.Format{soft.BF16, from}, [2]soft.Format{soft.E2M1, from})
	}
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for i, pair := range pairs {
				to, from := narrow.Format(pair[0]), narrow.Format(pair[1])
				if to.StorageWidth() > from.StorageWidth() || testing.Short() && i%5 != 0 {
					continue
				}
				for _, m := range []soft.Mode{{}, {Saturate: true}, {Rounding: soft.ToZero}, {Rounding: soft.Stochastic}} {
					src, want := narrow.NewArray(from, n), narrow.NewArray(to, n)
					_, _ = rand.NewChaCha8([32]byte{}).Read(src.Bytes())
					convertBySoft(want, src, m)
					got := narrow.ArrayOf(to, src.Bytes(), n)
					if tier.Convert(operand(got), operand(src), n, m); !bytes.Equal(got.Bytes(), want.Bytes()) {
						t.Errorf("%s differs in place", name(tier, pair[0], pair[1], m))
					}
				}
			}
		})
	}
}
