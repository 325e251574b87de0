package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Sigmoid sets dst[i] to [nmath.Sigmoid] of src[i].
func Sigmoid[T narrow.Small](dst, src []T) { unary(mathfn.Sigmoid, dst, src) }

// SiLU sets dst[i] to [nmath.SiLU] of src[i].
func SiLU[T narrow.Small](dst, src []T) { unary(mathfn.SiLU, dst, src) }

// GELU sets dst[i] to [nmath.GELU] of src[i].
func GELU[T narrow.Small](dst, src []T) { unary(mathfn.GELU, dst, src) }

// GELUTanh sets dst[i] to [nmath.GELUTanh] of src[i].
func GELUTanh[T narrow.Small](dst, src []T) { unary(mathfn.GELUTanh, dst, src) }

// Softplus sets dst[i] to [nmath.Softplus] of src[i].
func Softplus[T narrow.Small](dst, src []T) { unary(mathfn.Softplus, dst, src) }
