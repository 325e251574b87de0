package lower

import (
	"math/bits"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// intOp returns a lane operation on integers of type t, or on bools.
func (l *lowerer) intOp(op simd.LaneOp, t *typ, a, b ir.Reg) ir.Reg {
	if t.wide() {
		return l.Call(l.scalarFunc(op, t), op != simd.LaneEq && op != simd.LaneLessU && op != simd.LaneLessS, a, b)
	}
	if t.width < 32 && (op == simd.LaneShl || op == simd.LaneShr || op == simd.LaneSar) {
		b = l.Lane(simd.LaneAnd, b, l.Const(uint32(t.width-1)))
	}
	switch op {
	case simd.LaneAnd, simd.LaneOr, simd.LaneXor, simd.LaneShr, simd.LaneMinU, simd.LaneMaxU, simd.LaneEq, simd.LaneLessU:
		return l.Lane(op, a, b)
	case simd.LaneLessS:
		return l.Lane(op, l.resize(a, t, u32, true), l.resize(b, t, u32, true))
	case simd.LaneSar, simd.LaneMinS, simd.LaneMaxS, simd.LaneDivS, simd.LaneRemS:
		a, b = l.resize(a, t, u32, true), l.resize(b, t, u32, true)
	}
	return l.resize(l.Lane(op, a, b), u32, t, false)
}

// resize changes the width of an integer.
func (l *lowerer) resize(r ir.Reg, from, to *typ, signed bool) ir.Reg {
	switch {
	case from.width == to.width:
		return r
	case from.wide():
		return l.resize(l.Call(lowWord, false, r), u32, to, signed)
	case to.wide():
		r = l.resize(r, from, u32, signed)
		return l.Call(joinWords, true, r, ifElse(signed, l.Lane(simd.LaneSar, r, l.Const(31)), ir.None))
	case to.width > from.width && !signed:
		return r
	case to.width > from.width:
		gap := l.Const(uint32(32 - from.width))
		r = l.Lane(simd.LaneSar, l.Lane(simd.LaneShl, r, gap), gap)
	}
	return l.Lane(simd.LaneAnd, r, l.Const(uint32(to.ones())))
}

func (l *lowerer) not(t *typ, r ir.Reg) ir.Reg {
	return l.intOp(simd.LaneXor, t, r, l.bits(t, t.ones()))
}

func (l *lowerer) isNegative(t *typ, r ir.Reg) ir.Reg {
	return l.intOp(simd.LaneLessS, t, r, l.bits(t, 0))
}

var integerOps = map[spirv.Op]simd.LaneOp{
	spirv.OpIAdd: simd.LaneAdd, spirv.OpISub: simd.LaneSub, spirv.OpIMul: simd.LaneMul,
	spirv.OpUDiv: simd.LaneDivU, spirv.OpSDiv: simd.LaneDivS, spirv.OpUMod: simd.LaneRemU, spirv.OpSRem: simd.LaneRemS,
	spirv.OpBitwiseAnd: simd.LaneAnd, spirv.OpBitwiseOr: simd.LaneOr, spirv.OpBitwiseXor: simd.LaneXor,
}

var shifts = map[spirv.Op]simd.LaneOp{
	spirv.OpShiftLeftLogical: simd.LaneShl, spirv.OpShiftRightLogical: simd.LaneShr, spirv.OpShiftRightArithmetic: simd.LaneSar,
}

// A comparison is a lane operation, perhaps with its operands swapped and its result inverted.
type comparison struct {
	of           kind
	op           simd.LaneOp
	swap, invert bool
}

var comparisons = map[spirv.Op]comparison{
	spirv.OpLogicalAnd:      {boolean, simd.LaneAnd, false, false},
	spirv.OpLogicalOr:       {boolean, simd.LaneOr, false, false},
	spirv.OpLogicalNotEqual: {boolean, simd.LaneXor, false, false},
	spirv.OpLogicalEqual:    {boolean, simd.LaneEq, false, false},

	spirv.OpIEqual:            {integer, simd.LaneEq, false, false},
	spirv.OpINotEqual:         {integer, simd.LaneEq, false, true},
	spirv.OpULessThan:         {integer, simd.LaneLessU, false, false},
	spirv.OpUGreaterThan:      {integer, simd.LaneLessU, true, false},
	spirv.OpULessThanEqual:    {integer, simd.LaneLessU, true, true},
	spirv.OpUGreaterThanEqual: {integer, simd.LaneLessU, false, true},
	spirv.OpSLessThan:         {integer, simd.LaneLessS, false, false},
	spirv.OpSGreaterThan:      {integer, simd.LaneLessS, true, false},
	spirv.OpSLessThanEqual:    {integer, simd.LaneLessS, true, true},
	spirv.OpSGreaterThanEqual: {integer, simd.LaneLessS, false, true},

	spirv.OpFOrdEqual:              {float, simd.LaneFEq, false, false},
	spirv.OpFUnordNotEqual:         {float, simd.LaneFEq, false, true},
	spirv.OpFOrdLessThan:           {float, simd.LaneFLess, false, false},
	spirv.OpFOrdGreaterThan:        {float, simd.LaneFLess, true, false},
	spirv.OpFOrdLessThanEqual:      {float, simd.LaneFLessEq, false, false},
	spirv.OpFOrdGreaterThanEqual:   {float, simd.LaneFLessEq, true, false},
	spirv.OpFUnordGreaterThanEqual: {float, simd.LaneFLess, false, true},
	spirv.OpFUnordLessThanEqual:    {float, simd.LaneFLess, true, true},
	spirv.OpFUnordGreaterThan:      {float, simd.LaneFLessEq, false, true},
	spirv.OpFUnordLessThan:         {float, simd.LaneFLessEq, true, true},
}

// scalarOp returns a lane operation on two scalars of any kind.
func (l *lowerer) scalarOp(op simd.LaneOp, t *typ, a, b ir.Reg) ir.Reg {
	if t.kind == float {
		return l.floatOp(op, t, a, b)
	}
	return l.intOp(op, t, a, b)
}

// test lowers an instruction that gives a bool for each pair of components of kind k.
func (l *lowerer) test(k kind, f func(t *typ, a, b ir.Reg) ir.Reg) value {
	t := l.resultOf(boolean)
	a := l.components(0, k, l.length(t))
	b := l.argOf(min(1, len(l.in.Args)-1), a.t)
	return l.each(t, func(i int) ir.Reg { return f(a.t.scalar(), a.regs[i], b[i]) })
}

// componentwise lowers an instruction whose n operands, from first on, have its own type, which is of kind k.
func (l *lowerer) componentwise(k kind, first, n int, f func(t *typ, x [3]ir.Reg) ir.Reg) value {
	t := l.resultOf(k)
	var operands [3][]ir.Reg
	for i := range n {
		operands[i] = l.argOf(first+i, t)
	}
	return l.each(t, func(i int) ir.Reg {
		var x [3]ir.Reg
		for j := range n {
			x[j] = operands[j][i]
		}
		return f(t.scalar(), x)
	})
}

func (l *lowerer) integerOp() (v value, ok bool) {
	if op, ok := integerOps[l.in.Op]; ok {
		return l.componentwise(integer, 0, 2, func(t *typ, x [3]ir.Reg) ir.Reg {
			return l.doubtDivision(op, t, l.intOp(op, t, x[0], x[1]), x[0], x[1])
		}), true
	}
	if op, ok := shifts[l.in.Op]; ok {
		t := l.resultOf(integer)
		a, counts := l.argOf(0, t), l.components(1, integer, l.length(t))
		return l.each(t, func(i int) ir.Reg {
			shifted := l.intOp(op, t.scalar(), a[i], l.resize(counts.regs[i], counts.t.scalar(), t.scalar(), false))
			return l.doubtShift(t.scalar(), counts.t.scalar(), shifted, counts.regs[i])
		}), true
	}
	if c, ok := comparisons[l.in.Op]; ok {
		return l.test(c.of, func(t *typ, a, b ir.Reg) ir.Reg {
			return l.Lane(simd.LaneXor, l.scalarOp(c.op, t, ifElse(c.swap, b, a), ifElse(c.swap, a, b)), l.truth(c.invert))
		}), true
	}
	switch l.in.Op {
	case spirv.OpSNegate:
		v = l.componentwise(integer, 0, 1, func(t *typ, x [3]ir.Reg) ir.Reg { return l.intOp(simd.LaneSub, t, l.bits(t, 0), x[0]) })
	case spirv.OpNot, spirv.OpLogicalNot:
		v = l.componentwise(ifElse(l.in.Op == spirv.OpNot, integer, boolean), 0, 1, func(t *typ, x [3]ir.Reg) ir.Reg { return l.not(t, x[0]) })
	case spirv.OpSMod:
		v = l.componentwise(integer, 0, 2, l.flooredRemainder)
	case spirv.OpAny, spirv.OpAll:
		op := ifElse(l.in.Op == spirv.OpAll, simd.LaneAnd, simd.LaneOr)
		v = l.scalarResult(boolType, l.reduce(op, boolType, l.components(0, boolean, 0).regs))
	case spirv.OpIAddCarry, spirv.OpISubBorrow, spirv.OpUMulExtended, spirv.OpSMulExtended:
		a := l.components(0, integer, 0)
		b := l.argOf(1, a.t)
		v = l.pair(a.t, func(t *typ) bool { return t.shape == a.t.shape },
			func(i int) (_, _ ir.Reg) { return l.extended(a.t.scalar(), a.regs[i], b[i]) })
	case spirv.OpBitCount:
		v = l.countBits(0, func(_ *typ, r ir.Reg) ir.Reg { return l.Call(countOnes, false, r) })
	case spirv.OpBitReverse:
		v = l.componentwise(integer, 0, 1, func(t *typ, x [3]ir.Reg) ir.Reg {
			reversed := l.Call(reverseBits, true, x[0])
			return l.resize(l.intOp(simd.LaneShr, u64, reversed, l.bits(u64, uint64(64-t.width))), u64, t, false)
		})
	case spirv.OpBitFieldInsert, spirv.OpBitFieldUExtract, spirv.OpBitFieldSExtract:
		v = l.bitField()
	case spirv.OpSDot, spirv.OpUDot, spirv.OpSUDot, spirv.OpSDotAccSat, spirv.OpUDotAccSat, spirv.OpSUDotAccSat:
		v = l.integerDot()
	default:
		return v, false
	}
	return v, true
}

// reduce combines registers from left to right.
func (l *lowerer) reduce(op simd.LaneOp, t *typ, regs []ir.Reg) ir.Reg {
	if len(regs) == 0 {
		return l.bits(t, identity(op, t))
	}
	total := regs[0]
	for _, r := range regs[1:] {
		l.spend(1)
		total = l.scalarOp(op, t, total, r)
	}
	return total
}

// flooredRemainder has the sign of the divisor.
func (l *lowerer) flooredRemainder(t *typ, x [3]ir.Reg) ir.Reg {
	rest := l.doubtDivision(simd.LaneRemS, t, l.intOp(simd.LaneRemS, t, x[0], x[1]), x[0], x[1])
	unlike := l.isNegative(t, l.intOp(simd.LaneXor, t, rest, x[1]))
	nonzero := l.intOp(simd.LaneLessU, t, l.bits(t, 0), rest)
	return l.choose(l.Lane(simd.LaneAnd, unlike, nonzero), l.intOp(simd.LaneAdd, t, rest, x[1]), rest)
}

// extended returns both halves of a sum, difference or product.
func (l *lowerer) extended(t *typ, a, b ir.Reg) (low, high ir.Reg) {
	switch l.in.Op {
	case spirv.OpIAddCarry:
		low = l.intOp(simd.LaneAdd, t, a, b)
		return low, l.choose(l.intOp(simd.LaneLessU, t, low, a), l.bits(t, 1), l.bits(t, 0))
	case spirv.OpISubBorrow:
		return l.intOp(simd.LaneSub, t, a, b), l.choose(l.intOp(simd.LaneLessU, t, a, b), l.bits(t, 1), l.bits(t, 0))
	}
	signed := l.in.Op == spirv.OpSMulExtended
	return l.intOp(simd.LaneMul, t, a, b), l.Call(l.funcFor(l.in.Op, t, func(a, b, _ uint64) uint64 {
		high, low := bits.Mul64(a, b)
		high = high<<(64-t.width) | low>>t.width
		if signed {
			high -= a>>(t.width-1)*b + b>>(t.width-1)*a
		}
		return high & t.ones()
	}), t.wide(), a, b)
}

// countBits lowers an instruction that gives a 32-bit count or position for each integer of an operand.
func (l *lowerer) countBits(operand int, f func(t *typ, r ir.Reg) ir.Reg) value {
	t := l.resultOf(integer)
	a := l.components(operand, integer, l.length(t))
	return l.each(t, func(i int) ir.Reg { return l.resize(f(a.t.scalar(), a.regs[i]), u32, t.scalar(), true) })
}

func (l *lowerer) bitField() value {
	t, operands := l.resultOf(integer).scalar(), ifElse(l.in.Op == spirv.OpBitFieldInsert, 2, 1)
	offset, count := l.resize(l.index(operands), u32, t, false), l.resize(l.index(operands+1), u32, t, false)
	op := func(op simd.LaneOp, a, b ir.Reg) ir.Reg { return l.intOp(op, t, a, b) }
	spare := op(simd.LaneSub, l.bits(t, uint64(t.width)), count)
	field := l.choose(op(simd.LaneEq, count, l.bits(t, 0)), l.bits(t, 0), op(simd.LaneShr, l.bits(t, t.ones()), spare))
	compute := func(x [3]ir.Reg) ir.Reg {
		if l.in.Op == spirv.OpBitFieldInsert {
			kept := op(simd.LaneAnd, x[0], l.not(t, op(simd.LaneShl, field, offset)))
			return op(simd.LaneOr, kept, op(simd.LaneShl, op(simd.LaneAnd, x[1], field), offset))
		}
		extracted := op(simd.LaneAnd, op(simd.LaneShr, x[0], offset), field)
		if l.in.Op == spirv.OpBitFieldSExtract {
			return op(simd.LaneSar, op(simd.LaneShl, extracted, spare), spare)
		}
		return extracted
	}
	return l.componentwise(integer, 0, operands, func(_ *typ, x [3]ir.Reg) ir.Reg {
		return l.doubtBitField(t, compute(x), l.index(operands), l.index(operands+1))
	})
}

func (l *lowerer) integerDot() value {
	op, t := l.in.Op, l.resultOf(integer).scalar()
	signedA := op != spirv.OpUDot && op != spirv.OpUDotAccSat
	a, b := l.dotOperand(0, t, signedA), l.dotOperand(1, t, op == spirv.OpSDot || op == spirv.OpSDotAccSat)
	l.need(len(a) == len(b), "its vectors have %d and %d components", len(a), len(b))
	for i := range a {
		l.spend(1)
		a[i] = l.intOp(simd.LaneMul, t, a[i], b[i])
	}
	sum := l.reduce(simd.LaneAdd, t, a)
	if op == spirv.OpSDotAccSat || op == spirv.OpUDotAccSat || op == spirv.OpSUDotAccSat {
		sum = l.saturatingAdd(t, sum, l.argOf(2, t)[0], signedA)
	}
	return l.scalarResult(t, sum)
}

// dotOperand returns the components of a vector, or the four bytes of a word, as integers of type t.
func (l *lowerer) dotOperand(operand int, t *typ, signed bool) (regs []ir.Reg) {
	v := l.components(operand, integer, 0)
	if v.t.kind == vector {
		for _, r := range v.regs {
			regs = append(regs, l.resize(r, v.t.elem, t, signed))
		}
		return regs
	}
	l.need(v.t.sameScalar(u32), "it has %v where it needs a vector or four packed bytes", v.t)
	for i := range uint32(4) {
		top := l.Lane(simd.LaneShl, v.regs[0], l.Const(24-8*i))
		regs = append(regs, l.resize(l.Lane(ifElse(signed, simd.LaneSar, simd.LaneShr), top, l.Const(24)), u32, t, signed))
	}
	return regs
}

func (l *lowerer) saturatingAdd(t *typ, a, b ir.Reg, signed bool) ir.Reg {
	op := func(op simd.LaneOp, a, b ir.Reg) ir.Reg { return l.intOp(op, t, a, b) }
	if !signed {
		return op(simd.LaneAdd, a, op(simd.LaneMinU, b, l.not(t, a)))
	}
	sum := op(simd.LaneAdd, a, b)
	overflowed := l.isNegative(t, op(simd.LaneAnd, op(simd.LaneXor, sum, a), op(simd.LaneXor, sum, b)))
	return l.choose(overflowed, l.choose(l.isNegative(t, a), l.bits(t, t.signBit()), l.bits(t, t.signBit()-1)), sum)
}
