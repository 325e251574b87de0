package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Ceil returns the least integer that is not below x. A zero has the sign of x.
func Ceil[T narrow.Float](x T) T { return unary(mathfn.Ceil, x) }

// Floor returns the greatest integer that is not above x. A zero has the sign of x.
func Floor[T narrow.Float](x T) T { return unary(mathfn.Floor, x) }

// Trunc returns the integer part of x. A zero has the sign of x.
func Trunc[T narrow.Float](x T) T { return unary(mathfn.Trunc, x) }

// Round returns the integer nearest to x, with ties away from zero. A zero has the sign of x.
func Round[T narrow.Float](x T) T { return unary(mathfn.Round, x) }

// RoundToEven returns the integer nearest to x, with ties to even, which OpenCL calls rint. A zero has the sign of
// x.
func RoundToEven[T narrow.Float](x T) T { return unary(mathfn.RoundToEven, x) }

// Logb returns the exponent of x, treating a subnormal as if it were normalized.
//
//	Logb(±0)   = -Inf
//	Logb(±Inf) = +Inf
//	Logb(NaN)  = NaN
//
// A type of 8 bits or fewer may have to round the result: e5m2 has no 9. [Ilogb] is always exact.
func Logb[T narrow.Float](x T) T { return unary(mathfn.Logb, x) }

// Ilogb returns the exponent of x as an integer: MinInt32 for ±0, and MaxInt32 for ±Inf and NaN.
func Ilogb[T narrow.Float](x T) int { return mathfn.Ilogb(narrow.Float64(x)) }

// Frexp returns a fraction of magnitude in [½, 1), and the power of two that scales it to x.
// Of ±0, ±Inf and NaN, the fraction is the same and the exponent 0. In e2m3 and e2m1 a fraction is subnormal,
// and may be rounded.
func Frexp[T narrow.Float](x T) (fraction T, exponent int) {
	return unary(mathfn.Frexp, x), mathfn.FrexpExponent(narrow.Float64(x))
}

// Ldexp returns x * 2^n, whether or not T can hold 2^n.
func Ldexp[T narrow.Float](x T, n int) T { return withInt(mathfn.Ldexp, x, n) }

// Modf returns the integer and fractional parts of x, both with the sign of x.
// The fraction of ±Inf is ±0, as in C, where [math.Modf] gives NaN.
func Modf[T narrow.Float](x T) (whole, fraction T) { return Trunc(x), unary(mathfn.Modf, x) }

// Fract returns x - Floor(x), and Floor(x). A fraction that would round to 1 is the value below 1 instead.
// The fraction of ±0 and of ±Inf is ±0.
func Fract[T narrow.Float](x T) (fraction, floor T) { return unary(mathfn.Fract, x), Floor(x) }

// Nextafter returns the next value of T after x in the direction of y. If the two are equal it returns y, as C
// does and [math.Nextafter] does not.
func Nextafter[T narrow.Float](x, y T) T { return binary(mathfn.Nextafter, x, y) }

// Abs returns x without its sign. A NaN keeps its payload.
func Abs[T narrow.Float](x T) T { return narrow.FromBits[T](mathfn.Abs(formatOf[T](), narrow.Bits(x))) }

// Neg returns x with the other sign. A NaN keeps its payload.
func Neg[T narrow.Float](x T) T { return narrow.FromBits[T](mathfn.Neg(formatOf[T](), narrow.Bits(x))) }

// Copysign returns x with the sign of y. A NaN keeps its payload.
func Copysign[T narrow.Float](x, y T) T {
	return narrow.FromBits[T](mathfn.Copysign(formatOf[T](), narrow.Bits(x), narrow.Bits(y)))
}

// NaN returns a positive quiet NaN, with as many of the low bits of payload as T has room for.
func NaN[T narrow.Float](payload uint64) T {
	return narrow.FromBits[T](mathfn.NaN(formatOf[T](), payload))
}
