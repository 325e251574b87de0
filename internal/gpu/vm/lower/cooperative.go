package lower

import (
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// The elements of a cooperative matrix are dealt by rows, one to each invocation in turn.
// If they do not come out even, the deal starts again from the first.

const maxCooperativeSide = 256

func (l *lowerer) cooperativeType() *typ {
	t := &typ{kind: cooperative, elem: l.typeArg(0)}
	l.need(t.elem.kind == integer || t.elem.kind == float && t.elem.width >= 8, "a cooperative matrix cannot be of %v", t.elem)
	l.need(l.constant(1) == uint64(spirv.ScopeSubgroup), "its scope must be Subgroup")
	rows, cols := l.constant(2), l.constant(3)
	l.need(min(rows, cols) >= 1 && max(rows, cols) <= maxCooperativeSide, "it is %dx%d; a side may be from 1 to %d", rows, cols, maxCooperativeSide)
	t.rows, t.cols, t.span = int(rows), int(cols), min(l.SubgroupSize, l.Invocations())
	l.need(t.span > 0, "the workgroup size depends on it")
	l.need(l.Invocations()%t.span == 0, "it needs full subgroups, but a workgroup has %d invocations and a subgroup %d", l.Invocations(), t.span)
	t.count = (t.rows*t.cols + t.span - 1) / t.span
	return t
}

func (l *lowerer) cooperativeOp() (v value, ok bool) {
	switch l.in.Op {
	case spirv.OpCooperativeMatrixLoadKHR:
		element := l.elementPlaces(l.result(), 1)
		v = l.each(l.result(), func(i int) ir.Reg { return l.load(element(i)).regs[0] })
	case spirv.OpCooperativeMatrixStoreKHR:
		m := l.arg(1)
		element := l.elementPlaces(m.t, 2)
		if at := l.pointerArg(0); at.label != nil {
			l.traceStore(&pointer{label: at.label.plus(words(" onward, this invocation's part"))}, m)
		}
		for i, r := range m.regs {
			in := l.access(ir.Store, element(i))
			in.C, in.Detail = r, &ir.Detail{Span: m.t.rows*m.t.cols - i*m.t.span}
			l.Do(in)
		}
	case spirv.OpCooperativeMatrixMulAddKHR:
		v = l.multiplyAdd()
	default:
		return v, false
	}
	return v, true
}

// elementPlaces returns where in memory each element that an invocation holds lies.
// The first operand is the pointer; the layout and the stride are from operand first on.
func (l *lowerer) elementPlaces(t *typ, first int) func(i int) *pointer {
	l.need(t.kind == cooperative, "it has %v where it needs a cooperative matrix", t)
	start, order := *l.pointerArg(0), spirv.CooperativeMatrixLayout(l.constant(first))
	l.need(order <= spirv.CooperativeMatrixLayoutColumnMajorKHR, "the layout %v is not supported", order)
	l.need(start.layout != private && start.to.scalar().isScalar(), "it needs a scalar or vector in a buffer or shared memory")
	stride, unit := l.index(first+1), start.to.size[packed]
	stride = l.alignedMatrix(&start, stride, unit, t.elem.size[packed]*int64(ifElse(order == spirv.CooperativeMatrixLayoutRowMajorKHR, t.cols, t.rows)))
	start.to = t.elem
	return func(i int) *pointer {
		n := l.Lane(simd.LaneAdd, l.placeInSubgroup(), l.Const(uint32(i*t.span)))
		if (i+1)*t.span > t.rows*t.cols {
			n = l.Lane(simd.LaneRemU, n, l.Const(uint32(t.rows*t.cols)))
		}
		major, minor := l.Lane(simd.LaneDivU, n, l.Const(uint32(t.cols))), l.Lane(simd.LaneRemU, n, l.Const(uint32(t.cols)))
		if order == spirv.CooperativeMatrixLayoutColumnMajorKHR {
			major, minor = minor, major
		}
		p := start
		l.advanceBy(&p, l.Lane(simd.LaneScale, stride, l.Const(1<<32/maxCooperativeSide-1), major), unit)
		l.advanceBy(&p, minor, t.elem.size[packed])
		return &p
	}
}

// multiplyAdd lays its operands out in a private region, exactly, in the type in which the sums are made.
func (l *lowerer) multiplyAdd() value {
	t, operands := l.result(), [...]value{l.arg(0), l.arg(1), l.arg(2)}
	a, b, c := operands[0].t, operands[1].t, operands[2].t
	l.need(a.kind == cooperative && b.kind == cooperative && c.kind == cooperative && t.kind == cooperative &&
		a.cols == b.rows && a.rows == c.rows && b.cols == c.cols && t.rows == c.rows && t.cols == c.cols,
		"it needs cooperative matrices of MxK, KxN and MxN")
	var flags spirv.CooperativeMatrixOperands
	if len(l.in.Args) > 3 {
		flags = spirv.CooperativeMatrixOperands(l.word(3))
	}
	sum := ifElse(t.is(integer), u64, f32)
	for _, u := range []*typ{a, b, c, t} {
		l.need(u.elem.kind == t.elem.kind, "it mixes integers and floats")
		if u.elem.format == soft.F64 {
			sum = u.elem
		}
	}
	size := uint32(sum.width / 8)
	place := ir.Instr{Size: uint8(size), Region: l.addRegion(ir.Region{Space: ir.Private, Size: size * uint32(a.count+b.count+c.count)})}
	for i, m := range operands {
		for _, r := range m.regs {
			if place.Op = ir.Store; sum.kind == integer {
				place.C = l.resize(r, m.t.elem, sum, flags&(spirv.CooperativeMatrixOperandsMatrixASignedComponentsKHR<<i) != 0)
			} else {
				place.C = l.convert(sum, m.t.elem, l.flushed(m.t.elem, r), soft.Mode{})
			}
			l.Do(place)
			place.Offset += size
		}
	}
	l.Do(ir.Instr{Op: ir.Multiply, Region: place.Region, Size: place.Size,
		Detail: &ir.Detail{Span: t.span, M: a.rows, N: b.cols, K: a.cols, Integer: sum.kind == integer, Sum: l.accumulator(a, b, c, t)}})
	watched := l.multiplyAddWatcher(sum, operands)
	return l.each(t, func(i int) ir.Reg {
		r := l.Compute(ir.Instr{Op: ir.Load, Region: place.Region, Size: place.Size, Offset: size * uint32(a.count+b.count+i)}, sum.wide())
		switch {
		case sum.kind == float:
			return l.flushed(t.elem, l.convert(t.elem, sum, watched(r, i), l.mode(t.elem)))
		case flags&spirv.CooperativeMatrixOperandsSaturatingAccumulationKHR == 0:
			return l.resize(r, sum, t.elem, false)
		}
		return l.clampInt(r, sum, t.elem, flags&spirv.CooperativeMatrixOperandsMatrixResultSignedComponentsKHR != 0)
	})
}
