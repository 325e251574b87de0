package emit

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A laidOut is a type as it is in some memory. SPIR-V has a type for each.
type laidOut struct {
	*types.Type
	layout types.Layout
}

var noLayout types.Layout

// typeID returns the id of a type of value.
func (e *emitter) typeID(t *types.Type) id {
	result, ok := e.plain[t]
	if !ok {
		result = e.newType(t)
		e.plain[t] = result
		e.small.declare(t, result)
	}
	return result
}

func (e *emitter) newType(t *types.Type) id {
	e.need(scalarCapabilities[t]...)
	switch t.Kind {
	case types.KindVoid:
		return e.global(spirv.OpTypeVoid, 0)
	case types.KindBool:
		return e.global(spirv.OpTypeBool, 0)
	case types.KindInt:
		return e.global(spirv.OpTypeInt, 0, uint32(t.Bits), 1)
	case types.KindUint:
		return e.global(spirv.OpTypeInt, 0, uint32(t.Bits), 0)
	case types.KindFloat:
		return e.global(spirv.OpTypeFloat, 0, spirv.FloatArgs(t.Format)...)
	case types.KindVector:
		if t.Len.Spec != nil {
			e.need(spirv.CapabilityLongVectorEXT)
			return e.global(spirv.OpTypeVectorIdEXT, 0, e.typeID(t.Elem), e.size(t.Len))
		}
		if t.Len.N < 2 || t.Len.N > 4 {
			e.need(spirv.CapabilityLongVectorEXT)
		}
		return e.global(spirv.OpTypeVector, 0, e.typeID(t.Elem), uint32(t.Len.N))
	case types.KindMatrix:
		return e.global(spirv.OpTypeMatrix, 0, e.typeID(t.Elem), uint32(t.Len.N))
	case types.KindCoopMatrix:
		e.need(spirv.CapabilityCooperativeMatrixKHR, matrixCapabilities[t.Elem])
		return e.global(spirv.OpTypeCooperativeMatrixKHR, 0,
			e.typeID(t.Elem), e.size(t.Coop.Scope), e.size(t.Coop.Rows), e.size(t.Coop.Columns), e.size(t.Coop.Use))
	case types.KindReference:
		return e.referenceType(t)
	case types.KindArray:
		return e.arrayType(t, noLayout)
	}
	return e.structType(t, noLayout)
}

func (e *emitter) size(n types.Size) id {
	if n.Spec != nil {
		return e.value(n.Spec.(*ir.Expr))
	}
	return e.uint(uint32(n.N))
}

// storedType returns the id of a type in memory with a layout, where a bool is a uint.
func (e *emitter) storedType(t *types.Type, l types.Layout) id {
	switch {
	case l == noLayout:
	case t.Kind == types.KindArray:
		return e.arrayType(t, l)
	case t.Kind == types.KindStruct:
		return e.structType(t, l)
	case t.Has(types.HasBool):
		t = t.With(types.Uint)
	}
	return e.typeID(t)
}

func (e *emitter) pointerType(storage spirv.StorageClass, pointee id) id {
	return e.global(spirv.OpTypePointer, 0, uint32(storage), pointee)
}

// referenceType declares the pointer ahead of its block, which may hold one like it.
func (e *emitter) referenceType(t *types.Type) id {
	const storage = spirv.StorageClassPhysicalStorageBuffer
	e.need(spirv.CapabilityPhysicalStorageBufferAddresses)
	e.needStorage(storage, t.Elem)
	e.plain[t] = e.newID()
	e.add(&e.globals, spirv.OpTypeForwardPointer, 0, 0, e.plain[t], uint32(storage))
	block := e.structType(t.Elem, t.Elem.Layout)
	return e.add(&e.globals, spirv.OpTypePointer, 0, e.plain[t], uint32(storage), block)
}

func (e *emitter) arrayType(t *types.Type, l types.Layout) id {
	var stride uint32
	if l != noLayout && !t.Has(types.HasBlock) {
		stride = uint32(l.Stride(t))
	}
	op, args := spirv.OpTypeRuntimeArray, []uint32{e.storedType(t.Elem, l)}
	if !t.Unsized() {
		op, args = spirv.OpTypeArray, append(args, e.size(t.Len))
	}
	result, isNew := e.variant(stride, op, 0, args...)
	if isNew && stride != 0 {
		e.decorate(result, spirv.DecorationArrayStride, stride)
	}
	return result
}

func (e *emitter) structType(t *types.Type, l types.Layout) id {
	key := laidOut{t, l}
	if result, ok := e.structs[key]; ok {
		return result
	}
	members := make([]id, len(t.Fields))
	for i, f := range t.Fields {
		members[i] = e.storedType(f.Type, l.Member(t, i))
	}
	if result, ok := e.structs[key]; ok { // a reference among the members has led back here
		return result
	}
	result := e.add(&e.globals, spirv.OpTypeStruct, 0, e.newID(), members...)
	e.structs[key] = result
	e.name(result, t.Name)
	if t.IsBlock() {
		e.decorate(result, spirv.DecorationBlock)
	}
	for i, f := range t.Fields {
		e.add(&e.names, spirv.OpMemberName, 0, 0, append([]uint32{result, uint32(i)}, spirv.Words(f.Name)...)...)
		if l != noLayout {
			e.decorateMember(result, i, spirv.DecorationOffset, uint32(l.Offsets(t)[i]))
			e.qualifyMember(result, i, f, l.Member(t, i))
		}
	}
	return result
}

var memoryDecorations = []struct {
	qualifiers types.Memory
	decoration spirv.Decoration
}{
	{types.ReadOnly, spirv.DecorationNonWritable},
	{types.WriteOnly, spirv.DecorationNonReadable},
	{types.Restrict, spirv.DecorationRestrict},
	{types.Volatile, spirv.DecorationVolatile},
	{types.Volatile | types.AnyCoherent, spirv.DecorationCoherent},
}

func (e *emitter) qualifyMember(structure id, i int, f types.Field, l types.Layout) {
	if m := f.Type.Innermost(); m.Kind == types.KindMatrix {
		order := spirv.DecorationColMajor
		if l.RowMajor {
			order = spirv.DecorationRowMajor
		}
		e.decorateMember(structure, i, order)
		e.decorateMember(structure, i, spirv.DecorationMatrixStride, uint32(l.Stride(m)))
	}
	if e.VulkanMemoryModel { // each access says these instead
		f.Memory &^= types.Volatile | types.AnyCoherent
	}
	for _, d := range memoryDecorations {
		if f.Memory&d.qualifiers != 0 {
			e.decorateMember(structure, i, d.decoration)
		}
	}
}
