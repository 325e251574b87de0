package tolerance_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
	"github.com/narrowfloat/narrow/kerneltest"
)

// tally rounds values to a format, spoils a few, and compares them with the originals.
func tally(tier simd.Tier, f narrow.Format, bounds tolerance.Tolerance) func(dst []float64, want []float32) {
	defer func(active simd.Tier) { simd.Active = active }(simd.Active)
	simd.Active = tier
	judge := tolerance.NewJudge(element.Packed(f), element.Packed(narrow.FormatOf[float32]()), bounds, 2)
	return func(dst []float64, want []float32) {
		codes, got := narrow.NewArray(f, len(want)), make([]float32, len(want))
		narrow.Pack(codes, want, narrow.Mode{})
		for i := 300; i < len(want); i += 701 {
			codes.SetBits(i, []uint64{0, codes.Bits(i) ^ 1, codes.Bits(i) ^ soft.Format(f).SignBit(), codes.Bits(i) ^ 6}[i%4])
		}
		narrow.Unpack(got, codes, narrow.Mode{})
		var t tolerance.Tally
		tolerance.Compare(judge, &t, 0, tolerance.Run[float32]{Bytes: codes.Bytes(), Values: got},
			tolerance.Run[float32]{Bytes: narrow.Cast[byte](want), Values: want})
		found := []int64{t.Mismatches, t.NonFinite, t.SignedZeros, t.Flushed, t.WorstSteps.Index, t.WorstAbs.Index, t.WorstRel.Index, -1, -1}
		for i, d := range t.First {
			found[7+i] = d.Index
		}
		for i, n := range found {
			dst[i] = float64(n)
		}
	}
}

func TestScreenChangesNoTally(t *testing.T) {
	bounds := []tolerance.Tolerance{{}, {Steps: 0.25, Flush: true}, {Abs: 1e-3, Rel: 0.01}, {Rel: math.Inf(1)}, {Steps: 1, Abs: math.Inf(1)}}
	fills := []kerneltest.Fill{nil, kerneltest.Normal(0, 0.02), kerneltest.Normal(0, 1e-38), kerneltest.Normal(0, 150)}
	names := []string{"e4m3fn", "bf16", "e2m1", "mxint8", "e8m0", "f32"}
	if testing.Short() {
		names, bounds, fills = names[:1], bounds[:3], fills[1:2]
	}
	for _, tier := range simd.Available()[1:] {
		for _, name := range names {
			f, err := narrow.ParseFormat(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, b := range bounds {
				t.Run(fmt.Sprintf("%v/%v within %v", tier, f, b), func(t *testing.T) {
					for _, fill := range fills {
						k := kerneltest.Unary(tally(tier, f, b), tally(simd.Scalar, f, b))
						k.Out.Shape, k.In[0].Fill, k.Lengths, k.Quick, k.Seed = kerneltest.Fixed(9), fill, []int{256, 9000}, true, 1
						kerneltest.Check(t, k)
					}
				})
			}
		}
	}
}

// Without this, a screen that always failed would pass the test above.
func TestScreenCounts(t *testing.T) {
	var got, want [simd.ScreenLength]float32
	for i := range got {
		got[i], want[i] = 1, 1+float32(i%4)/64 // up to 3/8 of a step of e4m3fn
	}
	for _, tier := range simd.Available()[1:] {
		t.Run(tier.String(), func(t *testing.T) {
			if tier < simd.AVX2 {
				t.Skip("the tier has no such kernel")
			}
			s, _ := element.Packed(narrow.FormatOf[narrow.E4M3FN]()).Grid().Screen()
			s.Steps, s.WorstSteps, s.WorstAbs, s.WorstRel, s.Limit = 0.25, 0.375, 1, 1, 0x7f800000
			if n, ok := tier.Screen(&s, &got, &want); n != simd.ScreenLength/4 || !ok {
				t.Errorf("got %d, %t; want a quarter of the pairs", n, ok)
			}
		})
	}
}
