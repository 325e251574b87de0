package tolerance_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

func judgeOf(tier simd.Tier, got, want narrow.Format, bounds tolerance.Tolerance) *tolerance.Judge {
	defer func(active simd.Tier) { simd.Active = active }(simd.Active)
	simd.Active = tier
	return tolerance.NewJudge(element.Packed(got), element.Packed(want), bounds, 2)
}

// pairs rounds random values to two formats, the second of them first. Some stretches are equal, and some have an odd pair.
func pairs(random *rand.Rand, gotFormat, wantFormat narrow.Format, n int, scale float64, isEqual bool) (got, want narrow.Array, isOdd bool) {
	got, want = narrow.NewArray(gotFormat, n), narrow.NewArray(wantFormat, n)
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64() * scale)
	}
	round := func(to narrow.Array) {
		narrow.Pack(to, values, narrow.Mode{Saturate: true})
		narrow.Unpack(values, to, narrow.Mode{})
	}
	round(want)
	if round(got); isEqual {
		round(want)
	}
	i, sign := random.IntN(n), uint64(1)<<(gotFormat.Width()-1)
	switch random.IntN(24) {
	case 0:
		got.SetBits(i, got.Bits(i)^1)
	case 1:
		got.SetBits(i, got.Bits(i)^sign)
	case 2:
		got.SetBits(i, 0)
	case 3:
		want.SetBits(i, 0)
		got.SetBits(i, sign)
	case 4:
		got.SetBits(i, random.Uint64N(2*sign))
	case 5:
		values[i] = []float32{float32(math.NaN()), float32(math.Inf(1))}[i%2]
		narrow.Pack(want, values, narrow.Mode{})
		narrow.Pack(got, values, narrow.Mode{})
	default:
		return got, want, false
	}
	return got, want, true
}

func unpacked(a narrow.Array) tolerance.Run[float32] {
	values := make([]float32, a.Len())
	narrow.Unpack(values, a, narrow.Mode{})
	return tolerance.Run[float32]{Bytes: a.Bytes(), Values: values}
}

// siftsLikeCompare takes stretches through a Sieve where it can, each with a tally of its own, and through plain Go.
// It returns how many the Sieve took.
func siftsLikeCompare(t *testing.T, tier simd.Tier, g, w narrow.Format, bounds tolerance.Tolerance, scale float64) (sifted int) {
	t.Helper()
	const stretches, n = 60, 48
	random := rand.New(rand.NewPCG(math.Float64bits(scale), math.Float64bits(bounds.Steps+bounds.Rel)))
	quick, plain := judgeOf(tier, g, w, bounds), judgeOf(simd.Scalar, g, w, bounds)
	var total, wanted tolerance.Tally
	for i := range int64(stretches) {
		gotCodes, wantCodes, isOdd := pairs(random, g, w, n, scale, i < 6)
		got, want := unpacked(gotCodes), unpacked(wantCodes)
		var own, plainOwn tolerance.Tally
		before := total
		tolerance.Compare(plain, &plainOwn, i*n, got, want)
		plain.Merge(&wanted, &plainOwn)

		sieve := quick.NewSieve(quick.LeadOf(&total))
		if d, ok := sieve.Sift(&own, got.Bytes, want.Bytes, n, make([]float32, 2*n)); ok {
			sums := simd.Scalar.Difference(want.Values, got.Values)
			if sums.Lost, sifted = 0, sifted+1; d != sums {
				t.Fatalf("%v against %v: sums are %v, want %v", g, w, d, sums)
			}
		} else {
			tolerance.Compare(quick, &own, i*n, got, want)
		}
		if quick.Merge(&total, &own); !reflect.DeepEqual(total, wanted) {
			t.Fatalf("%v against %v within %+v, stretch %d of scale %g:\n got %+v\nwant %+v", g, w, bounds, i, scale, total, wanted)
		}
		if isOdd && i < stretches*2/3 { // or the worst errors would soon be too large for the kernel's quicker ways
			total, wanted = before, before
			total.First, wanted.First = slices.Clone(before.First), slices.Clone(before.First)
		}
	}
	return sifted
}

func TestSieveChangesNoTally(t *testing.T) {
	bounds := []tolerance.Tolerance{
		{}, {Steps: 0.25, Flush: true}, {Steps: 0.5}, {Steps: 3, SignedZero: true}, {Steps: 1e6},
		{Rel: 0.04}, {Rel: 1.0 / 512}, {Abs: 1e-3}, {Steps: 0.3, Abs: 1e-4, Rel: 0.001},
	}
	gots, scales := []string{"e4m3fn", "bf16", "f16", "f32", "e2m1", "mxint8", "e4m3fnuz"}, []float64{1, 0.02, 1e-5, 1e-38, 1e37}
	if testing.Short() {
		gots, scales = gots[:3], scales[:2]
	}
	for _, tier := range simd.Available() {
		if tier < simd.AVX2 {
			continue // it has no such kernel
		}
		t.Run(tier.String(), func(t *testing.T) {
			for _, got := range gots {
				for _, want := range []string{"f32", "bf16", "f16", "e5m2"} {
					g, _ := narrow.ParseFormat(got)
					w, _ := narrow.ParseFormat(want)
					sifted := 0
					for _, b := range bounds {
						for _, scale := range scales {
							sifted += siftsLikeCompare(t, tier, g, w, b, scale)
						}
					}
					if sifted < 10*len(bounds)*len(scales) {
						t.Errorf("%v against %v: the sieve took only %d stretches", g, w, sifted)
					}
				}
			}
		})
	}
}
