package emit

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A place is a part of some memory. Its indices have been evaluated.
type place struct {
	laidOut
	base    id
	indices []id
	swizzle []int // of the vector that the indices lead to
	storage spirv.StorageClass
	memory  types.Memory
	align   int64 // behind a reference, the address is a multiple of the lowest bit of this
}

func (e *emitter) variable(v *ir.Variable) id {
	if result, ok := e.variables[v]; ok {
		return result
	}
	if v.Type.Has(types.HasOpaque) {
		return e.opaqueVariable(v)
	}
	if v.Storage == spirv.StorageClassFunction {
		e.own = append(e.own, v)
	}
	block := v.Type.Innermost()
	typ, args := e.pointerType(v.Storage, e.storedType(v.Type, block.Layout)), []uint32{uint32(v.Storage)}
	if v.Zeroed {
		args = append(args, e.global(spirv.OpConstantNull, e.typeID(v.Type)))
	}
	result := e.declare(typ, args...)
	e.variables[v] = result
	e.name(result, v.Name)
	e.markAliasing(result, v.Type, v.Memory)
	if v.Input != nil {
		e.need(v.Input.Capability)
		e.decorate(result, spirv.DecorationBuiltIn, uint32(v.Input.BuiltIn))
	}
	if !block.IsBlock() {
		return result
	}
	e.needStorage(v.Storage, block)
	if v.Type.Unsized() {
		e.need(spirv.CapabilityRuntimeDescriptorArray)
	}
	switch v.Storage {
	case spirv.StorageClassUniform, spirv.StorageClassStorageBuffer:
		e.decorate(result, spirv.DecorationDescriptorSet, uint32(v.Set))
		e.decorate(result, spirv.DecorationBinding, uint32(v.Binding))
	case spirv.StorageClassWorkgroup:
		e.need(spirv.CapabilityWorkgroupMemoryExplicitLayoutKHR)
		e.decorate(result, spirv.DecorationAliased)
	}
	return result
}

// declare writes an OpVariable, in the section for its class of storage.
func (e *emitter) declare(typ id, args ...uint32) id {
	if args[0] == uint32(spirv.StorageClassFunction) {
		return e.add(&e.locals, spirv.OpVariable, typ, e.newID(), args...)
	}
	e.shared = append(e.shared, e.bound)
	return e.add(&e.globals, spirv.OpVariable, typ, e.newID(), args...)
}

func (e *emitter) temporary(t *types.Type) id {
	result := e.declare(e.pointerType(spirv.StorageClassFunction, e.typeID(t)), uint32(spirv.StorageClassFunction))
	e.markAliasing(result, t, 0)
	return result
}

// markAliasing gives a variable that holds references the decoration that SPIR-V asks of it.
func (e *emitter) markAliasing(variable id, t *types.Type, memory types.Memory) {
	switch {
	case t.Innermost().Kind != types.KindReference:
	case memory&types.Restrict != 0:
		e.decorate(variable, spirv.DecorationRestrictPointer)
	default:
		e.decorate(variable, spirv.DecorationAliasedPointer)
	}
}

// inMemory reports whether x is read through a pointer: it is a place, or has an index that only a place can take.
func (e *emitter) inMemory(x *ir.Expr) bool {
	if x.Var != nil {
		return e.values[x.Var] == 0
	}
	for ; !x.Fixed && (x.Op == ir.Member || x.Op == ir.Index || x.Op == ir.Swizzle); x = x.Args[0] {
		if x.Op == ir.Index && x.Args[0].Type.Kind != types.KindVector {
			return true
		}
	}
	return false
}

// place returns where x is. A value that is nowhere is first put somewhere.
func (e *emitter) place(x *ir.Expr) (p place) {
	switch {
	case x.Fixed:
		p = place{laidOut: laidOut{Type: x.Type}, base: e.table(x), storage: spirv.StorageClassPrivate}
	case x.Op == ir.Load:
		p = place{laidOut: laidOut{x.Type, x.Type.Innermost().Layout}, base: e.variable(x.Var), storage: x.Var.Storage}
	case x.Op == ir.Deref:
		p = place{laidOut: laidOut{x.Type, x.Type.Layout}, base: e.value(x.Args[0]), storage: x.Var.Storage, align: x.Args[0].Type.Align}
	case x.Op == ir.Member:
		p = e.member(e.place(x.Args[0]), x.Indices[0])
	case x.Op == ir.Index:
		p = e.place(x.Args[0])
		p = p.element(e.value(x.Args[1]))
	case x.Op == ir.Swizzle:
		p = e.place(x.Args[0])
		p.swizzle = x.Indices
	default:
		p = place{laidOut: laidOut{Type: x.Type}, base: e.temporary(x.Type), storage: spirv.StorageClassFunction}
		e.do(spirv.OpStore, p.base, e.value(x))
	}
	p.memory = x.Memory
	return p
}

func (e *emitter) table(x *ir.Expr) id {
	value := e.value(x)
	if e.tables[value] == 0 {
		variable := e.declare(e.pointerType(spirv.StorageClassPrivate, e.typeID(x.Type)), uint32(spirv.StorageClassPrivate), value)
		e.tables[value] = e.decorate(variable, spirv.DecorationNonWritable)
	}
	return e.tables[value]
}

func (e *emitter) member(p place, i int) place {
	index := e.constant(constant.FromInt(types.Int, i))
	if p.Kind != types.KindStruct {
		return p.element(index)
	}
	if p.align != 0 {
		p.align |= p.layout.Offsets(p.Type)[i]
	}
	p.laidOut, p.indices = laidOut{p.Member(i), p.layout.Member(p.Type, i)}, append(slices.Clip(p.indices), index)
	return p
}

func (p place) element(index id) place {
	if p.align != 0 && p.Kind == types.KindArray {
		p.align |= p.layout.Stride(p.Type)
	} else if p.align != 0 {
		p.align |= int64(p.Scalar().Bits / 8)
	}
	p.Type, p.indices, p.swizzle = p.Elem, append(slices.Clip(p.indices), index), nil
	return p
}

func (e *emitter) pointer(p place) id {
	if p.indices == nil {
		return p.base
	}
	typ := e.pointerType(p.storage, e.storedType(p.Type, p.layout))
	result := e.add(&e.code, spirv.OpAccessChain, typ, e.newID(), append([]id{p.base}, p.indices...)...)
	if p.memory&types.NonUniform != 0 && (p.storage == spirv.StorageClassStorageBuffer || p.storage == spirv.StorageClassUniform) {
		e.need(spirv.CapabilityShaderNonUniform, nonUniformCapabilities[p.storage])
		e.decorate(result, spirv.DecorationNonUniform)
	}
	return result
}

var nonUniformCapabilities = map[spirv.StorageClass]spirv.Capability{
	spirv.StorageClassStorageBuffer: spirv.CapabilityStorageBufferArrayNonUniformIndexing,
	spirv.StorageClassUniform:       spirv.CapabilityUniformBufferArrayNonUniformIndexing,
}

// access returns the memory operands of a load, which makes memory visible, or of a store, which makes it available.
func (e *emitter) access(p place, coherence spirv.MemoryAccess) []uint32 {
	args := []uint32{0}
	if p.align != 0 {
		args = []uint32{uint32(spirv.MemoryAccessAligned), uint32(max(p.align&-p.align, int64(p.Scalar().Bits/8)))}
	}
	switch p.storage {
	case spirv.StorageClassWorkgroup:
		p.memory |= types.WorkgroupCoherent
	case spirv.StorageClassStorageBuffer, spirv.StorageClassPhysicalStorageBuffer, spirv.StorageClassUniform:
	default:
		p.memory = 0
	}
	if e.VulkanMemoryModel {
		if p.memory&types.Volatile != 0 {
			args[0] |= uint32(spirv.MemoryAccessVolatile)
		}
		if p.memory&(types.Volatile|types.AnyCoherent|types.NonPrivate) != 0 {
			args[0] |= uint32(spirv.MemoryAccessNonPrivatePointer)
		}
		if p.memory&(types.Volatile|types.AnyCoherent) != 0 {
			args[0] |= uint32(coherence)
			args = append(args, e.scope(coherentScope(p.memory)))
		}
	}
	if args[0] == 0 {
		return nil
	}
	return args
}

func coherentScope(m types.Memory) spirv.Scope {
	switch {
	case m&types.DeviceCoherent != 0:
		return spirv.ScopeDevice
	case m&(types.Volatile|types.Coherent|types.QueueFamilyCoherent) != 0:
		return spirv.ScopeQueueFamily
	case m&types.WorkgroupCoherent != 0:
		return spirv.ScopeWorkgroup
	}
	return spirv.ScopeSubgroup
}

func (e *emitter) scope(s spirv.Scope) id {
	if s == spirv.ScopeDevice && e.VulkanMemoryModel {
		e.need(spirv.CapabilityVulkanMemoryModelDeviceScope)
	}
	return e.uint(uint32(s))
}

func (e *emitter) load(p place) id {
	args := append([]uint32{e.pointer(p)}, e.access(p, spirv.MemoryAccessMakePointerVisible)...)
	value := e.add(&e.code, spirv.OpLoad, e.storedType(p.Type, p.layout), e.newID(), args...)
	value = e.relayout(value, p.Type, p.layout, noLayout)
	if p.swizzle != nil {
		return e.shuffle(value, p.Elem, p.swizzle)
	}
	return value
}

func (e *emitter) store(p place, value id) {
	if p.swizzle != nil { // one component at a time, since another invocation may be writing the others
		for i, component := range p.swizzle {
			e.store(e.member(p, component), e.extract(value, p.Elem, i))
		}
		return
	}
	value = e.relayout(value, p.Type, noLayout, p.layout)
	e.do(spirv.OpStore, append([]uint32{e.pointer(p), value}, e.access(p, spirv.MemoryAccessMakePointerAvailable)...)...)
}

// relayout converts a value between its plain type and one with a layout.
func (e *emitter) relayout(value id, t *types.Type, from, to types.Layout) id {
	if from == to || e.storedType(t, from) == e.storedType(t, to) {
		return value
	}
	switch {
	case !t.Has(types.HasBool):
		return e.add(&e.code, spirv.OpCopyLogical, e.storedType(t, to), e.newID(), value)
	case t.IsBasic() && to == noLayout:
		return e.convert(value, t.With(types.Uint), t)
	case t.IsBasic():
		return e.convert(value, t, t.With(types.Uint))
	case t.Len.Spec != nil:
		e.log.Fatalf(e.at, "this function copies %v to or from a block, which must be done element by element", t)
	}
	var members []id
	for i := range t.Members() {
		member := e.add(&e.code, spirv.OpCompositeExtract, e.storedType(t.Member(i), from), e.newID(), value, uint32(i))
		members = append(members, e.relayout(member, t.Member(i), from, to))
	}
	return e.add(&e.code, spirv.OpCompositeConstruct, e.storedType(t, to), e.newID(), members...)
}
