package narrow_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow"
)

// magnitude is the value of a code without its sign, by the textbook formula. It goes on past the largest.
func magnitude(l narrow.Layout, code int) float64 {
	exponent, fraction := code>>l.FractionBits, math.Ldexp(float64(code%(1<<l.FractionBits)), -l.FractionBits)
	if exponent == 0 && !l.NoZero {
		return math.Ldexp(fraction, 1-l.Bias)
	}
	return math.Ldexp(1+fraction, exponent-l.Bias)
}

func largestCode(l narrow.Layout) int {
	code := 1<<(l.ExponentBits+l.FractionBits) - 1
	code -= map[narrow.NaNRule]int{narrow.NaNIEEE: 1<<l.FractionBits - 1, narrow.NaNAllOnes: 1}[l.NaN]
	if !l.NoInf {
		code--
	}
	return code
}

// roundedMagnitude is the manual's rule for a value that lies a share of the way from a code to the next.
func roundedMagnitude(l narrow.Layout, m narrow.Mode, negative bool, code int, share float64) float64 {
	odd := code%2 == 1 || l.NoZero && l.FractionBits == 0
	outward := m.Rounding == narrow.ToPositiveInf && !negative || m.Rounding == narrow.ToNegativeInf && negative
	nearest := m.Rounding == narrow.ToNearestEven || m.Rounding == narrow.ToNearestAway
	if share > 0 && (outward || m.Rounding == narrow.ToOdd && !odd) ||
		nearest && (share > 0.5 || share == 0.5 && (odd || m.Rounding == narrow.ToNearestAway)) {
		code++
	}
	switch {
	case code < 1<<l.FractionBits && m.FlushSubnormals && !l.NoZero:
		return 0
	case code <= largestCode(l):
		return magnitude(l, code)
	case m.Saturate || !nearest && !outward || l.NoInf && l.NaN == narrow.NaNNone:
		return magnitude(l, largestCode(l))
	case l.NoInf:
		return math.NaN()
	}
	return math.Inf(1)
}

// The golden rows have only the built-in formats, and never flush.
func TestUserLayoutsRoundInEveryMode(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	for tried := 0; tried < 1000; {
		l := narrow.Layout{
			Name: "random", ExponentBits: 1 + r.IntN(4), FractionBits: r.IntN(4), Bias: r.IntN(20) - 5,
			Unsigned: oneIn(5), NaN: narrow.NaNRule(r.IntN(4)), NoInf: oneIn(2), NoZero: oneIn(5),
		}
		f, err := narrow.NewFormat(l)
		if err != nil {
			continue
		}
		tried++
		m := narrow.Mode{Rounding: narrow.Rounding(r.IntN(int(narrow.Stochastic))), Saturate: oneIn(2), FlushSubnormals: oneIn(3)}
		for code := range largestCode(l) + 2 {
			for _, share := range []float64{0, 0x1p-40, 0.5 - 0x1p-40, 0.5, 0.5 + 0x1p-40} {
				negative := !l.Unsigned && oneIn(2)
				x := magnitude(l, code)*(1-share) + magnitude(l, code+1)*share
				want := roundedMagnitude(l, m, negative, code, share)
				if negative {
					if x = -x; want != 0 || l.NaN != narrow.NaNNegativeZero {
						want = -want
					}
				}
				bits, flags := f.Encode(x, m)
				got := f.Decode(bits)
				same := math.Float64bits(got) == math.Float64bits(want) || math.IsNaN(got) && math.IsNaN(want)
				if !same || (flags == 0) != (want == x) {
					t.Fatalf("%+v under %+v: %x gives %g (%#x), %v; want %g", l, m, x, got, bits, flags, want)
				}
			}
		}
	}
}
