package mathfn

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The narrow functions of one argument.
var (
	Acos   = estimated(math.Acos)
	Acosh  = estimated(math.Acosh)
	Acospi = estimated(func(x float64) float64 { return math.Acos(x) / math.Pi })
	Asin   = estimated(math.Asin)
	Asinh  = estimated(math.Asinh)
	Asinpi = estimated(func(x float64) float64 { return math.Asin(x) / math.Pi })
	Atan   = estimated(math.Atan)
	Atanh  = estimated(math.Atanh)
	Atanpi = estimated(func(x float64) float64 { return math.Atan(x) / math.Pi })
	Cbrt   = estimated(math.Cbrt)
	Cos    = estimated(math.Cos)
	Cosh   = estimated(math.Cosh)
	Cospi  = estimated(func(x float64) float64 { _, cos := sincospi(x); return cos })
	Erf    = estimated(math.Erf)
	Erfc   = estimated(erfc)
	Exp    = estimated(math.Exp)
	Exp2   = estimated(math.Exp2)
	Exp10  = estimated(func(x float64) float64 { return math.Exp(x * math.Ln10) })
	Expm1  = estimated(math.Expm1)
	Gamma  = estimated(math.Gamma)
	Lgamma = estimated(lgamma)
	Log    = estimated(math.Log)
	Log2   = estimated(func(x float64) float64 { return math.Log(x) / math.Ln2 })
	Log10  = estimated(func(x float64) float64 { return math.Log(x) / math.Ln10 })
	Log1p  = estimated(math.Log1p)
	Rsqrt  = estimated(func(x float64) float64 { return 1 / math.Sqrt(x) })
	Sin    = estimated(math.Sin)
	Sinh   = estimated(math.Sinh)
	Sinpi  = estimated(func(x float64) float64 { sin, _ := sincospi(x); return sin })
	Tan    = estimated(math.Tan)
	Tanh   = estimated(math.Tanh)
	Tanpi  = estimated(func(x float64) float64 { sin, cos := sincospi(x); return sin / cos })
)

// The angles of a point, which are narrow functions too.
var (
	Atan2   = narrowBinary(atan2)
	Atan2pi = narrowBinary(func(y, x float64) float64 { return settled(math.Atan2(y, x) / math.Pi) })
)

// trustedBits is how many bits of an estimate count.
//
// The last few bits that package math gives vary with the CPU and the compiler. Rounding them away puts
// a result that is a tie, such as log2(512) in e5m2, exactly on it. Any other result is too far from a tie
// to be moved onto or across one: the tests measure that distance for every argument.
const trustedBits = 44

func settled(estimate float64) float64 { return shortened(plainNaN(estimate), trustedBits) }

func estimated(estimate func(x float64) float64) *Unary {
	return &Unary{Narrow: true, value: func(_ soft.Format, x float64) float64 { return settled(estimate(x)) }}
}

func narrowBinary(value func(x, y float64) float64) *Binary {
	b := binary(value)
	b.Narrow = true
	return b
}

// vanishing stands for a positive result below the range of every narrow format. In e8m0, zero would be NaN.
const vanishing = 0x1p-200

func erfc(x float64) float64 {
	if math.IsInf(x, 1) {
		return 0
	}
	return max(math.Erfc(x), vanishing)
}

func lgamma(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.Inf(1)
	}
	result, _ := math.Lgamma(x)
	return result
}

// GammaSign returns the sign of Γ(x), or 0 at its poles and where it is NaN.
func GammaSign(x float64) int {
	switch whole := math.Floor(x); {
	case x > 0:
		return 1
	case x == whole || math.IsNaN(x):
		return 0
	case isOdd(whole):
		return -1
	}
	return 1
}

func isOdd(x float64) bool { return math.Abs(x-2*math.Trunc(x/2)) == 1 }

// sincospi returns sin(πx) and cos(πx). It reduces x exactly, before π comes in.
func sincospi(x float64) (sin, cos float64) {
	turn := math.Abs(x) - 2*math.Floor(math.Abs(x)/2)
	quarters := math.Round(2 * turn)
	sin, cos = math.Sincos(math.Pi * (turn - quarters/2))
	// A zero must stay +0, which it does in 0-sin and would not in -sin.
	switch quarters {
	case 1:
		sin, cos = cos, 0-sin
	case 2:
		sin, cos = 0-sin, -cos
	case 3:
		sin, cos = -cos, sin
	}
	return math.Copysign(1, x) * sin, cos
}

// smallAngle is the slope below which atan(t) is t to 27 bits.
const smallAngle = 0x1p-13

func atan2(y, x float64) float64 {
	// A small slope may be a tie, which the angle is just short of. Otherwise it is 2^-23 or more from one.
	if slope := y / x; x > 0 && math.Abs(slope) < smallAngle {
		return slope * (1 - 0x1p-30)
	}
	return settled(math.Atan2(y, x))
}
