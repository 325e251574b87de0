package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Ceil sets dst[i] to [nmath.Ceil] of src[i].
func Ceil[T narrow.Float](dst, src []T) { calculateOne(simd.Ceil, mathfn.Ceil, dst, src) }

// Floor sets dst[i] to [nmath.Floor] of src[i].
func Floor[T narrow.Float](dst, src []T) { calculateOne(simd.Floor, mathfn.Floor, dst, src) }

// Trunc sets dst[i] to [nmath.Trunc] of src[i].
func Trunc[T narrow.Float](dst, src []T) { calculateOne(simd.Trunc, mathfn.Trunc, dst, src) }

// Round sets dst[i] to [nmath.Round] of src[i].
func Round[T narrow.Float](dst, src []T) { calculateOne(simd.Round, mathfn.Round, dst, src) }

// RoundToEven sets dst[i] to [nmath.RoundToEven] of src[i].
func RoundToEven[T narrow.Float](dst, src []T) {
	calculateOne(simd.RoundToEven, mathfn.RoundToEven, dst, src)
}

// Logb sets dst[i] to [nmath.Logb] of src[i].
func Logb[T narrow.Float](dst, src []T) {
	f := formatOf[T]()
	if f.Width() <= mathfn.MaxWidth {
		unary(mathfn.Logb, dst, src)
		return
	}
	checkUnary(dst, src)
	simd.Active.Logb(f, bytesOf(dst), bytesOf(src))
}

// Ilogb sets dst[i] to [nmath.Ilogb] of src[i].
func Ilogb[T narrow.Float](dst []int32, src []T) { integers(ilogb, dst, src) }

// Frexp sets fraction[i] and exponent[i] to [nmath.Frexp] of src[i].
func Frexp[T narrow.Float](fraction []T, exponent []int32, src []T) {
	pairWithInt(mathfn.Frexp, frexpExponent, fraction, exponent, src)
}

// Ldexp sets dst[i] to [nmath.Ldexp] of x[i] and n[i].
func Ldexp[T narrow.Float](dst, x []T, n []int32) { withInt(mathfn.Ldexp, dst, x, n) }

// Modf sets whole[i] and fraction[i] to [nmath.Modf] of src[i].
func Modf[T narrow.Float](whole, fraction, src []T) {
	pair(mathfn.Trunc, mathfn.Modf, whole, fraction, src)
}

// Fract sets fraction[i] and floor[i] to [nmath.Fract] of src[i].
func Fract[T narrow.Float](fraction, floor, src []T) {
	pair(mathfn.Fract, mathfn.Floor, fraction, floor, src)
}

// Nextafter sets dst[i] to [nmath.Nextafter] of x[i] and y[i].
func Nextafter[T narrow.Float](dst, x, y []T) { binary(mathfn.Nextafter, dst, x, y) }

// NaN sets dst[i] to [nmath.NaN] of payload[i].
func NaN[T narrow.Float](dst []T, payload []uint64) {
	checkUnary(dst, payload)
	f := formatOf[T]()
	for i, p := range payload {
		dst[i] = narrow.FromBits[T](mathfn.NaN(f, p))
	}
}
