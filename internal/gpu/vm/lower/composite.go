package lower

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func (l *lowerer) compositeOp() (v value, ok bool) {
	switch l.in.Op {
	case spirv.OpCompositeConstruct:
		v = l.construct()
	case spirv.OpCompositeConstructReplicateEXT:
		v = l.replicate()
	case spirv.OpCompositeExtract:
		v = l.extract()
	case spirv.OpCompositeInsert:
		v = value{t: l.result(), regs: slices.Clone(l.argOf(1, l.result()))}
		part := l.descend(v, l.wordsFrom(2))
		copy(part.regs, l.argOf(0, part.t))
	case spirv.OpVectorShuffle:
		v = l.swizzle()
	case spirv.OpVectorExtractDynamic:
		v = l.extractDynamic()
	case spirv.OpVectorInsertDynamic:
		t := l.vectorArgType()
		old, component, index := l.argOf(0, l.result()), l.argOf(1, t.elem)[0], l.doubtIndex(t, l.index(2))
		v = l.each(l.result(), func(i int) ir.Reg { return l.choose(l.Lane(simd.LaneEq, index, l.Const(uint32(i))), component, old[i]) })
	case spirv.OpSelect:
		t, when := l.result(), l.components(0, boolean, 0).regs
		a, b := l.argOf(1, t), l.argOf(2, t)
		l.need(len(when) == 1 || len(when) == len(a), "it has %d conditions for %d components", len(when), len(a))
		v = l.each(t, func(i int) ir.Reg { return l.choose(when[i%len(when)], a[i], b[i]) })
	case spirv.OpCooperativeMatrixLengthKHR:
		t := l.typeArg(0)
		l.need(t.kind == cooperative, "it has %v where it needs a cooperative matrix", t)
		v = l.unsignedResult(l.Const(uint32(t.count)))
	default:
		return v, false
	}
	return v, true
}

// choose returns a where the condition holds, and b elsewhere.
func (l *lowerer) choose(when, a, b ir.Reg) ir.Reg {
	if l.Values[a].Wide {
		pick := func(half *ir.Func) ir.Reg { return l.choose(when, l.Call(half, false, a), l.Call(half, false, b)) }
		return l.Call(joinWords, true, pick(lowWord), pick(highWord))
	}
	return l.Lane(simd.LaneSelect, when, a, b)
}

func (l *lowerer) construct() value {
	t := l.result()
	if t.kind == cooperative {
		return l.replicate()
	}
	v, n := value{t: t}, l.length(t)
	l.spend(len(l.in.Args))
	for i := range l.in.Args {
		part := l.arg(i)
		switch {
		case t.kind == vector:
			l.match(value{t: part.t.scalar()}, t.elem)
		case t.kind == structure && i < len(t.members):
			l.match(part, t.members[i].t)
		case t.kind == matrix || t.kind == array:
			l.match(part, t.elem)
		default:
			l.fail("%v has no part %d", t, i)
		}
		v.regs = append(v.regs, part.regs...)
	}
	l.need(len(v.regs) == n, "it gives %d of the %d scalars of %v", len(v.regs), n, t)
	return v
}

func (l *lowerer) replicate() value {
	t, part := l.result(), l.arg(0)
	l.need(t.kind >= vector, "%v is not a composite", t)
	if t.elem != nil {
		l.match(part, t.elem)
	}
	l.spend(len(t.members))
	for _, m := range t.members {
		l.match(part, m.t)
	}
	return l.each(t, func(i int) ir.Reg { return part.regs[i%len(part.regs)] })
}

// descend returns the part of v that some literal indices pick. It shares v's slice.
func (l *lowerer) descend(v value, indices []uint32) value {
	l.spend(len(indices))
	for _, index := range indices {
		t, i := v.t, int64(index)
		var first int64
		switch {
		case i < int64(t.count):
			v.t, first = t.elem, i*t.elem.scalars
		case i < int64(len(t.members)):
			v.t, first = t.members[i].t, t.members[i].first
		case t.kind == cooperative || l.module.Def(t.id).Op == spirv.OpTypeVectorIdEXT: // the compiler cannot know the length
			return l.undefined(t.elem)
		default:
			l.fail("%v has no part %d", t, i)
		}
		v.regs = v.regs[first : first+v.t.scalars]
	}
	return v
}

func (l *lowerer) extract() value {
	// Taking one element from a large constant must not cost as much as the constant.
	whole := l.lookup(l.id(0))
	l.need(whole.t.kind >= vector, "%v is not a composite", whole.t)
	return value{t: l.result(), regs: l.match(l.descend(whole, l.wordsFrom(1)), l.result()).regs}
}

// vectorArgType returns the type of the first operand, which must be a vector.
func (l *lowerer) vectorArgType() *typ {
	t := l.lookup(l.id(0)).t
	l.need(t.kind == vector, "it has %v where it needs a vector", t)
	return t
}

func (l *lowerer) swizzle() value {
	t, a, b, picks := l.result(), l.arg(0), l.arg(1), l.wordsFrom(2)
	l.need(t.kind == vector && t.count == len(picks), "its type is %v; it needs a vector of %d", t, len(picks))
	l.match(value{t: a.t.scalar()}, t.elem)
	l.match(value{t: b.t.scalar()}, t.elem)
	both := slices.Concat(a.regs, b.regs)
	return l.each(t, func(i int) ir.Reg {
		if picks[i] == math.MaxUint32 {
			return l.undefined(t.elem).regs[0]
		}
		l.need(picks[i] < uint32(len(both)), "there is no component %d", picks[i])
		return both[picks[i]]
	})
}

func (l *lowerer) extractDynamic() value {
	t, index := l.vectorArgType(), l.index(1)
	picked := l.undefined(t.elem).regs[0]
	if l.checks() { // so that an index past the end is reported as such, and not as a value that was never written
		picked, index = l.bits(t.elem, 0), l.doubtIndex(t, index)
	}
	for i, r := range l.arg(0).regs {
		picked = l.choose(l.Lane(simd.LaneEq, index, l.Const(uint32(i))), r, picked)
	}
	return l.scalarResult(t.elem, picked)
}

// pair returns the result of an instruction that gives a struct of two members, each with n components.
func (l *lowerer) pair(first *typ, second func(t *typ) bool, f func(i int) (a, b ir.Reg)) value {
	t, n := l.result(), l.length(first)
	l.need(len(t.members) == 2 && t.members[0].t.shape == first.shape && t.scalars == 2*int64(n) && second(t.members[1].t),
		"its type is %v, which is not the struct of two members that it needs", t)
	v := value{t: t, regs: make([]ir.Reg, 2*n)}
	for i := range n {
		l.spend(1)
		v.regs[i], v.regs[n+i] = f(i)
	}
	return v
}
