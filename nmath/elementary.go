package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Acos returns the arccosine of x, in radians. It is NaN outside [-1, 1].
func Acos[T narrow.Small](x T) T { return unary(mathfn.Acos, x) }

// Acosh returns the inverse hyperbolic cosine of x. It is NaN below 1.
func Acosh[T narrow.Small](x T) T { return unary(mathfn.Acosh, x) }

// Acospi returns Acos(x)/π.
func Acospi[T narrow.Small](x T) T { return unary(mathfn.Acospi, x) }

// Asin returns the arcsine of x, in radians. It is NaN outside [-1, 1].
func Asin[T narrow.Small](x T) T { return unary(mathfn.Asin, x) }

// Asinh returns the inverse hyperbolic sine of x.
func Asinh[T narrow.Small](x T) T { return unary(mathfn.Asinh, x) }

// Asinpi returns Asin(x)/π.
func Asinpi[T narrow.Small](x T) T { return unary(mathfn.Asinpi, x) }

// Atan returns the arctangent of x, in radians.
func Atan[T narrow.Small](x T) T { return unary(mathfn.Atan, x) }

// Atanh returns the inverse hyperbolic tangent of x. It is ±Inf at ±1, and NaN beyond.
func Atanh[T narrow.Small](x T) T { return unary(mathfn.Atanh, x) }

// Atanpi returns Atan(x)/π.
func Atanpi[T narrow.Small](x T) T { return unary(mathfn.Atanpi, x) }

// Cbrt returns the cube root of x.
func Cbrt[T narrow.Small](x T) T { return unary(mathfn.Cbrt, x) }

// Cos returns the cosine of x radians.
func Cos[T narrow.Small](x T) T { return unary(mathfn.Cos, x) }

// Cosh returns the hyperbolic cosine of x.
func Cosh[T narrow.Small](x T) T { return unary(mathfn.Cosh, x) }

// Cospi returns cos(πx). Its zeros are all +0.
func Cospi[T narrow.Small](x T) T { return unary(mathfn.Cospi, x) }

// Erf returns the error function of x.
func Erf[T narrow.Small](x T) T { return unary(mathfn.Erf, x) }

// Erfc returns 1 - erf(x).
func Erfc[T narrow.Small](x T) T { return unary(mathfn.Erfc, x) }

// Exp returns e to the power x.
func Exp[T narrow.Small](x T) T { return unary(mathfn.Exp, x) }

// Exp2 returns 2 to the power x.
func Exp2[T narrow.Small](x T) T { return unary(mathfn.Exp2, x) }

// Exp10 returns 10 to the power x.
func Exp10[T narrow.Small](x T) T { return unary(mathfn.Exp10, x) }

// Expm1 returns exp(x) - 1.
func Expm1[T narrow.Small](x T) T { return unary(mathfn.Expm1, x) }

// Gamma returns Γ(x), which OpenCL calls tgamma. It is ±Inf at ±0, and NaN at -Inf and the negative integers.
func Gamma[T narrow.Small](x T) T { return unary(mathfn.Gamma, x) }

// Lgamma returns log|Γ(x)|. It is +Inf at ±Inf, zero and the negative integers. [LgammaR] gives the sign too.
func Lgamma[T narrow.Small](x T) T { return unary(mathfn.Lgamma, x) }

// Log returns the natural logarithm of x. It is -Inf at ±0, and NaN below.
func Log[T narrow.Small](x T) T { return unary(mathfn.Log, x) }

// Log2 returns the binary logarithm of x, with the special cases of [Log].
func Log2[T narrow.Small](x T) T { return unary(mathfn.Log2, x) }

// Log10 returns the decimal logarithm of x, with the special cases of [Log].
func Log10[T narrow.Small](x T) T { return unary(mathfn.Log10, x) }

// Log1p returns log(1 + x).
func Log1p[T narrow.Small](x T) T { return unary(mathfn.Log1p, x) }

// Rsqrt returns 1/√x. It is ±Inf at ±0, and NaN below.
func Rsqrt[T narrow.Small](x T) T { return unary(mathfn.Rsqrt, x) }

// Sin returns the sine of x radians.
func Sin[T narrow.Small](x T) T { return unary(mathfn.Sin, x) }

// Sinh returns the hyperbolic sine of x.
func Sinh[T narrow.Small](x T) T { return unary(mathfn.Sinh, x) }

// Sinpi returns sin(πx). Its zeros have the sign of x.
func Sinpi[T narrow.Small](x T) T { return unary(mathfn.Sinpi, x) }

// Tan returns the tangent of x radians.
func Tan[T narrow.Small](x T) T { return unary(mathfn.Tan, x) }

// Tanh returns the hyperbolic tangent of x.
func Tanh[T narrow.Small](x T) T { return unary(mathfn.Tanh, x) }

// Tanpi returns tan(πx). For an integer n:
//
//	Tanpi(n)     = 0, with the sign of n if n is even, and of -n if odd
//	Tanpi(n + ½) = +Inf if n is even, and -Inf if odd
func Tanpi[T narrow.Small](x T) T { return unary(mathfn.Tanpi, x) }

// Sincos returns [Sin] and [Cos] of x.
func Sincos[T narrow.Small](x T) (sin, cos T) { return Sin(x), Cos(x) }

// LgammaR returns [Lgamma] of x, and the sign of Γ(x): 1 or -1, or 0 at zero, the negative integers, -Inf and NaN.
func LgammaR[T narrow.Small](x T) (lgamma T, sign int) {
	return Lgamma(x), mathfn.GammaSign(narrow.Float64(x))
}

// Atan2 returns the angle of the point (x, y), in [-π, π], with the special cases of [math.Atan2].
func Atan2[T narrow.Small](y, x T) T { return binary(mathfn.Atan2, y, x) }

// Atan2pi returns Atan2(y, x)/π.
func Atan2pi[T narrow.Small](y, x T) T { return binary(mathfn.Atan2pi, y, x) }

// Hypot returns √(x² + y²). It is +Inf if either is infinite, even if the other is NaN.
func Hypot[T narrow.Small](x, y T) T { return binary(mathfn.Hypot, x, y) }

// Pow returns x to the power y, with the special cases of [math.Pow].
func Pow[T narrow.Small](x, y T) T { return binary(mathfn.Pow, x, y) }

// Powr returns exp(y * log(x)). Unlike [Pow], it is NaN if x < 0, if x or y is NaN, and for 0^0, Inf^0 and 1^±Inf.
func Powr[T narrow.Small](x, y T) T { return binary(mathfn.Powr, x, y) }

// Pown returns x to the power n. It is 1 if n is 0, even if x is NaN. Only an odd n keeps the sign of x.
func Pown[T narrow.Small](x T, n int) T { return withInt(mathfn.Pown, x, n) }

// Rootn returns x to the power 1/n. It is NaN if n is 0, or if n is even and x < 0.
// Of ±0 it is 0 for n > 0 and Inf for n < 0, with the sign of x if n is odd.
func Rootn[T narrow.Small](x T, n int) T { return withInt(mathfn.Rootn, x, n) }
