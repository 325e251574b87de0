package lower

import (
	"cmp"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// declareGlobals lowers the variables that need code at the start, and finds out how shared memory is laid out.
func (l *lowerer) declareGlobals(preamble []spirv.Instruction) {
	for i, in := range preamble {
		if l.in = &preamble[i]; in.Op != spirv.OpVariable {
			continue
		}
		switch spirv.StorageClass(in.Args[0]) {
		case spirv.StorageClassPrivate:
			l.global(in.Result)
		case spirv.StorageClassInput:
			b, ok := l.decoration(in.Result, noMember, spirv.DecorationBuiltIn)
			if ok && l.input(spirv.BuiltIn(b)) != nil {
				l.global(in.Result)
			}
		case spirv.StorageClassWorkgroup:
			if l.has(l.result().pointee, spirv.DecorationBlock) {
				l.global(in.Result)
			}
		}
	}
}

// name returns what the source called the variable being declared, or its block.
func (l *lowerer) name(t *typ) string { return cmp.Or(l.names[l.in.Result], l.names[t.id]) }

func (l *lowerer) addRegion(r ir.Region) ir.RegionID {
	r.Site = l.here(r.Name)
	l.Regions = append(l.Regions, r)
	return ir.RegionID(len(l.Regions) - 1)
}

// variable lowers an OpVariable.
func (l *lowerer) variable() value {
	t := l.result()
	l.need(t.kind == address, "its type is %v; it needs a pointer", t)
	p := &pointer{to: l.typeOf(t.pointee), layout: explicit}
	class := spirv.StorageClass(l.word(0))
	l.need((class == spirv.StorageClassFunction) == (l.frame != nil), "a variable of class %v cannot be declared here", class)
	switch class {
	case spirv.StorageClassFunction, spirv.StorageClassPrivate:
		if p = l.privateVariable(p.to); len(l.in.Args) > 1 {
			l.store(p, l.arg(1))
		}
	case spirv.StorageClassUniformConstant:
		l.need(p.to.kind == opaque || p.to.elem != nil && p.to.elem.kind == opaque, "a variable of class %v must be an image or a sampler", class)
		p.image = &imagePlace{element: element{l.name(p.to), l.binding()}}
	case spirv.StorageClassInput:
		p = l.inputVariable(p.to)
	case spirv.StorageClassWorkgroup:
		l.sharedVariable(p)
	case spirv.StorageClassPushConstant:
		p.region = l.addRegion(ir.Region{Space: ir.Push, Name: l.name(p.to)})
	case spirv.StorageClassStorageBuffer, spirv.StorageClassUniform:
		l.bufferVariable(p)
	default:
		l.fail("variables of class %v are not supported", class)
	}
	l.nameVariable(p)
	return value{t: t, pointer: p}
}

func (l *lowerer) privateVariable(t *typ) *pointer {
	l.need(t.size[private] <= maxPrivateBytes, "the variable is over the limit of %d KiB", maxPrivateBytes>>10)
	region := l.addRegion(ir.Region{Space: ir.Private, Name: l.names[l.in.Result], Size: uint32(t.size[private])})
	return &pointer{to: t, region: region, layout: private}
}

func (l *lowerer) sharedVariable(p *pointer) {
	isBlock, size := l.has(p.to.id, spirv.DecorationBlock), p.to.size[packed]
	if isBlock {
		size = l.extent(*p)
	} else {
		p.layout = packed
	}
	if p.region = l.sharedBlocks; !isBlock || p.region == ir.Far {
		p.region = l.addRegion(ir.Region{Space: ir.Shared, Name: l.name(p.to)})
	}
	if isBlock {
		l.sharedBlocks = p.region
	}
	r := &l.Regions[p.region]
	l.sharedBytes += max(size-int64(r.Size), 0)
	l.need(l.sharedBytes <= maxSharedBytes, "shared memory is over the limit of %d KiB", maxSharedBytes>>10)
	r.Size = max(r.Size, uint32(size))
	if len(l.in.Args) > 1 {
		l.need(l.module.Def(l.id(1)).Op == spirv.OpConstantNull, "shared memory can only be initialized to null")
		r.Zeroed = true
	}
}

// An element is one buffer of a variable, which may be an array of them.
type element struct {
	name string
	ir.Binding
}

// binding returns that of the variable being declared.
func (l *lowerer) binding() ir.Binding {
	set, _ := l.decoration(l.in.Result, noMember, spirv.DecorationDescriptorSet)
	binding, bound := l.decoration(l.in.Result, noMember, spirv.DecorationBinding)
	l.need(bound, "the buffer has no binding")
	l.need(set <= ir.MaxSet && binding <= ir.MaxBinding, "the buffer is at %d.%d; the limit is %d.%d", set, binding, ir.MaxSet, ir.MaxBinding)
	return ir.Binding{Set: set, Binding: binding}
}

func (l *lowerer) bufferVariable(p *pointer) {
	first := element{l.name(p.to), l.binding()}
	if p.to.kind == array || p.to.kind == openArray {
		p.buffers = &first
	} else {
		p.region = l.bufferRegion(first)
	}
}

func (l *lowerer) bufferRegion(e element) ir.RegionID {
	if _, ok := l.elements[e]; !ok {
		l.elements[e] = l.addRegion(ir.Region{Space: ir.Buffer, Name: e.name, Binding: e.Binding})
	}
	return l.elements[e]
}

// pickBuffer moves p from an array of buffers to one of them.
func (l *lowerer) pickBuffer(p *pointer, index ir.Reg) {
	e := *p.buffers
	p.to, p.buffers = p.to.elem, nil
	if i, known := l.Known(index); known && i <= ir.MaxElement {
		e.Element = uint32(i)
		p.region = l.bufferRegion(e)
		return
	}
	p.region, p.high = ir.Far, l.Lane(simd.LaneAdd, l.Lane(simd.LaneMinU, index, l.Const(ir.MaxElement+1)), l.Const(e.High()))
}

func (l *lowerer) inputVariable(t *typ) *pointer {
	b, ok := l.decoration(l.in.Result, noMember, spirv.DecorationBuiltIn)
	l.need(ok, "a compute shader has no inputs but the built-in ones")
	words := l.input(spirv.BuiltIn(b))
	l.need(words != nil, "the built-in %v is not supported", spirv.BuiltIn(b))
	s := t.scalar()
	if s.wide() && len(words) == 4 { // a mask, as GL_ARB_shader_ballot declares it
		words = words[:2]
	}
	l.need(t.is(integer) && t.scalars*int64(s.width) == 32*int64(len(words)), "%v cannot be %v", spirv.BuiltIn(b), t)
	p := l.privateVariable(t)
	l.store(p, l.recut(t, u32, words))
	return p
}

// input returns the components of a built-in variable, or nil.
func (l *lowerer) input(b spirv.BuiltIn) []ir.Reg {
	size, axes := uint32(l.SubgroupSize), func(f func(axis ir.Reg) ir.Reg) []ir.Reg { return []ir.Reg{f(0), f(1), f(2)} }
	local := func(axis ir.Reg) ir.Reg {
		if l.LocalSize[axis] == 1 {
			return l.Const(0)
		}
		return ir.LocalX + axis
	}
	extent := func(axis ir.Reg) ir.Reg { return l.Const(uint32(l.LocalSize[axis])) }
	switch b {
	case spirv.BuiltInLocalInvocationIndex:
		return []ir.Reg{ir.LocalIndex}
	case spirv.BuiltInLocalInvocationId:
		return axes(local)
	case spirv.BuiltInWorkgroupId:
		return []ir.Reg{ir.GroupX, ir.GroupY, ir.GroupZ}
	case spirv.BuiltInNumWorkgroups:
		return []ir.Reg{ir.GroupsX, ir.GroupsY, ir.GroupsZ}
	case spirv.BuiltInWorkgroupSize:
		return axes(extent)
	case spirv.BuiltInGlobalInvocationId:
		return axes(func(axis ir.Reg) ir.Reg {
			return l.Lane(simd.LaneAdd, l.Lane(simd.LaneMul, ir.GroupX+axis, extent(axis)), local(axis))
		})
	case spirv.BuiltInDeviceIndex:
		return []ir.Reg{l.Const(0)}
	case spirv.BuiltInSubgroupSize:
		return []ir.Reg{l.Const(size)}
	case spirv.BuiltInNumSubgroups:
		return []ir.Reg{l.Const((uint32(l.Invocations()) + size - 1) / size)}
	case spirv.BuiltInSubgroupId:
		return []ir.Reg{l.Lane(simd.LaneDivU, ir.LocalIndex, l.Const(size))}
	case spirv.BuiltInSubgroupLocalInvocationId:
		return []ir.Reg{l.placeInSubgroup()}
	case spirv.BuiltInSubgroupEqMask:
		return l.places(l.placeInSubgroup(), l.nextPlace())
	case spirv.BuiltInSubgroupLtMask:
		return l.places(l.Const(0), l.placeInSubgroup())
	case spirv.BuiltInSubgroupLeMask:
		return l.places(l.Const(0), l.nextPlace())
	case spirv.BuiltInSubgroupGeMask:
		return l.places(l.placeInSubgroup(), l.Const(size))
	case spirv.BuiltInSubgroupGtMask:
		return l.places(l.nextPlace(), l.Const(size))
	}
	return nil
}
