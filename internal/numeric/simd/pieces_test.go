package simd

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func TestConvertInPieces(t *testing.T) {
	const n = 5*pieceLength + 72 // enough to stream, under the threshold that the tests set
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, n)
	for i := range values {
		values[i] = 3 * float32(random.NormFloat64())
	}
	for _, tier := range Available() {
		for _, m := range []soft.Mode{{}, {Rounding: soft.Stochastic, Seed: 1, Index: 5}} {
			want := make([]byte, n)
			for i, x := range values {
				code, _ := soft.E2M1.Encode(float64(x), soft.Mode{Rounding: m.Rounding, Seed: m.Seed, Index: m.Index + uint64(i)})
				want[i] = byte(code)
			}
			for _, offset := range []int{0, 1, 63} {
				got, visited := make([]byte, offset+n)[offset:], 0
				tier.ConvertInPieces(Operand{Format: soft.E2M1, Bytes: got}, Floats(values), n, m, func(start, count int) bool {
					visited += count
					return visited == start+count
				})
				if visited != n || !bytes.Equal(got, want) {
					t.Errorf("%v, %+v, at offset %d: visited %d of %d, or the codes differ", tier, m, offset, visited, n)
				}
			}
		}
	}
}
