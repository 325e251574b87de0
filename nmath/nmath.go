// Package nmath has the math built-ins of OpenCL C and the activations of neural networks,
// for the scalar types of package narrow.
//
// Each result is the exact one, converted as by [narrow.From]: rounded once, to nearest with ties to even.
// It has the same bits on every CPU. Arithmetic, comparisons and the functions that take a number apart
// accept float32 and float64 too; the elementary functions are for the types of 16 bits or fewer.
//
// Special cases are those of OpenCL, which follows C99. An invalid operation or a NaN argument gives the
// positive quiet NaN. A type that lacks infinity, NaN, zero or a sign treats such a result as From does:
//
//	Exp(7) in e4m3fn   = NaN, because 1096.6 is out of range and the format has no Inf
//	Log(0) in e2m1     = -6, the nearest that it has to -Inf
//	Sub(1, 1) in e8m0  = NaN, because the format has no zero
//
// [Fmin], [Fmax], [Dim], [Modf], [Nextafter] and [Lgamma] each have a special case that differs from package math.
//
// OpenCL's half_ and native_ functions are left out: they are of low accuracy, and have no one right result.
//
// Names are those of package math where it has the function. No function allocates.
// Package vec has them all for slices.
package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func formatOf[T narrow.Float]() soft.Format { return soft.Format(narrow.FormatOf[T]()) }

func unary[T narrow.Float](fn *mathfn.Unary, x T) T {
	return narrow.FromBits[T](fn.Code(formatOf[T](), narrow.Bits(x)))
}

func binary[T narrow.Float](fn *mathfn.Binary, x, y T) T {
	return narrow.FromBits[T](fn.Code(formatOf[T](), narrow.Bits(x), narrow.Bits(y)))
}

func withInt[T narrow.Float](fn *mathfn.WithInt, x T, n int) T {
	return narrow.FromBits[T](fn.Code(formatOf[T](), narrow.Bits(x), n))
}

func is[T narrow.Float](c mathfn.Classes, x T) bool { return c.Holds(formatOf[T](), narrow.Bits(x)) }

func related[T narrow.Float](r mathfn.Relation, x, y T) bool {
	return r.Holds(narrow.Float64(x), narrow.Float64(y))
}
