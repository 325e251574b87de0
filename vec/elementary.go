package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Acos sets dst[i] to [nmath.Acos] of src[i].
func Acos[T narrow.Small](dst, src []T) { unary(mathfn.Acos, dst, src) }

// Acosh sets dst[i] to [nmath.Acosh] of src[i].
func Acosh[T narrow.Small](dst, src []T) { unary(mathfn.Acosh, dst, src) }

// Acospi sets dst[i] to [nmath.Acospi] of src[i].
func Acospi[T narrow.Small](dst, src []T) { unary(mathfn.Acospi, dst, src) }

// Asin sets dst[i] to [nmath.Asin] of src[i].
func Asin[T narrow.Small](dst, src []T) { unary(mathfn.Asin, dst, src) }

// Asinh sets dst[i] to [nmath.Asinh] of src[i].
func Asinh[T narrow.Small](dst, src []T) { unary(mathfn.Asinh, dst, src) }

// Asinpi sets dst[i] to [nmath.Asinpi] of src[i].
func Asinpi[T narrow.Small](dst, src []T) { unary(mathfn.Asinpi, dst, src) }

// Atan sets dst[i] to [nmath.Atan] of src[i].
func Atan[T narrow.Small](dst, src []T) { unary(mathfn.Atan, dst, src) }

// Atanh sets dst[i] to [nmath.Atanh] of src[i].
func Atanh[T narrow.Small](dst, src []T) { unary(mathfn.Atanh, dst, src) }

// Atanpi sets dst[i] to [nmath.Atanpi] of src[i].
func Atanpi[T narrow.Small](dst, src []T) { unary(mathfn.Atanpi, dst, src) }

// Cbrt sets dst[i] to [nmath.Cbrt] of src[i].
func Cbrt[T narrow.Small](dst, src []T) { unary(mathfn.Cbrt, dst, src) }

// Cos sets dst[i] to [nmath.Cos] of src[i].
func Cos[T narrow.Small](dst, src []T) { unary(mathfn.Cos, dst, src) }

// Cosh sets dst[i] to [nmath.Cosh] of src[i].
func Cosh[T narrow.Small](dst, src []T) { unary(mathfn.Cosh, dst, src) }

// Cospi sets dst[i] to [nmath.Cospi] of src[i].
func Cospi[T narrow.Small](dst, src []T) { unary(mathfn.Cospi, dst, src) }

// Erf sets dst[i] to [nmath.Erf] of src[i].
func Erf[T narrow.Small](dst, src []T) { unary(mathfn.Erf, dst, src) }

// Erfc sets dst[i] to [nmath.Erfc] of src[i].
func Erfc[T narrow.Small](dst, src []T) { unary(mathfn.Erfc, dst, src) }

// Exp sets dst[i] to [nmath.Exp] of src[i].
func Exp[T narrow.Small](dst, src []T) { unary(mathfn.Exp, dst, src) }

// Exp2 sets dst[i] to [nmath.Exp2] of src[i].
func Exp2[T narrow.Small](dst, src []T) { unary(mathfn.Exp2, dst, src) }

// Exp10 sets dst[i] to [nmath.Exp10] of src[i].
func Exp10[T narrow.Small](dst, src []T) { unary(mathfn.Exp10, dst, src) }

// Expm1 sets dst[i] to [nmath.Expm1] of src[i].
func Expm1[T narrow.Small](dst, src []T) { unary(mathfn.Expm1, dst, src) }

// Gamma sets dst[i] to [nmath.Gamma] of src[i].
func Gamma[T narrow.Small](dst, src []T) { unary(mathfn.Gamma, dst, src) }

// Lgamma sets dst[i] to [nmath.Lgamma] of src[i].
func Lgamma[T narrow.Small](dst, src []T) { unary(mathfn.Lgamma, dst, src) }

// Log sets dst[i] to [nmath.Log] of src[i].
func Log[T narrow.Small](dst, src []T) { unary(mathfn.Log, dst, src) }

// Log2 sets dst[i] to [nmath.Log2] of src[i].
func Log2[T narrow.Small](dst, src []T) { unary(mathfn.Log2, dst, src) }

// Log10 sets dst[i] to [nmath.Log10] of src[i].
func Log10[T narrow.Small](dst, src []T) { unary(mathfn.Log10, dst, src) }

// Log1p sets dst[i] to [nmath.Log1p] of src[i].
func Log1p[T narrow.Small](dst, src []T) { unary(mathfn.Log1p, dst, src) }

// Rsqrt sets dst[i] to [nmath.Rsqrt] of src[i].
func Rsqrt[T narrow.Small](dst, src []T) { unary(mathfn.Rsqrt, dst, src) }

// Sin sets dst[i] to [nmath.Sin] of src[i].
func Sin[T narrow.Small](dst, src []T) { unary(mathfn.Sin, dst, src) }

// Sinh sets dst[i] to [nmath.Sinh] of src[i].
func Sinh[T narrow.Small](dst, src []T) { unary(mathfn.Sinh, dst, src) }

// Sinpi sets dst[i] to [nmath.Sinpi] of src[i].
func Sinpi[T narrow.Small](dst, src []T) { unary(mathfn.Sinpi, dst, src) }

// Tan sets dst[i] to [nmath.Tan] of src[i].
func Tan[T narrow.Small](dst, src []T) { unary(mathfn.Tan, dst, src) }

// Tanh sets dst[i] to [nmath.Tanh] of src[i].
func Tanh[T narrow.Small](dst, src []T) { unary(mathfn.Tanh, dst, src) }

// Tanpi sets dst[i] to [nmath.Tanpi] of src[i].
func Tanpi[T narrow.Small](dst, src []T) { unary(mathfn.Tanpi, dst, src) }

// Sincos sets sin[i] and cos[i] to [nmath.Sincos] of src[i].
func Sincos[T narrow.Small](sin, cos, src []T) { pair(mathfn.Sin, mathfn.Cos, sin, cos, src) }

// LgammaR sets dst[i] and sign[i] to [nmath.LgammaR] of src[i].
func LgammaR[T narrow.Small](dst []T, sign []int32, src []T) {
	pairWithInt(mathfn.Lgamma, gammaSign, dst, sign, src)
}

// Atan2 sets dst[i] to [nmath.Atan2] of y[i] and x[i].
func Atan2[T narrow.Small](dst, y, x []T) { binary(mathfn.Atan2, dst, y, x) }

// Atan2pi sets dst[i] to [nmath.Atan2pi] of y[i] and x[i].
func Atan2pi[T narrow.Small](dst, y, x []T) { binary(mathfn.Atan2pi, dst, y, x) }

// Hypot sets dst[i] to [nmath.Hypot] of x[i] and y[i].
func Hypot[T narrow.Small](dst, x, y []T) { binary(mathfn.Hypot, dst, x, y) }

// Pow sets dst[i] to [nmath.Pow] of x[i] and y[i].
func Pow[T narrow.Small](dst, x, y []T) { binary(mathfn.Pow, dst, x, y) }

// Powr sets dst[i] to [nmath.Powr] of x[i] and y[i].
func Powr[T narrow.Small](dst, x, y []T) { binary(mathfn.Powr, dst, x, y) }

// Pown sets dst[i] to [nmath.Pown] of x[i] and n[i].
func Pown[T narrow.Small](dst, x []T, n []int32) { withInt(mathfn.Pown, dst, x, n) }

// Rootn sets dst[i] to [nmath.Rootn] of x[i] and n[i].
func Rootn[T narrow.Small](dst, x []T, n []int32) { withInt(mathfn.Rootn, dst, x, n) }
