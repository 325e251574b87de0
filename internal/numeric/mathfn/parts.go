package mathfn

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The functions that take a number apart or put it together, for any built-in format.
var (
	Ceil        = unary(math.Ceil)
	Floor       = unary(math.Floor)
	Trunc       = unary(math.Trunc)
	Round       = unary(math.Round)
	RoundToEven = unary(math.RoundToEven)

	Modf  = unary(modf)          // the fraction; Trunc gives the rest
	Fract = &Unary{value: fract} // the fraction; Floor gives the rest

	Logb  = unary(math.Logb)
	Frexp = unary(func(x float64) float64 { fraction, _ := math.Frexp(x); return fraction })
	Ldexp = &WithInt{value: ldexp}

	Nextafter = &Binary{value: nextafter}
)

// Ilogb returns the exponent of x: MinInt32 for zero, and MaxInt32 for Inf and NaN.
func Ilogb(x float64) int { return math.Ilogb(x) }

// FrexpExponent returns the exponent that goes with the fraction that Frexp gives.
func FrexpExponent(x float64) int {
	_, exponent := math.Frexp(x)
	return exponent
}

func modf(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Copysign(0, x)
	}
	return math.Copysign(x-math.Trunc(x), x)
}

func fract(f soft.Format, x float64) float64 {
	if x == 0 || math.IsInf(x, 0) {
		return math.Copysign(0, x)
	}
	return min(x-math.Floor(x), nextafter(f, 1, 0))
}

func ldexp(f soft.Format, x float64, n int) float64 {
	// These take any value out of the format's range. The smaller keeps it within float64's.
	limit := 600
	if f == soft.F64 {
		limit = 2200
	}
	return math.Ldexp(x, max(-limit, min(n, limit)))
}

func nextafter(f soft.Format, x, y float64) float64 {
	if x == y {
		return y
	}
	towards := soft.Mode{Rounding: soft.ToPositiveInf}
	if y < x {
		towards.Rounding = soft.ToNegativeInf
	}
	code, _ := f.Encode(math.Nextafter(x, y), towards)
	return f.Decode(code)
}
