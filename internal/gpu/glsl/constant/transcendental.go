package constant

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn/f32math"
)

// The functions that the executor uses, for f16 and for f32. Those of package math give other bits on other CPUs.
var (
	ofOne = map[string]struct {
		half   *mathfn.Unary
		single func(float64) float64
	}{
		"sin": {mathfn.Sin, f32math.Sin}, "asin": {mathfn.Asin, f32math.Asin},
		"cos": {mathfn.Cos, f32math.Cos}, "acos": {mathfn.Acos, f32math.Acos},
		"tan": {mathfn.Tan, f32math.Tan}, "atan": {mathfn.Atan, f32math.Atan},
		"sinh": {mathfn.Sinh, f32math.Sinh}, "asinh": {mathfn.Asinh, f32math.Asinh},
		"cosh": {mathfn.Cosh, f32math.Cosh}, "acosh": {mathfn.Acosh, f32math.Acosh},
		"tanh": {mathfn.Tanh, f32math.Tanh}, "atanh": {mathfn.Atanh, f32math.Atanh},
		"exp": {mathfn.Exp, f32math.Exp}, "log": {mathfn.Log, f32math.Log},
		"exp2": {mathfn.Exp2, f32math.Exp2}, "log2": {mathfn.Log2, f32math.Log2},
		"inversesqrt": {mathfn.Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }}, // also for f64
	}
	ofTwo = map[string]struct {
		half   *mathfn.Binary
		single func(x, y float64) float64
	}{
		"pow": {mathfn.Pow, f32math.Pow}, "atan": {mathfn.Atan2, f32math.Atan2},
	}
)

func transcendental(name string, t *types.Type, a []Value) (Value, bool) {
	if fn, ok := ofOne[name]; ok && len(a) == 1 {
		if t == types.Half {
			return FromBits(t, fn.half.Code(t.Format, a[0].Bits)), true
		}
		return rounded(t, fn.single(a[0].Float())), true
	}
	fn, ok := ofTwo[name]
	switch {
	case !ok:
		return Value{}, false
	case t == types.Half:
		return FromBits(t, fn.half.Code(t.Format, a[0].Bits, a[1].Bits)), true
	}
	return rounded(t, fn.single(a[0].Float(), a[1].Float())), true
}
