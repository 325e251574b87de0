package tolerance_test

import (
	"math"
	"reflect"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// runOf stores values in a type, and returns them as it holds them.
func runOf(typ element.Type, values []float64) tolerance.Run[float64] {
	r := tolerance.Run[float64]{Bytes: make([]byte, typ.Size(len(values))), Values: make([]float64, len(values))}
	for i, x := range values {
		if typ.IsFloat() {
			code, _ := typ.Format().Encode(x, narrow.Mode{})
			typ.Store(r.Bytes, i, code)
		} else {
			typ.Store(r.Bytes, i, uint64(i)<<61|uint64(len(values))) // large enough that float64 rounds it
		}
	}
	typ.DecodeEach(r.Values, r.Bytes)
	return r
}

func TestPackingLosesNothing(t *testing.T) {
	types := []element.Type{
		element.Packed(narrow.FormatOf[narrow.E4M3FN]()), element.Packed(narrow.FormatOf[narrow.E8M0]()),
		element.Packed(narrow.FormatOf[narrow.BF16]()), element.Packed(narrow.FormatOf[float64]()),
		element.Integer(64, true), element.Integer(64, false),
	}
	nan, inf, minusZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	gots := []float64{1, 0, 0, 3.3, -nan, nan, inf, 2, inf, 100, 0.7}
	wants := []float64{1, minusZero, 1e-3, 3, nan, 5, inf, -inf, nan, -7, 0}
	for _, got := range types {
		for _, want := range types {
			for _, bounds := range []tolerance.Tolerance{{}, {NaNBits: true}, {Steps: 2, Flush: true, SignedZero: true}} {
				judge := tolerance.NewJudge(got, want, bounds, 5)
				for start := range len(gots) + 1 {
					var tally tolerance.Tally
					tolerance.Compare(judge, &tally, int64(start)<<40, runOf(got, gots[start:]), runOf(want, wants[start:]))
					if back := judge.Unpack(tally.Pack()); !reflect.DeepEqual(back, tally) {
						t.Fatalf("%v against %v within %v:\n got %+v\nwant %+v", got, want, bounds, back, tally)
					}
				}
			}
		}
	}
}
