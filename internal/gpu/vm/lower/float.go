package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// floatOp returns a lane operation on floats of type t, under the module's float controls.
func (l *lowerer) floatOp(op simd.LaneOp, t *typ, operands ...ir.Reg) ir.Reg {
	if !t.ieee() {
		l.fail("%v has no arithmetic", t)
	}
	compares := op == simd.LaneFEq || op == simd.LaneFLess || op == simd.LaneFLessEq
	var x [3]ir.Reg
	for i, r := range operands {
		x[i] = l.flushed(t, r)
	}
	var result ir.Reg
	switch {
	case t.wide() || l.towardZero[t.width] && rounds(op):
		result = l.Call(l.scalarFunc(op, t), t.wide() && !compares, x[:]...)
	case t.width == 32:
		result = l.Lane(op, x[:]...)
	default:
		// An f32 has over twice the bits of an f16, so rounding through it changes no sum, product, quotient or root.
		for i := range operands {
			x[i] = l.Lane(simd.LaneFloatOfHalf, x[i])
		}
		if op == simd.LaneFMA {
			result = l.sumToOdd(l.Lane(simd.LaneFMul, x[0], x[1]), x[2])
		} else {
			result = l.Lane(op, x[:]...)
		}
		if !compares {
			result = l.Lane(simd.LaneHalfOfFloat, result)
		}
	}
	if compares {
		return result
	}
	return l.watchArithmetic(op, t, l.flushed(t, result), operands...)
}

// sumToOdd adds two f32s and rounds to odd, after which a rounding to f16 is as if the only one.
func (l *lowerer) sumToOdd(a, b ir.Reg) ir.Reg {
	sum := l.Lane(simd.LaneFAdd, a, b)
	part := l.Lane(simd.LaneFSub, sum, a)
	lost := l.Lane(simd.LaneFAdd, l.Lane(simd.LaneFSub, a, l.Lane(simd.LaneFSub, sum, part)), l.Lane(simd.LaneFSub, b, part))
	inexact := l.Lane(simd.LaneFLess, l.Const(0), l.abs(f32, lost))
	towardZero := l.Lane(simd.LaneAdd, sum, l.Lane(simd.LaneSar, l.Lane(simd.LaneXor, lost, sum), l.Const(31)))
	return l.choose(inexact, l.Lane(simd.LaneOr, towardZero, l.Const(1)), sum)
}

// flushed returns r, but zero for a subnormal if the module asks for that.
func (l *lowerer) flushed(t *typ, r ir.Reg) ir.Reg {
	if !l.flush[t.width] || !t.ieee() {
		return r
	}
	tiny := l.bitOp(simd.LaneLessU, t, l.abs(t, r), l.number(t, t.format.MinNormal()))
	return l.choose(tiny, l.bitOp(simd.LaneAnd, t, r, l.bits(t, t.signBit())), r)
}

// flushingFunc is scalarFunc under the module's control of subnormals, for operands that are in no register.
func (l *lowerer) flushingFunc(op simd.LaneOp, t *typ) *ir.Func {
	f := l.scalarFunc(op, t)
	if t.kind != float || !l.flush[t.width] {
		return f
	}
	sign, smallest := t.signBit(), encode(t.format, t.format.MinNormal())
	flush := func(code uint64) uint64 { return ifElse(code&^sign < smallest, code&sign, code) }
	return &ir.Func{Eval: func(a, b, _ uint64) uint64 { return flush(f.Eval(flush(a), flush(b), 0)) }}
}

// bitOp returns an unsigned integer operation on the codes of floats.
func (l *lowerer) bitOp(op simd.LaneOp, t *typ, a, b ir.Reg) ir.Reg {
	l.need(t.ieee(), "%v has no arithmetic", t)
	return l.intOp(op, ifElse(t.wide(), u64, u32), a, b)
}

func (l *lowerer) abs(t *typ, r ir.Reg) ir.Reg {
	return l.bitOp(simd.LaneAnd, t, r, l.bits(t, t.signBit()-1))
}

func (l *lowerer) negate(t *typ, r ir.Reg) ir.Reg {
	return l.bitOp(simd.LaneXor, t, r, l.bits(t, t.signBit()))
}

// floatCall returns a function of one or two floats that is computed a lane at a time.
func (l *lowerer) floatCall(name any, t *typ, f eval, a, b ir.Reg) ir.Reg {
	l.need(t.ieee(), "%v has no arithmetic", t)
	if b != ir.None {
		b = l.flushed(t, b)
	}
	return l.watchCall(name, t, l.flushed(t, l.Call(l.funcFor(name, t, f), t.wide(), l.flushed(t, a), b)), a, b)
}

var floatOps = map[spirv.Op]simd.LaneOp{
	spirv.OpFAdd: simd.LaneFAdd, spirv.OpFSub: simd.LaneFSub, spirv.OpFMul: simd.LaneFMul, spirv.OpFDiv: simd.LaneFDiv,
	spirv.OpFmaKHR: simd.LaneFMA,
}

// floatwise lowers an instruction that is one lane operation on its n operands, from first on.
func (l *lowerer) floatwise(op simd.LaneOp, first, n int) value {
	return l.componentwise(float, first, n, func(t *typ, x [3]ir.Reg) ir.Reg { return l.floatOp(op, t, x[:n]...) })
}

func (l *lowerer) floatingOp() (v value, ok bool) {
	if op, ok := floatOps[l.in.Op]; ok {
		return l.floatwise(op, 0, ifElse(op == simd.LaneFMA, 3, 2)), true
	}
	switch op := l.in.Op; op {
	case spirv.OpFNegate:
		v = l.componentwise(float, 0, 1, func(t *typ, x [3]ir.Reg) ir.Reg { return l.negate(t, l.flushed(t, x[0])) })
	case spirv.OpFRem, spirv.OpFMod:
		v = l.componentwise(float, 0, 2, func(t *typ, x [3]ir.Reg) ir.Reg {
			return l.floatCall(op, t, viaFloat64(t.format, ifElse(op == spirv.OpFMod, flooredMod, math.Mod)), x[0], x[1])
		})
	case spirv.OpFOrdNotEqual, spirv.OpFUnordEqual:
		v = l.test(float, func(t *typ, a, b ir.Reg) ir.Reg {
			apart := l.Lane(simd.LaneOr, l.floatOp(simd.LaneFLess, t, a, b), l.floatOp(simd.LaneFLess, t, b, a))
			return l.Lane(simd.LaneXor, apart, l.truth(op == spirv.OpFUnordEqual))
		})
	case spirv.OpIsNan:
		v = l.test(float, func(t *typ, a, _ ir.Reg) ir.Reg {
			return l.bitOp(simd.LaneLessU, t, l.number(t, math.Inf(1)), l.abs(t, a))
		})
	case spirv.OpIsInf:
		v = l.test(float, func(t *typ, a, _ ir.Reg) ir.Reg {
			return l.bitOp(simd.LaneEq, t, l.number(t, math.Inf(1)), l.abs(t, a))
		})
	case spirv.OpQuantizeToF16:
		v = l.componentwise(float, 0, 1, func(t *typ, x [3]ir.Reg) ir.Reg {
			return l.convert(t, f16, l.convert(f16, t, x[0], soft.Mode{FlushSubnormals: true}), soft.Mode{})
		})
	default:
		return v, false
	}
	return v, true
}

// flooredMod has the sign of y.
func flooredMod(x, y float64) float64 {
	rest := math.Mod(x, y)
	if rest != 0 && (rest < 0) != (y < 0) {
		return rest + y
	}
	return math.Copysign(rest, y)
}
