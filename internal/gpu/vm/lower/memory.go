package lower

import (
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const (
	packed   layout = iota // one after another, for shared memory
	private                // the same, but no scalar is under four bytes
	explicit               // as decorated
)

// access returns an instruction on the scalar that p points to.
func (l *lowerer) access(op ir.Op, p *pointer) ir.Instr {
	l.need(p.buffers == nil, "it needs one buffer, not an array of them")
	size := p.to.size[private]
	if p.layout != private {
		l.need(p.to.width%8 == 0, "%v can only be in a Function or Private variable", p.to)
		size = p.to.size[packed]
	}
	if (op == ir.Store || op == ir.Atomic) && p.region != ir.Far {
		l.need(l.Regions[p.region].Space != ir.Push, "push constants are read-only")
	}
	return ir.Instr{Op: op, Size: uint8(size), Region: p.region, A: p.offset, B: p.high, Offset: uint32(p.fixed)}
}

// eachPlace calls f with a pointer to every scalar of what p points to.
func (l *lowerer) eachPlace(p pointer, f func(*pointer)) {
	if l.spend(1); l.length(p.to) == 0 {
		return
	}
	if p.to.isScalar() {
		f(&p)
	}
	for i := range p.to.count + len(p.to.members) {
		l.eachPlace(l.part(p, int64(i)), f)
	}
}

func (l *lowerer) load(p *pointer) value {
	v := value{t: p.to}
	l.eachPlace(*p, func(at *pointer) { v.regs = append(v.regs, l.Compute(l.access(ir.Load, at), at.to.wide())) })
	return v
}

func (l *lowerer) store(p *pointer, v value) {
	regs := l.match(v, p.to).regs
	l.traceStore(p, v)
	l.eachPlace(*p, func(at *pointer) {
		in := l.access(ir.Store, at)
		in.C, regs = regs[0], regs[1:]
		l.Do(in)
	})
}

func (l *lowerer) arrayLength() value {
	p := *l.pointerArg(0)
	l.need(p.to.kind == structure && p.layout == explicit && p.buffers == nil, "it needs a pointer to a buffer")
	p = l.part(p, int64(l.word(1)))
	l.need(p.to.kind == openArray, "the member is not a runtime array")
	size := l.Compute(ir.Instr{Op: ir.Length, Region: p.region, B: p.high}, false)
	start := l.Lane(simd.LaneMinU, size, l.Lane(simd.LaneAddSat, p.offset, l.Const(uint32(p.fixed))))
	return l.unsignedResult(l.Lane(simd.LaneDivU, l.Lane(simd.LaneSub, size, start), l.Const(uint32(l.stride(&p)))))
}

func (l *lowerer) memoryOp() (v value, ok bool) {
	switch l.in.Op {
	case spirv.OpVariable:
		v = l.variable()
	case spirv.OpLoad:
		p := l.alignedArg(1)
		if v = (value{t: l.result(), regs: l.match(l.load(p), l.result()).regs}); p.image != nil {
			v.pointer = p
		}
	case spirv.OpStore:
		l.store(l.alignedArg(2), l.arg(1))
	case spirv.OpCopyMemory:
		l.store(l.pointerArg(0), l.load(l.pointerArg(1)))
	case spirv.OpAccessChain, spirv.OpInBoundsAccessChain:
		v = l.chain(*l.pointerArg(0), 1)
	case spirv.OpPtrAccessChain, spirv.OpInBoundsPtrAccessChain:
		v = l.chain(l.neighbour(), 2)
	case spirv.OpArrayLength:
		v = l.arrayLength()
	case spirv.OpPtrEqual, spirv.OpPtrNotEqual:
		equal := l.intOp(simd.LaneEq, u64, l.components(0, address, 1).regs[0], l.components(1, address, 1).regs[0])
		v = l.scalarResult(boolType, l.Lane(simd.LaneXor, equal, l.truth(l.in.Op == spirv.OpPtrNotEqual)))
	case spirv.OpPtrDiff:
		a, t := l.components(0, address, 1), l.resultOf(integer).scalar()
		distance := l.intOp(simd.LaneSub, u64, a.regs[0], l.argOf(1, a.t)[0])
		v = l.scalarResult(t, l.resize(l.intOp(simd.LaneDivS, u64, distance, l.pointerStride(a.t)), u64, t, true))
	default:
		return v, false
	}
	return v, true
}

var atomicUpdates = map[spirv.Op]simd.LaneOp{
	spirv.OpAtomicIAdd: simd.LaneAdd, spirv.OpAtomicIIncrement: simd.LaneAdd,
	spirv.OpAtomicISub: simd.LaneSub, spirv.OpAtomicIDecrement: simd.LaneSub,
	spirv.OpAtomicSMin: simd.LaneMinS, spirv.OpAtomicSMax: simd.LaneMaxS,
	spirv.OpAtomicUMin: simd.LaneMinU, spirv.OpAtomicUMax: simd.LaneMaxU,
	spirv.OpAtomicAnd: simd.LaneAnd, spirv.OpAtomicOr: simd.LaneOr, spirv.OpAtomicXor: simd.LaneXor,
	spirv.OpAtomicFAddEXT: simd.LaneFAdd, spirv.OpAtomicFMinEXT: simd.LaneFMin, spirv.OpAtomicFMaxEXT: simd.LaneFMax,
}

func (l *lowerer) atomicOp() (value, bool) {
	op := l.in.Op
	update, isUpdate := atomicUpdates[op]
	if !isUpdate && op != spirv.OpAtomicLoad && op != spirv.OpAtomicStore && op != spirv.OpAtomicExchange && op != spirv.OpAtomicCompareExchange {
		return value{}, false
	}
	p := l.pointerArg(0)
	t := p.to
	l.need((t.kind == integer || t.kind == float) && p.layout != private, "it needs a number in a buffer or shared memory")
	if p.region == ir.Far {
		p = l.aligned(p, uint32(t.width/8), "an atomic")
	}
	in := l.access(ir.Atomic, p)
	if isUpdate {
		in.Func = l.flushingFunc(update, t)
	}
	switch op {
	case spirv.OpAtomicLoad:
	case spirv.OpAtomicStore, spirv.OpAtomicExchange:
		in.Func, in.C = ir.Exchange, l.argOf(3, t)[0]
	case spirv.OpAtomicCompareExchange:
		in.Func, in.C, in.D = compareExchange, l.argOf(4, t)[0], l.argOf(5, t)[0]
	case spirv.OpAtomicIIncrement, spirv.OpAtomicIDecrement:
		in.C = l.bits(t, 1)
	default:
		in.C = l.argOf(3, t)[0]
	}
	const releases = spirv.MemorySemanticsRelease | spirv.MemorySemanticsAcquireRelease | spirv.MemorySemanticsSequentiallyConsistent
	if spirv.MemorySemantics(l.constant(2))&releases != 0 {
		l.Do(ir.Instr{Op: ir.Barrier, Offset: ir.MemoryBarrier})
	}
	old := l.Compute(in, t.wide())
	if in.Func != nil && (l.Debug.Trace || l.traps() && isUpdate) {
		fresh := l.Call(in.Func, t.wide(), old, in.C, in.D)
		l.traceStore(p, scalarValue(t, l.watchArithmetic(update, t, fresh, old, in.C)))
	}
	if op != spirv.OpAtomicStore {
		return l.scalarResult(t, old), true
	}
	return value{}, true
}
