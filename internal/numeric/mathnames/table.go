package mathnames

import (
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

var functions = sync.OnceValue(func() []Function {
	return []Function{
		binary("add", mathfn.Add), binary("sub", mathfn.Sub), binary("mul", mathfn.Mul), binary("div", mathfn.Div),
		unary("recip", mathfn.Recip), unary("sqrt", mathfn.Sqrt), fused("fma"), fused("mad"),
		binary("fdim", mathfn.Dim), binary("fmod", mathfn.Mod), binary("remainder", mathfn.Remainder),
		binary("remainder", mathfn.Remainder).and("remquo", integer("quotient"), quotient),
		binary("fmin", mathfn.Fmin), binary("fmax", mathfn.Fmax), binary("minmag", mathfn.MinMag), binary("maxmag", mathfn.MaxMag),

		unary("ceil", mathfn.Ceil), unary("floor", mathfn.Floor), unary("trunc", mathfn.Trunc),
		unary("round", mathfn.Round), unary("rint", mathfn.RoundToEven),
		unary("fraction", mathfn.Modf).and("modf", number("whole"), ofCode(mathfn.Trunc.Code)),
		unary("fraction", mathfn.Fract).and("fract", number("floor"), ofCode(mathfn.Floor.Code)),
		unary("fraction", mathfn.Frexp).and("frexp", integer("exponent"), toInt(mathfn.FrexpExponent)),
		unary("logb", mathfn.Logb), single(integer("ilogb"), toInt(mathfn.Ilogb), x),
		withInt("ldexp", mathfn.Ldexp), binary("nextafter", mathfn.Nextafter),
		single(number("fabs"), ofCode(mathfn.Abs), x), single(number("neg"), ofCode(mathfn.Neg), x),
		single(number("copysign"), ofCodes(mathfn.Copysign), x, y), single(number("nan"), nan, integer("payload")),

		class("isnan", mathfn.IsNaN), class("isinf", mathfn.IsInf), class("isfinite", mathfn.IsFinite),
		class("isnormal", mathfn.IsNormal), class("issubnormal", mathfn.IsSubnormal), class("iszero", mathfn.IsZero),
		test("signbit", mathfn.Signbit),
		relation("isequal", mathfn.Equal), relation("isnotequal", mathfn.NotEqual),
		relation("isless", mathfn.Less), relation("islessequal", mathfn.LessEqual),
		relation("isgreater", mathfn.Greater), relation("isgreaterequal", mathfn.GreaterEqual),
		relation("islessgreater", mathfn.LessGreater),
		relation("isordered", mathfn.Ordered), relation("isunordered", mathfn.Unordered),
		single(integer("totalorder"), compare, x, y),

		unary("exp", mathfn.Exp), unary("exp2", mathfn.Exp2), unary("exp10", mathfn.Exp10), unary("expm1", mathfn.Expm1),
		unary("log", mathfn.Log), unary("log2", mathfn.Log2), unary("log10", mathfn.Log10), unary("log1p", mathfn.Log1p),
		binary("pow", mathfn.Pow), binary("powr", mathfn.Powr), withInt("pown", mathfn.Pown), withInt("rootn", mathfn.Rootn),
		unary("cbrt", mathfn.Cbrt), unary("rsqrt", mathfn.Rsqrt), binary("hypot", mathfn.Hypot),
		unary("sin", mathfn.Sin), unary("cos", mathfn.Cos), unary("tan", mathfn.Tan),
		unary("sin", mathfn.Sin).and("sincos", number("cos"), ofCode(mathfn.Cos.Code)),
		unary("sinpi", mathfn.Sinpi), unary("cospi", mathfn.Cospi), unary("tanpi", mathfn.Tanpi),
		unary("asin", mathfn.Asin), unary("acos", mathfn.Acos), unary("atan", mathfn.Atan), angle("atan2", mathfn.Atan2),
		unary("asinpi", mathfn.Asinpi), unary("acospi", mathfn.Acospi), unary("atanpi", mathfn.Atanpi), angle("atan2pi", mathfn.Atan2pi),
		unary("sinh", mathfn.Sinh), unary("cosh", mathfn.Cosh), unary("tanh", mathfn.Tanh),
		unary("asinh", mathfn.Asinh), unary("acosh", mathfn.Acosh), unary("atanh", mathfn.Atanh),
		unary("erf", mathfn.Erf), unary("erfc", mathfn.Erfc), unary("tgamma", mathfn.Gamma), unary("lgamma", mathfn.Lgamma),
		unary("lgamma", mathfn.Lgamma).and("lgamma_r", integer("sign"), toInt(mathfn.GammaSign)),

		unary("sigmoid", mathfn.Sigmoid), unary("silu", mathfn.SiLU), unary("softplus", mathfn.Softplus),
		unary("gelu", mathfn.GELU), unary("gelu_tanh", mathfn.GELUTanh),
	}
})

// A part computes one result.
type part func(f soft.Format, a Arguments) uint64

var x, y, z = number("x"), number("y"), number("z")

func number(name string) Operand  { return Operand{Name: name} }
func integer(name string) Operand { return Operand{Name: name, Integer: true} }

// single returns a function with one result, whose name it takes.
func single(result Operand, compute part, arguments ...Operand) Function {
	return Function{
		Name: result.Name, Arguments: arguments, Results: []Operand{result},
		eval: func(f soft.Format, a Arguments) Results { return Results{compute(f, a)} },
	}
}

// and returns fn with a second result, under a new name.
func (fn Function) and(name string, result Operand, compute part) Function {
	first := fn.eval
	fn.Name, fn.Results = name, []Operand{fn.Results[0], result}
	fn.eval = func(f soft.Format, a Arguments) Results { return Results{first(f, a)[0], compute(f, a)} }
	return fn
}

func (fn Function) narrowIf(narrow bool) Function {
	fn.narrow = narrow
	return fn
}

func unary(name string, u *mathfn.Unary) Function {
	return single(number(name), ofCode(u.Code), x).narrowIf(u.Narrow)
}

func binary(name string, b *mathfn.Binary) Function {
	return single(number(name), ofCodes(b.Code), x, y).narrowIf(b.Narrow)
}

func angle(name string, b *mathfn.Binary) Function {
	return single(number(name), ofCodes(b.Code), y, x).narrowIf(b.Narrow)
}

func withInt(name string, w *mathfn.WithInt) Function {
	compute := func(f soft.Format, a Arguments) uint64 { return w.Code(f, a[0], int(int32(a[1]))) }
	return single(number(name), compute, x, integer("n")).narrowIf(w.Narrow)
}

func fused(name string) Function {
	return single(number(name), func(f soft.Format, a Arguments) uint64 { return mathfn.FMA(f, a[0], a[1], a[2]) }, x, y, z)
}

func test(name string, holds func(soft.Format, uint64) bool) Function {
	return single(integer(name), func(f soft.Format, a Arguments) uint64 { return truth(holds(f, a[0])) }, x)
}

func class(name string, c mathfn.Classes) Function { return test(name, c.Holds) }

func relation(name string, r mathfn.Relation) Function {
	return single(integer(name), func(f soft.Format, a Arguments) uint64 { return truth(r.Holds(f.Decode(a[0]), f.Decode(a[1]))) }, x, y)
}

func ofCode(compute func(soft.Format, uint64) uint64) part {
	return func(f soft.Format, a Arguments) uint64 { return compute(f, a[0]) }
}

func ofCodes(compute func(f soft.Format, x, y uint64) uint64) part {
	return func(f soft.Format, a Arguments) uint64 { return compute(f, a[0], a[1]) }
}

func toInt(compute func(float64) int) part {
	return func(f soft.Format, a Arguments) uint64 { return uint64(compute(f.Decode(a[0]))) }
}

func nan(f soft.Format, a Arguments) uint64 { return mathfn.NaN(f, uint64(int32(a[0]))) }

func compare(f soft.Format, a Arguments) uint64 { return uint64(mathfn.Compare(f, a[0], a[1])) }

func quotient(f soft.Format, a Arguments) uint64 {
	_, low := mathfn.Remquo(f.Decode(a[0]), f.Decode(a[1]))
	return uint64(low)
}

func truth(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}
