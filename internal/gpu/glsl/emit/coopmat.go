package emit

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// coopTransfer writes a load or a store of (matrix, array, element, stride, layout).
func (e *emitter) coopTransfer(x *ir.Expr) {
	if x.Overload.Form == builtin.CoopLoad {
		matrix := e.place(x.Args[0])
		pointer, rest := e.coopMemory(x, spirv.MemoryAccessMakePointerVisible)
		e.store(matrix, e.op(spirv.OpCooperativeMatrixLoadKHR, matrix.Type, append([]id{pointer}, rest...)...))
		return
	}
	matrix := e.value(x.Args[0])
	pointer, rest := e.coopMemory(x, spirv.MemoryAccessMakePointerAvailable)
	e.do(spirv.OpCooperativeMatrixStoreKHR, append([]id{pointer, matrix}, rest...)...)
}

func (e *emitter) coopMemory(x *ir.Expr, coherence spirv.MemoryAccess) (pointer id, rest []uint32) {
	p := e.place(x.Args[1])
	p = p.element(e.value(x.Args[2]))
	stride, layout := e.value(x.Args[3]), e.value(x.Args[4])
	return e.pointer(p), append([]uint32{layout, stride}, e.access(p, coherence)...)
}

func (e *emitter) coopMulAdd(x *ir.Expr) id {
	args := e.valuesOf(x.Args[:3])
	var operands spirv.CooperativeMatrixOperands
	for i, signed := range []spirv.CooperativeMatrixOperands{
		spirv.CooperativeMatrixOperandsMatrixASignedComponentsKHR,
		spirv.CooperativeMatrixOperandsMatrixBSignedComponentsKHR,
		spirv.CooperativeMatrixOperandsMatrixCSignedComponentsKHR | spirv.CooperativeMatrixOperandsMatrixResultSignedComponentsKHR,
	} {
		if x.Args[i].Type.Elem.Kind == types.KindInt {
			operands |= signed
		}
	}
	if len(x.Args) > 3 {
		operands |= spirv.CooperativeMatrixOperands(x.Args[3].Value.Bits)
	}
	if operands != 0 {
		args = append(args, uint32(operands))
	}
	return e.op(spirv.OpCooperativeMatrixMulAddKHR, x.Type, args...)
}
