package lower

import (
	"cmp"
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A layout says where the parts of a composite lie.
type layout uint8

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
	image   *imagePlace

	label line // its name in a trace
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
	if l.isPacked(t) {
		p.layout = packed
	}
	if l.Debug.Trace {
		p.label = line{words(cmp.Or(l.names[t.pointee], "*"))}
	}
	return p
}

// isPacked reports whether a type of pointer is to shared memory that has no blocks, where decorations of layout mean nothing.
func (l *lowerer) isPacked(t *typ) bool {
	return t.class == spirv.StorageClassWorkgroup && l.sharedBlocks == ir.Far
}

// addressOf is the inverse of pointerAt.
func (l *lowerer) addressOf(p *pointer) ir.Reg {
	l.need(p.buffers == nil, "a pointer to an array of buffers cannot be used as a value")
	l.need(p.image == nil, "an image can be passed to a function, but not stored or selected")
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
		if p.label = l.labelPart(&p, index); p.buffers == nil && p.image == nil {
			index = l.doubtIndex(p.to, index)
		}
		switch at, known := l.Known(index); {
		case p.image != nil:
			l.need(p.to.elem != nil, "%v cannot be indexed", p.to)
			p.to, p.image = p.to.elem, &imagePlace{p.image.element, index}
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
	if stride, ok := l.decoration(t.id, noMember, spirv.DecorationArrayStride); ok && !l.isPacked(t) {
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
