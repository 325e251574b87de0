package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// Sigmoid returns 1/(1 + exp(-x)).
func Sigmoid[T narrow.Small](x T) T { return unary(mathfn.Sigmoid, x) }

// SiLU returns x·Sigmoid(x), which is also called swish. Of -Inf it is -0.
func SiLU[T narrow.Small](x T) T { return unary(mathfn.SiLU, x) }

// GELU returns x·(1 + erf(x/√2))/2. Of -Inf it is -0.
func GELU[T narrow.Small](x T) T { return unary(mathfn.GELU, x) }

// GELUTanh returns x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2, the usual stand-in for [GELU]. Of -Inf it is -0.
func GELUTanh[T narrow.Small](x T) T { return unary(mathfn.GELUTanh, x) }

// Softplus returns log(1 + exp(x)).
func Softplus[T narrow.Small](x T) T { return unary(mathfn.Softplus, x) }
