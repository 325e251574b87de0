package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Add returns x + y.
func Add[T narrow.Float](x, y T) T { return binary(mathfn.Add, x, y) }

// Sub returns x - y.
func Sub[T narrow.Float](x, y T) T { return binary(mathfn.Sub, x, y) }

// Mul returns x * y.
func Mul[T narrow.Float](x, y T) T { return binary(mathfn.Mul, x, y) }

// Div returns x / y.
func Div[T narrow.Float](x, y T) T { return binary(mathfn.Div, x, y) }

// Recip returns 1 / x.
func Recip[T narrow.Float](x T) T { return unary(mathfn.Recip, x) }

// Sqrt returns the square root of x. It is ±0 at ±0, and NaN below.
func Sqrt[T narrow.Float](x T) T { return unary(mathfn.Sqrt, x) }

// FMA returns x*y + z, rounded once. It also serves as OpenCL's mad.
func FMA[T narrow.Float](x, y, z T) T {
	return narrow.FromBits[T](mathfn.FMA(formatOf[T](), narrow.Bits(x), narrow.Bits(y), narrow.Bits(z)))
}

// Dim returns x - y if that is positive, and otherwise +0. It is NaN if x or y is.
// Dim(Inf, Inf) is +0, where [math.Dim] gives NaN.
func Dim[T narrow.Float](x, y T) T { return binary(mathfn.Dim, x, y) }

// Mod returns x - n*y, where n is x/y without its fraction. The result has the sign of x. It is NaN if x is
// infinite or y is zero.
func Mod[T narrow.Float](x, y T) T { return binary(mathfn.Mod, x, y) }

// Remainder returns x - n*y, where n is the integer nearest to x/y, with ties to even. A zero has the sign of x.
// It is NaN if x is infinite or y is zero.
func Remainder[T narrow.Float](x, y T) T { return binary(mathfn.Remainder, x, y) }

// Remquo returns [Remainder] of x and y, and the low seven bits of its quotient, with the sign of x/y.
// The quotient is 0 where the remainder is undefined.
func Remquo[T narrow.Float](x, y T) (remainder T, quotient int) {
	rest, quotient := mathfn.Remquo(narrow.Float64(x), narrow.Float64(y))
	return narrow.From[T](rest), quotient
}

// Fmin returns the lesser of x and y, counting -0 below +0. Unlike [math.Min], it ignores a lone NaN.
func Fmin[T narrow.Float](x, y T) T { return binary(mathfn.Fmin, x, y) }

// Fmax returns the greater of x and y, counting -0 below +0. Unlike [math.Max], it ignores a lone NaN.
func Fmax[T narrow.Float](x, y T) T { return binary(mathfn.Fmax, x, y) }

// MinMag returns whichever of x and y has the lesser magnitude, or [Fmin] of them if neither has.
func MinMag[T narrow.Float](x, y T) T { return binary(mathfn.MinMag, x, y) }

// MaxMag returns whichever of x and y has the greater magnitude, or [Fmax] of them if neither has.
func MaxMag[T narrow.Float](x, y T) T { return binary(mathfn.MaxMag, x, y) }
