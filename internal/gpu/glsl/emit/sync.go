package emit

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// impliedScope returns the scope of a function that takes none. Vulkan's memory model has a cheaper one than the device.
func (e *emitter) impliedScope(s spirv.Scope) id {
	if s == spirv.ScopeDevice && e.VulkanMemoryModel {
		s = spirv.ScopeQueueFamily
	}
	return e.scope(s)
}

func (e *emitter) givenScope(x *ir.Expr) id {
	scope := e.scope(spirv.Scope(x.Value.Bits))
	if x.Op != ir.Constant {
		return e.value(x)
	}
	return scope
}

// semantics joins the two arguments that GLSL has for them.
func semantics(args []*ir.Expr) uint32 { return uint32(args[0].Value.Bits | args[1].Value.Bits) }

func (e *emitter) barrier(x *ir.Expr, op spirv.Op) {
	var args []id
	if n := len(x.Args) - 2; n > 0 {
		for _, scope := range x.Args[:n] {
			args = append(args, e.givenScope(scope))
		}
		e.do(op, append(args, e.uint(semantics(x.Args[n:])))...)
		return
	}
	operands := x.Overload.Operands
	for _, scope := range operands[:len(operands)-1] {
		args = append(args, e.impliedScope(spirv.Scope(scope)))
	}
	e.do(op, append(args, e.uint(operands[len(operands)-1]))...)
}

func (e *emitter) atomic(x *ir.Expr, op spirv.Op) id {
	p := e.place(x.Args[0])
	if e.need(floatAtomicCapabilities[atomicOn{op, p.Bits}]); p.IsInteger() && p.Bits == 64 {
		e.need(spirv.CapabilityInt64Atomics)
	}
	data, orders := 1, 1
	switch op {
	case spirv.OpAtomicLoad:
		data = 0
	case spirv.OpAtomicCompareExchange:
		data, orders = 2, 2
	}
	values, given := e.valuesOf(x.Args[1:1+data]), x.Args[1+data:]
	slices.Reverse(values) // SPIR-V takes the new value before the one to compare
	args := []id{e.pointer(p), 0}
	if len(given) == 0 {
		args[1] = e.impliedScope(spirv.ScopeDevice)
	} else {
		args[1] = e.givenScope(given[0])
	}
	for i := range orders {
		var bits uint32
		if len(given) > 0 {
			bits = semantics(given[1+2*i:])
		}
		if p.memory&types.Volatile != 0 && e.VulkanMemoryModel {
			bits |= uint32(spirv.MemorySemanticsVolatile)
		}
		args = append(args, e.uint(bits))
	}
	return e.opOrDo(op, x.Type, append(args, values...)...)
}
