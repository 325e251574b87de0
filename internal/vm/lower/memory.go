package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/spirv"
	"github.com/narrowfloat/narrow/internal/vm/ir"
)

// A layout says where the parts of a composite lie.
type layout uint8

const (
	packed   layout = iota // one after another, for shared memory
	private                // the same, but no scalar is under four bytes
	explicit               // as decorated
)

// A pointer is a place in a region: offset + fixed. The sum saturates, so no index can wrap back into bounds.
type pointer struct {
	to           *typ
	region       ir.RegionID
	high, offset ir.Reg // high is for a Far region
	fixed        int64
	layout       layout

	matrixStride int64 // of the member that it is within
	rowMajor     bool
	inMatrix     bool // it is to a column

	buffers *element // the first, while it is to an array of buffers
}

// stride returns the distance between the elements of what p points to.
func (l *lowerer) stride(p *pointer) int64 {
	t := p.to
	switch {
	case p.layout != explicit:
		return t.elem.size[p.layout]
	case t.kind == array || t.kind == openArray:
		stride, ok := l.decoration(t.id, noMember, spirv.DecorationArrayStride)
		l.need(ok && stride <= 1<<30, "%v needs an ArrayStride of at most 1 GiB", t)
		return int64(stride)
	case t.kind == matrix && !p.rowMajor, p.inMatrix && p.rowMajor:
		l.need(p.matrixStride > 0 && p.matrixStride <= 1<<30, "a matrix needs a MatrixStride of at most 1 GiB")
		return p.matrixStride
	}
	return t.scalar().size[packed]
}

// part returns the pointer to a member or element of what p points to.
func (l *lowerer) part(p pointer, i int64) pointer {
	t := p.to
	if t.kind != structure {
		l.need(t.elem != nil, "%v cannot be indexed", t)
		p.advance(i * l.stride(&p))
		p.to, p.inMatrix = t.elem, t.kind == matrix
		return p
	}
	l.need(i < int64(len(t.members)), "%v has no member %d", t, i)
	if p.to = t.members[i].t; p.layout != explicit {
		p.advance(t.members[i].offset[p.layout])
		return p
	}
	offset, ok := l.decoration(t.id, int(i), spirv.DecorationOffset)
	l.need(ok, "member %d of %v has no Offset", i, t)
	p.advance(int64(offset))
	stride, _ := l.decoration(t.id, int(i), spirv.DecorationMatrixStride)
	p.matrixStride = int64(stride)
	_, p.rowMajor = l.decoration(t.id, int(i), spirv.DecorationRowMajor)
	return p
}

func (p *pointer) advance(bytes int64) { p.fixed = min(p.fixed+bytes, math.MaxUint32) }

// advanceBy moves p on by index * stride.
func (l *lowerer) advanceBy(p *pointer, index ir.Reg, stride int64) {
	if stride > 1 {
		stride = min(stride, 1<<30)
		index = l.Lane(simd.LaneScale, index, l.Const(uint32(math.MaxUint32/stride)), l.Const(uint32(stride)))
	} else if stride == 0 {
		return
	}
	p.offset = l.Lane(simd.LaneAddSat, index, p.offset)
}

// extent returns the bytes from the start of the region to the end of what p points to.
func (l *lowerer) extent(p pointer) (end int64) {
	l.spend(1)
	switch t := p.to; {
	case t.isScalar():
		return p.fixed + t.size[packed]
	case t.kind == openArray:
		return tooLarge
	case t.count > 0:
		return l.extent(l.part(p, int64(t.count-1)))
	}
	for i := range p.to.members {
		end = max(end, l.extent(l.part(p, int64(i))))
	}
	return end
}

// pointerArg returns an operand that must be a pointer.
func (l *lowerer) pointerArg(i int) *pointer {
	v := l.lookup(l.id(i))
	if v.pointer != nil {
		return v.pointer
	}
	l.need(v.t.kind == address, "it has %v where it needs a pointer", v.t)
	return l.pointerAt(v.t, v.regs[0])
}

// pointerAt returns the pointer that a wide register holds.
func (l *lowerer) pointerAt(t *typ, address ir.Reg) *pointer {
	p := &pointer{to: l.typeOf(t.pointee), region: ir.Far, layout: explicit,
		high: l.Call(highWord, false, address), offset: l.Call(lowWord, false, address)}
	if t.class == spirv.StorageClassWorkgroup && l.sharedBlocks == ir.Far {
		p.layout = packed
	}
	return p
}

// addressOf is the inverse of pointerAt.
func (l *lowerer) addressOf(p *pointer) ir.Reg {
	l.need(p.buffers == nil, "a pointer to an array of buffers cannot be used as a value")
	high := p.high
	if p.region != ir.Far {
		switch r := l.Regions[p.region]; r.Space {
		case ir.Buffer:
			high = l.Const(r.Binding.High())
		case ir.Shared:
			high = l.Const(uint32(p.region) + 1)
		default:
			l.fail("only a pointer into a buffer or shared memory can be used as a value")
		}
	}
	return l.Call(joinWords, true, l.Lane(simd.LaneAddSat, p.offset, l.Const(uint32(p.fixed))), high)
}

// chain lowers an access chain from p, whose indices start at operand first.
func (l *lowerer) chain(p pointer, first int) value {
	l.spend(len(l.in.Args))
	for i := first; i < len(l.in.Args); i++ {
		index := l.index(i)
		switch at, known := l.Known(index); {
		case p.buffers != nil:
			l.pickBuffer(&p, index)
		case known:
			p = l.part(p, int64(at))
		default:
			l.need(p.to.elem != nil, "%v cannot be indexed by a variable", p.to)
			l.advanceBy(&p, index, l.stride(&p))
			p = l.part(p, 0)
		}
	}
	t := l.result()
	l.need(t.kind == address, "its type is %v; it needs a pointer", t)
	l.match(value{t: p.to}, l.typeOf(t.pointee))
	return value{t: t, pointer: &p}
}

// pointerStride returns the distance between the neighbours of what a pointer of type t points to.
func (l *lowerer) pointerStride(t *typ) ir.Reg {
	l.need(t.kind == address, "it has %v where it needs a pointer", t)
	if stride, ok := l.decoration(t.id, noMember, spirv.DecorationArrayStride); ok {
		return l.bits(u64, uint64(stride))
	}
	return l.bits(u64, uint64(l.typeOf(t.pointee).size[packed]))
}

// neighbour lowers the first step of an OpPtrAccessChain.
func (l *lowerer) neighbour() pointer {
	base, steps := l.arg(0), l.components(1, integer, 1)
	distance := l.intOp(simd.LaneMul, u64, l.resize(steps.regs[0], steps.t.scalar(), u64, true), l.pointerStride(base.t))
	return *l.pointerAt(base.t, l.intOp(simd.LaneAdd, u64, base.regs[0], distance))
}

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
		v = value{t: l.result(), regs: l.match(l.load(l.pointerArg(0)), l.result()).regs}
	case spirv.OpStore:
		l.store(l.pointerArg(0), l.arg(1))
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
	in := l.access(ir.Atomic, p)
	if isUpdate {
		in.Func = l.scalarFunc(update, t)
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
	if old := l.Compute(in, t.wide()); op != spirv.OpAtomicStore {
		return l.scalarResult(t, old), true
	}
	return value{}, true
}
