package f32math

import (
	"math"
	"math/bits"
)

var (
	sinTerms = inverseFactorials(1, 2, 8)
	cosTerms = inverseFactorials(0, 2, 9)

	// The bits of 2/π, after a word of zeros.
	twoOverPi = [...]uint64{0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561}
)

// quarterTurns writes a finite x, which is not negative, as turns*π/2 + rest, with |rest| at most π/4.
func quarterTurns(x float64) (turns uint64, rest float64) {
	if x < math.Pi/4 {
		return 0, x
	}
	fraction, exponent := math.Frexp(x)
	significand := uint64(fraction * (1 << 24))
	// Take 128 bits of 2/π, from the first whose product with x is not a whole number of full turns.
	first := uint(exponent - 24 - 2 + 64)
	word, shift := twoOverPi[first/64:], first%64
	carry, low := bits.Mul64(significand, word[1]<<shift|word[2]>>(64-shift))
	high := significand*(word[0]<<shift|word[1]>>(64-shift)) + carry
	part := float64(int64(high<<2|low>>62)) + float64(float64(low<<2>>11)*0x1p-53)
	return (high + 1<<61) >> 62, float64(part * (math.Pi / 2 * 0x1p-64))
}

// shiftedSin returns the sine of |x| plus some quarter turns.
func shiftedSin(x float64, more uint64) float64 {
	if x != x || math.IsInf(x, 0) {
		return math.NaN()
	}
	turns, rest := quarterTurns(math.Abs(x))
	turns += more
	var y float64
	if square := float64(rest * rest); turns&1 == 0 {
		y = float64(rest * series(-square, sinTerms))
	} else {
		y = series(-square, cosTerms)
	}
	if turns&2 != 0 {
		return -y
	}
	return y
}

// Sin returns the sine of x.
func Sin(x float64) float64 { return math.Copysign(1, x) * shiftedSin(x, 0) }

// Cos returns the cosine of x.
func Cos(x float64) float64 { return shiftedSin(x, 1) }

// Tan returns the tangent of x.
func Tan(x float64) float64 { return Sin(x) / Cos(x) }

// Atan returns the inverse of Tan.
func Atan(x float64) float64 { return Atan2(x, 1) }

// Atan2 returns the angle of the point (x, y), with the special cases of IEEE 754's atan2.
func Atan2(y, x float64) float64 {
	var angle float64
	switch rise, run := math.Abs(y), math.Abs(x); {
	case x != x || y != y:
		return math.NaN()
	case rise == 0:
	case rise == run:
		angle = math.Pi / 4
	case rise < run:
		angle = shallowAtan(rise / run)
	default:
		angle = math.Pi/2 - shallowAtan(run/rise)
	}
	if math.Signbit(x) {
		angle = math.Pi - angle
	}
	return math.Copysign(angle, y)
}

// shallowAtan takes a slope of at most 1, and halves the angle twice to shorten the series.
func shallowAtan(slope float64) float64 {
	for range 2 {
		slope /= 1 + math.Sqrt(1+float64(slope*slope))
	}
	return float64(4 * slope * series(-float64(slope*slope), oddTerms))
}

// Asin returns the inverse of Sin.
func Asin(x float64) float64 { return Atan2(x, math.Sqrt((1-x)*(1+x))) }

// Acos returns the inverse of Cos.
func Acos(x float64) float64 { return Atan2(math.Sqrt((1-x)*(1+x)), x) }
