package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn/f32math"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The operands of a built-in start after its set and its number.
const builtinArgs = 2

var laneBuiltins = map[spirv.GLSL]struct {
	op       simd.LaneOp
	operands int
}{
	spirv.GLSLRound: {simd.LaneRoundEven, 1}, spirv.GLSLRoundEven: {simd.LaneRoundEven, 1},
	spirv.GLSLTrunc: {simd.LaneTrunc, 1}, spirv.GLSLFloor: {simd.LaneFloor, 1}, spirv.GLSLCeil: {simd.LaneCeil, 1},
	spirv.GLSLSqrt: {simd.LaneFSqrt, 1}, spirv.GLSLFma: {simd.LaneFMA, 3},
	spirv.GLSLFMin: {simd.LaneFMin, 2}, spirv.GLSLNMin: {simd.LaneFMin, 2},
	spirv.GLSLFMax: {simd.LaneFMax, 2}, spirv.GLSLNMax: {simd.LaneFMax, 2},
	spirv.GLSLUMin: {simd.LaneMinU, 2}, spirv.GLSLUMax: {simd.LaneMaxU, 2},
	spirv.GLSLSMin: {simd.LaneMinS, 2}, spirv.GLSLSMax: {simd.LaneMaxS, 2},
}

// transcendentals has each function for f16, correctly rounded, and for f32.
var transcendentals = map[spirv.GLSL]struct {
	half   *mathfn.Unary
	single func(float64) float64
}{
	spirv.GLSLSin: {mathfn.Sin, f32math.Sin}, spirv.GLSLAsin: {mathfn.Asin, f32math.Asin},
	spirv.GLSLCos: {mathfn.Cos, f32math.Cos}, spirv.GLSLAcos: {mathfn.Acos, f32math.Acos},
	spirv.GLSLTan: {mathfn.Tan, f32math.Tan}, spirv.GLSLAtan: {mathfn.Atan, f32math.Atan},
	spirv.GLSLSinh: {mathfn.Sinh, f32math.Sinh}, spirv.GLSLAsinh: {mathfn.Asinh, f32math.Asinh},
	spirv.GLSLCosh: {mathfn.Cosh, f32math.Cosh}, spirv.GLSLAcosh: {mathfn.Acosh, f32math.Acosh},
	spirv.GLSLTanh: {mathfn.Tanh, f32math.Tanh}, spirv.GLSLAtanh: {mathfn.Atanh, f32math.Atanh},
	spirv.GLSLExp: {mathfn.Exp, f32math.Exp}, spirv.GLSLLog: {mathfn.Log, f32math.Log},
	spirv.GLSLExp2: {mathfn.Exp2, f32math.Exp2}, spirv.GLSLLog2: {mathfn.Log2, f32math.Log2},
	spirv.GLSLInverseSqrt: {mathfn.Rsqrt, func(x float64) float64 { return 1 / math.Sqrt(x) }},
}

// formulas has the built-ins on floats that are defined by other operations, each of which rounds.
var formulas = map[spirv.GLSL]struct {
	operands int
	of       func(f formula, x [3]ir.Reg) ir.Reg
}{
	spirv.GLSLFAbs:    {1, func(f formula, x [3]ir.Reg) ir.Reg { return f.l.abs(f.t, f.l.flushed(f.t, x[0])) }},
	spirv.GLSLFract:   {1, func(f formula, x [3]ir.Reg) ir.Reg { return f.sub(x[0], f.l.floatOp(simd.LaneFloor, f.t, x[0])) }},
	spirv.GLSLRadians: {1, func(f formula, x [3]ir.Reg) ir.Reg { return f.mul(x[0], f.number(math.Pi/180)) }},
	spirv.GLSLDegrees: {1, func(f formula, x [3]ir.Reg) ir.Reg { return f.mul(x[0], f.number(180/math.Pi)) }},
	spirv.GLSLFClamp:  {3, func(f formula, x [3]ir.Reg) ir.Reg { return f.clamp(x[0], x[1], x[2]) }},
	spirv.GLSLNClamp:  {3, func(f formula, x [3]ir.Reg) ir.Reg { return f.clamp(x[0], x[1], x[2]) }},
	spirv.GLSLStep:    {2, func(f formula, x [3]ir.Reg) ir.Reg { return f.l.choose(f.less(x[1], x[0]), f.number(0), f.number(1)) }},
	spirv.GLSLFSign: {1, func(f formula, x [3]ir.Reg) ir.Reg {
		return f.l.choose(f.less(f.number(0), x[0]), f.number(1), f.l.choose(f.less(x[0], f.number(0)), f.number(-1), f.l.flushed(f.t, x[0])))
	}},
	spirv.GLSLFMix: {3, func(f formula, x [3]ir.Reg) ir.Reg {
		return f.add(f.mul(x[0], f.sub(f.number(1), x[2])), f.mul(x[1], x[2]))
	}},
	spirv.GLSLSmoothStep: {3, func(f formula, x [3]ir.Reg) ir.Reg {
		t := f.clamp(f.div(f.sub(x[2], x[0]), f.sub(x[1], x[0])), f.number(0), f.number(1))
		return f.mul(f.mul(t, t), f.sub(f.number(3), f.mul(f.number(2), t)))
	}},
}

// builtin lowers an instruction of GLSL.std.450.
func (l *lowerer) builtin(g spirv.GLSL) value {
	if b, ok := laneBuiltins[g]; ok && b.op >= simd.LaneFAdd {
		return l.floatwise(b.op, builtinArgs, b.operands)
	} else if ok {
		return l.componentwise(integer, builtinArgs, 2, func(t *typ, x [3]ir.Reg) ir.Reg { return l.intOp(b.op, t, x[0], x[1]) })
	}
	if b, ok := formulas[g]; ok {
		return l.componentwise(float, builtinArgs, b.operands, func(t *typ, x [3]ir.Reg) ir.Reg { return b.of(l.formula(t), x) })
	}
	if b, ok := transcendentals[g]; ok {
		return l.transcendental(g, 1, func(a, _, _ uint64) uint64 { return b.half.Code(soft.F16, a) },
			func(x, _ float64) float64 { return b.single(x) })
	}
	for _, family := range []func(spirv.GLSL) (value, bool){l.integerBuiltin, l.packing, l.geometry} {
		if v, ok := family(g); ok {
			return v
		}
	}
	switch g {
	case spirv.GLSLPow:
		return l.transcendental(g, 2, func(a, b, _ uint64) uint64 { return mathfn.Pow.Code(soft.F16, a, b) }, f32math.Pow)
	case spirv.GLSLAtan2:
		return l.transcendental(g, 2, func(a, b, _ uint64) uint64 { return mathfn.Atan2.Code(soft.F16, a, b) }, f32math.Atan2)
	case spirv.GLSLLdexp:
		return l.ldexp()
	case spirv.GLSLModf, spirv.GLSLModfStruct, spirv.GLSLFrexp, spirv.GLSLFrexpStruct:
		return l.takeApart(g)
	}
	l.fail("the built-in %v is not supported", g)
	return value{}
}

func (l *lowerer) transcendental(g spirv.GLSL, operands int, half eval, single func(x, y float64) float64) value {
	return l.componentwise(float, builtinArgs, operands, func(t *typ, x [3]ir.Reg) ir.Reg {
		l.need(!t.wide() || g == spirv.GLSLInverseSqrt, "%v is not defined for f64", g)
		return l.floatCall(g, t, ifElse(t.width == 16, half, viaFloat64(t.format, single)), x[0], x[1])
	})
}

func (l *lowerer) ldexp() value {
	t := l.resultOf(float)
	s, x, exponents := t.scalar(), l.argOf(builtinArgs, t), l.components(builtinArgs+1, integer, l.length(t))
	l.need(s.ieee(), "%v has no arithmetic", s)
	f := l.funcFor(spirv.GLSLLdexp, s, func(a, n, _ uint64) uint64 {
		return mathfn.Ldexp.Code(s.format, a, int(min(max(int64(n), -1<<20), 1<<20)))
	})
	return l.each(t, func(i int) ir.Reg {
		scaled := l.flushed(s, l.Call(f, s.wide(), l.flushed(s, x[i]), l.resize(exponents.regs[i], exponents.t.scalar(), u64, true)))
		return l.watch(operation{spelling: "ldexp of %s", to: s, from: []*typ{s}}, scaled, x[i])
	})
}

// takeApart lowers Modf and Frexp, whose second result goes through a pointer or in a struct.
func (l *lowerer) takeApart(g spirv.GLSL) value {
	x := l.components(builtinArgs, float, 0)
	t, isModf := x.t.scalar(), g == spirv.GLSLModf || g == spirv.GLSLModfStruct
	var other *typ
	fits := func(u *typ) bool {
		other = u.scalar()
		return ifElse(isModf, u.shape == x.t.shape, u.is(integer) && u.scalars == x.t.scalars)
	}
	parts := func(i int) (fraction, rest ir.Reg) {
		name, of := ifElse(isModf, spirv.GLSLModf, spirv.GLSLFrexp), ifElse(isModf, mathfn.Modf, mathfn.Frexp)
		fraction = l.floatCall(name, t, func(a, _, _ uint64) uint64 { return of.Code(t.format, a) }, x.regs[i], ir.None)
		if isModf {
			return fraction, l.floatOp(simd.LaneTrunc, t, x.regs[i])
		}
		exponent := l.funcFor(spirv.GLSLFrexpStruct, t, func(a, _, _ uint64) uint64 {
			return uint64(uint32(mathfn.FrexpExponent(decode(t.format, a))))
		})
		return fraction, l.resize(l.Call(exponent, false, l.flushed(t, x.regs[i])), u32, other, true)
	}
	if g == spirv.GLSLModfStruct || g == spirv.GLSLFrexpStruct {
		return l.pair(x.t, fits, parts)
	}
	p := l.pointerArg(builtinArgs + 1)
	l.need(fits(p.to), "its second result cannot be %v", p.to)
	l.store(p, l.each(p.to, func(i int) ir.Reg { _, rest := parts(i); return rest }))
	return l.each(l.match(value{t: l.result()}, x.t).t, func(i int) ir.Reg { fraction, _ := parts(i); return fraction })
}

func (l *lowerer) integerBuiltin(g spirv.GLSL) (v value, ok bool) {
	clamp := func(least, most simd.LaneOp, t *typ, x, low, high ir.Reg) ir.Reg {
		return l.intOp(least, t, l.intOp(most, t, x, low), high)
	}
	switch g {
	case spirv.GLSLSAbs:
		v = l.componentwise(integer, builtinArgs, 1, func(t *typ, x [3]ir.Reg) ir.Reg {
			return l.intOp(simd.LaneMaxS, t, x[0], l.intOp(simd.LaneSub, t, l.bits(t, 0), x[0]))
		})
	case spirv.GLSLSSign:
		v = l.componentwise(integer, builtinArgs, 1, func(t *typ, x [3]ir.Reg) ir.Reg {
			return clamp(simd.LaneMinS, simd.LaneMaxS, t, x[0], l.bits(t, t.ones()), l.bits(t, 1))
		})
	case spirv.GLSLSClamp:
		v = l.componentwise(integer, builtinArgs, 3, func(t *typ, x [3]ir.Reg) ir.Reg { return clamp(simd.LaneMinS, simd.LaneMaxS, t, x[0], x[1], x[2]) })
	case spirv.GLSLUClamp:
		v = l.componentwise(integer, builtinArgs, 3, func(t *typ, x [3]ir.Reg) ir.Reg { return clamp(simd.LaneMinU, simd.LaneMaxU, t, x[0], x[1], x[2]) })
	case spirv.GLSLFindILsb:
		v = l.countBits(builtinArgs, func(_ *typ, r ir.Reg) ir.Reg { return l.Call(lowestBit, false, r) })
	case spirv.GLSLFindUMsb:
		v = l.countBits(builtinArgs, func(_ *typ, r ir.Reg) ir.Reg { return l.Call(highestBit, false, r) })
	case spirv.GLSLFindSMsb:
		v = l.countBits(builtinArgs, func(t *typ, r ir.Reg) ir.Reg {
			return l.Call(highestBit, false, l.intOp(simd.LaneMaxS, t, r, l.not(t, r)))
		})
	default:
		return v, false
	}
	return v, true
}

// norms has the built-ins that hold floats from -1 or 0 to 1 in small integers.
var norms = map[spirv.GLSL]struct {
	width         int
	signed, packs bool
}{
	spirv.GLSLPackSnorm4x8: {8, true, true}, spirv.GLSLUnpackSnorm4x8: {8, true, false},
	spirv.GLSLPackUnorm4x8: {8, false, true}, spirv.GLSLUnpackUnorm4x8: {8, false, false},
	spirv.GLSLPackSnorm2x16: {16, true, true}, spirv.GLSLUnpackSnorm2x16: {16, true, false},
	spirv.GLSLPackUnorm2x16: {16, false, true}, spirv.GLSLUnpackUnorm2x16: {16, false, false},
}

func (l *lowerer) packing(g spirv.GLSL) (v value, ok bool) {
	switch g {
	case spirv.GLSLPackDouble2x32, spirv.GLSLUnpackDouble2x32:
		from := l.arg(builtinArgs)
		return l.recut(l.result(), from.t.scalar(), from.regs), true
	case spirv.GLSLPackHalf2x16:
		return l.pack(f16, func(r ir.Reg) ir.Reg { return l.flushed(f16, l.convert(f16, f32, r, l.mode(f16))) }), true
	case spirv.GLSLUnpackHalf2x16:
		return l.unpack(f16, func(r ir.Reg) ir.Reg { return l.convert(f32, f16, l.flushed(f16, r), soft.Mode{}) }), true
	}
	n, ok := norms[g]
	if !ok {
		return v, false
	}
	small := &typ{kind: integer, width: n.width, scalars: 1}
	if n.packs {
		return l.pack(small, func(r ir.Reg) ir.Reg { return l.normOfFloat(small, n.signed, r) }), true
	}
	return l.unpack(small, func(r ir.Reg) ir.Reg { return l.floatOfNorm(small, n.signed, r) }), true
}

// pack puts a vector of f32 in one word, each component narrowed to type t.
func (l *lowerer) pack(t *typ, narrow func(ir.Reg) ir.Reg) value {
	v := l.components(builtinArgs, float, 32/t.width)
	l.need(v.t.scalar().sameScalar(f32), "it has %v where it needs f32 components", v.t)
	var codes []ir.Reg
	for _, r := range v.regs {
		codes = append(codes, narrow(r))
	}
	return l.recut(l.result(), t, codes)
}

// unpack is the inverse of pack.
func (l *lowerer) unpack(t *typ, widen func(ir.Reg) ir.Reg) value {
	word, n := l.components(builtinArgs, integer, 1), 32/t.width
	codes := l.recut(&typ{kind: vector, elem: t, count: n, scalars: int64(n)}, word.t.scalar(), word.regs).regs
	return l.gridResult(f32, n, 1, func(i, _ int) ir.Reg { return widen(codes[i]) })
}
