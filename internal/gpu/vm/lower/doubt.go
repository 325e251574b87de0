package lower

import (
	"fmt"
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// This file marks, for a check, the results that Vulkan leaves undefined and that devices therefore differ in.

func (l *lowerer) checks() bool { return l.Debug.Check && l.frame != nil }

// doubt returns r, which is undefined where a condition holds. why is given the values of a and b there.
func (l *lowerer) doubt(r, when, a, b ir.Reg, why func(a, b uint64) string) ir.Reg {
	if holds, known := l.Known(when); known && holds == 0 {
		return r
	}
	site := l.Site
	defer func() { l.Site = site }()
	l.Site = l.here("") // the site tells one doubt from another
	probe := ir.Probe{Text: func(x []uint64) string { return why(x[0], x[1]) }}
	return l.Compute(ir.Instr{Op: ir.Doubt, A: r, B: when, C: a, D: b, Detail: &ir.Detail{Probe: probe}}, l.Values[r].Wide)
}

func (l *lowerer) doubtDivision(op simd.LaneOp, t *typ, r, a, b ir.Reg) ir.Reg {
	signed := op == simd.LaneDivS || op == simd.LaneRemS
	if !l.checks() || !signed && op != simd.LaneDivU && op != simd.LaneRemU {
		return r
	}
	is := func(x ir.Reg, code uint64) ir.Reg { return l.intOp(simd.LaneEq, t, x, l.bits(t, code)) }
	when, sign := is(b, 0), ifElse(op == simd.LaneDivU || op == simd.LaneDivS, "/", "%")
	if signed {
		when = l.Lane(simd.LaneOr, when, l.Lane(simd.LaneAnd, is(a, t.signBit()), is(b, t.ones())))
	}
	return l.doubt(r, when, a, b, func(a, b uint64) string {
		return fmt.Sprintf("%s: %s %s %s", ifElse(b == 0, "division by zero", "division overflows"), t.text(a), sign, t.text(b))
	})
}

func (l *lowerer) doubtShift(t, countType *typ, r, count ir.Reg) ir.Reg {
	if !l.checks() {
		return r
	}
	when := l.intOp(simd.LaneLessU, countType, l.bits(countType, uint64(t.width-1)), count)
	return l.doubt(r, when, count, ir.None, func(n, _ uint64) string {
		return fmt.Sprintf("shift past the width: %v is shifted by %s", t, countType.text(n))
	})
}

func (l *lowerer) doubtBitField(t *typ, r, offset, count ir.Reg) ir.Reg {
	if !l.checks() {
		return r
	}
	when := l.Lane(simd.LaneLessU, l.Const(uint32(t.width)), l.Lane(simd.LaneAddSat, offset, count))
	return l.doubt(r, when, offset, count, func(offset, count uint64) string {
		return fmt.Sprintf("bit field past the width: %d bits at offset %d of %v", int32(count), int32(offset), t)
	})
}

func (l *lowerer) doubtTruncation(to, from *typ, signed bool, r, source ir.Reg) ir.Reg {
	if !l.checks() {
		return r
	}
	low, high := 0.0, math.Ldexp(1, to.width)
	if signed {
		low, high = -high/2, high/2
	}
	beyond := &ir.Func{Eval: func(a, _, _ uint64) uint64 {
		x := math.Trunc(decode(from.format, a&from.ones()))
		return truthOf(math.IsNaN(x) || x < low || x >= high)
	}}
	return l.doubt(r, l.Call(beyond, false, source), source, ir.None, func(x, _ uint64) string {
		return fmt.Sprintf("float beyond its integer: %v %s is converted to %s%d", from, from.text(x), ifElse(signed, "i", "u"), to.width)
	})
}

func (l *lowerer) doubtIndex(t *typ, index ir.Reg) ir.Reg {
	if !l.checks() || t.elem == nil || t.kind == openArray {
		return index
	}
	when := l.not(u32, l.Lane(simd.LaneLessU, index, l.Const(uint32(t.count))))
	return l.doubt(index, when, index, ir.None, func(i, _ uint64) string {
		return fmt.Sprintf("index out of range: element %d of %d", int32(i), t.count)
	})
}

// doubtMultiple returns r, which is undefined unless a number of bytes is a multiple of a power of two.
func (l *lowerer) doubtMultiple(r, bytes ir.Reg, align uint32, what string) ir.Reg {
	when := l.Lane(simd.LaneLessU, l.Const(0), l.Lane(simd.LaneAnd, bytes, l.Const(align-1)))
	return l.doubt(r, when, bytes, ir.None, func(n, _ uint64) string {
		return fmt.Sprintf("misaligned: %s is %d bytes, and must be a multiple of %d", what, n, align)
	})
}

// aligned returns p, whose offset is undefined unless it is a multiple of align. A buffer itself is taken to be aligned.
func (l *lowerer) aligned(p *pointer, align uint32, what string) *pointer {
	if !l.checks() || align <= 1 {
		return p
	}
	q := *p
	q.offset = l.doubtMultiple(p.offset, l.Lane(simd.LaneAdd, p.offset, l.Const(uint32(p.fixed))), align, "the offset of "+what)
	return &q
}

// alignedArg returns the pointer of a load or a store, whose memory operands start at operand first.
func (l *lowerer) alignedArg(first int) *pointer {
	p, operands := l.pointerArg(0), l.wordsFrom(first)
	if len(operands) < 2 || spirv.MemoryAccess(operands[0])&spirv.MemoryAccessAligned == 0 || p.region != ir.Far {
		return p
	}
	return l.aligned(p, operands[1], "an access by a buffer reference")
}

// alignedMatrix applies Vulkan's rule: the start and the stride are aligned to a row or a column, or to 16 bytes if that is less.
func (l *lowerer) alignedMatrix(start *pointer, stride ir.Reg, unit, lineBytes int64) ir.Reg {
	if !l.checks() {
		return stride
	}
	align := uint32(min(lineBytes, 16))
	align &= -align
	*start = *l.aligned(start, align, "a cooperative matrix")
	return l.doubtMultiple(stride, l.Lane(simd.LaneMul, stride, l.Const(uint32(unit))), align, "the stride of a cooperative matrix")
}
