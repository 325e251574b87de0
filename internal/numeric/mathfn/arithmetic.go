package mathfn

import (
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Arithmetic, for any built-in format. A float64 has more than twice the bits of each
// of the others, so a sum, product, quotient or root lands on one of their ties only if it is exact.
var (
	Add   = binary(func(x, y float64) float64 { return x + y })
	Sub   = binary(func(x, y float64) float64 { return x - y })
	Mul   = binary(func(x, y float64) float64 { return x * y })
	Div   = binary(func(x, y float64) float64 { return x / y })
	Recip = unary(func(x float64) float64 { return 1 / x })
	Sqrt  = unary(math.Sqrt)
	Dim   = binary(dim)

	Mod       = binary(mod)
	Remainder = binary(func(x, y float64) float64 { rest, _ := Remquo(x, y); return rest })
)

// The choices between two numbers, for any built-in format.
var (
	Fmin   = binary(fmin)
	Fmax   = binary(fmax)
	MinMag = binary(func(x, y float64) float64 { return byMagnitude(x, y, x, y, fmin(x, y)) })
	MaxMag = binary(func(x, y float64) float64 { return byMagnitude(x, y, y, x, fmax(x, y)) })
)

func unary(value func(x float64) float64) *Unary {
	return &Unary{value: func(_ soft.Format, x float64) float64 { return value(x) }}
}

func binary(value func(x, y float64) float64) *Binary {
	return &Binary{value: func(_ soft.Format, x, y float64) float64 { return value(x, y) }}
}

// FMA returns the code of x*y + z.
func FMA(f soft.Format, x, y, z uint64) uint64 {
	fused := soft.FusedToOdd
	if f == soft.F64 {
		fused = math.FMA
	}
	return encode(f, plainNaN(fused(f.Decode(x), f.Decode(y), f.Decode(z))))
}

func dim(x, y float64) float64 {
	if x <= y {
		return 0
	}
	return x - y
}

func fmin(x, y float64) float64 {
	switch {
	case math.IsNaN(x):
		return y
	case math.IsNaN(y):
		return x
	}
	return min(x, y)
}

func fmax(x, y float64) float64 { return -fmin(-x, -y) }

// byMagnitude picks a result by how |x| compares with |y|.
func byMagnitude(x, y, ifLess, ifGreater, otherwise float64) float64 {
	switch x, y := math.Abs(x), math.Abs(y); {
	case x < y:
		return ifLess
	case x > y:
		return ifGreater
	}
	return otherwise
}

func mod(x, y float64) float64 {
	rest, _ := divide(math.Abs(x), math.Abs(y))
	return math.Copysign(rest, x)
}

// Remquo returns x - n*y for the integer n nearest to x/y, and the low seven bits of n with its sign.
func Remquo(x, y float64) (remainder float64, quotient int) {
	divisor := math.Abs(y)
	rest, n := divide(math.Abs(x), divisor)
	if above := divisor - rest; above < rest || above == rest && n%2 == 1 {
		rest, n = -above, n+1
	}
	quotient = int(n % 128)
	if math.Signbit(x) != math.Signbit(y) {
		quotient = -quotient
	}
	return plainNaN(math.Copysign(1, x) * rest), quotient
}

// divide is the long division of two magnitudes. It gives the low 64 bits of the quotient.
func divide(x, y float64) (rest float64, quotient uint64) {
	switch {
	case !isFinite(x) || y == 0 || math.IsNaN(y):
		return math.NaN(), 0
	case x < y:
		return x, 0
	}
	a, b := soft.F64.Split(math.Float64bits(x)), soft.F64.Split(math.Float64bits(y))
	quotient, left := a.Significand/b.Significand, a.Significand%b.Significand
	for places := a.Exponent - b.Exponent; places > 0; places -= 64 {
		step := min(places, 64)
		var digits uint64
		digits, left = bits.Div64(left>>(64-step), left<<step, b.Significand)
		quotient = quotient<<step | digits
	}
	return math.Ldexp(float64(left), b.Exponent-52), quotient
}
