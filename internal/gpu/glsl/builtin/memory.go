package builtin

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// barrier takes the scope of execution, if it waits, then the scope and the classes of the memory that it orders.
func barrier(name, extension string, memory spirv.MemorySemantics, scopes ...spirv.Scope) Function {
	f := core(name, "void()", nil, spirv.OpMemoryBarrier).as(Barrier).needs(extension, 0)
	if len(scopes) == 2 {
		f.Code = always(spirv.OpControlBarrier)
	}
	if extension == basic {
		f.Capability = spirv.CapabilityGroupNonUniform
	}
	for _, scope := range scopes {
		f.Operands = append(f.Operands, uint32(scope))
	}
	f.Operands = append(f.Operands, uint32(memory|spirv.MemorySemanticsAcquireRelease))
	return f
}

// memoryFunctions returns the barriers, the atomic functions and printf.
func memoryFunctions() []Function {
	const (
		buffer = spirv.MemorySemanticsUniformMemory
		shared = spirv.MemorySemanticsWorkgroupMemory
		image  = spirv.MemorySemanticsImageMemory
		all    = buffer | shared | image
		scoped = ", const int, const int, const int"
	)
	words := []*types.Type{types.Int, types.Uint, types.Int64, types.Uint64}
	atomics := append([]*types.Type{types.Half, types.Float, types.Double}, words...)
	list := []Function{
		barrier("barrier", "", shared, spirv.ScopeWorkgroup, spirv.ScopeWorkgroup),
		barrier("memoryBarrier", "", all, spirv.ScopeDevice),
		barrier("memoryBarrierBuffer", "", buffer, spirv.ScopeDevice),
		barrier("memoryBarrierShared", "", shared, spirv.ScopeDevice),
		barrier("memoryBarrierImage", "", image, spirv.ScopeDevice),
		barrier("groupMemoryBarrier", "", all, spirv.ScopeWorkgroup),
		barrier("subgroupBarrier", basic, all, spirv.ScopeSubgroup, spirv.ScopeSubgroup),
		barrier("subgroupMemoryBarrier", basic, all, spirv.ScopeSubgroup),
		barrier("subgroupMemoryBarrierBuffer", basic, buffer, spirv.ScopeSubgroup),
		barrier("subgroupMemoryBarrierShared", basic, shared, spirv.ScopeSubgroup),
		barrier("subgroupMemoryBarrierImage", basic, image, spirv.ScopeSubgroup),
		core("controlBarrier", "void(const int"+scoped+")", nil, spirv.OpControlBarrier).as(Barrier).needs(MemoryScopes, 0),
		core("memoryBarrier", "void("+strings.TrimPrefix(scoped, ", ")+")", nil, spirv.OpMemoryBarrier).as(Barrier).needs(MemoryScopes, 0),

		core("debugPrintfEXT", "", nil, spirv.OpExtInst).as(Print).needs(debugPrintf, 0),

		core("atomicLoad", "T(memory T"+scoped+")", atomics, spirv.OpAtomicLoad).as(Atomic).needs(MemoryScopes, 0),
		core("atomicStore", "void(memory T, T"+scoped+")", atomics, spirv.OpAtomicStore).as(Atomic).needs(MemoryScopes, 0),
		core("atomicCompSwap", "T(memory T, T, T)", words, spirv.OpAtomicCompareExchange).as(Atomic),
		core("atomicCompSwap", "T(memory T, T, T"+scoped+", const int, const int)", words, spirv.OpAtomicCompareExchange).
			as(Atomic).needs(MemoryScopes, 0),
	}
	for _, a := range []struct {
		name string
		over []*types.Type
		code Code
	}{
		{"atomicAdd", atomics, ByKind(spirv.OpAtomicFAddEXT, spirv.OpAtomicIAdd, spirv.OpAtomicIAdd, 0)},
		{"atomicMin", atomics, ByKind(spirv.OpAtomicFMinEXT, spirv.OpAtomicSMin, spirv.OpAtomicUMin, 0)},
		{"atomicMax", atomics, ByKind(spirv.OpAtomicFMaxEXT, spirv.OpAtomicSMax, spirv.OpAtomicUMax, 0)},
		{"atomicAnd", words, always(spirv.OpAtomicAnd)},
		{"atomicOr", words, always(spirv.OpAtomicOr)},
		{"atomicXor", words, always(spirv.OpAtomicXor)},
		{"atomicExchange", atomics, always(spirv.OpAtomicExchange)},
	} {
		list = append(list,
			Function{Name: a.name, Signatures: "T(memory T, T)", Over: a.over, Form: Atomic, Code: a.code},
			Function{Name: a.name, Signatures: "T(memory T, T" + scoped + ")", Over: a.over, Form: Atomic, Code: a.code, Extension: MemoryScopes})
	}
	return list
}

// AtomicExtension returns what an atomic function needs for a type, or "".
func AtomicExtension(name string, t *types.Type) string {
	switch {
	case t == types.Half || t.Kind == types.KindFloat && (name == "atomicMin" || name == "atomicMax"):
		return atomicFloat2
	case t.Kind == types.KindFloat:
		return atomicFloat
	case t.Bits == 64 && name != "atomicLoad" && name != "atomicStore":
		return atomicInt64
	}
	return ""
}
