package emit

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func (e *emitter) uint(n uint32) id { return e.constant(constant.FromBits(types.Uint, uint64(n))) }

func (e *emitter) constant(v constant.Value) id {
	typ := e.typeID(v.Type)
	switch {
	case v.Type == types.Bool:
		return e.global([]spirv.Op{spirv.OpConstantFalse, spirv.OpConstantTrue}[v.Bits], typ)
	case v.Type.IsScalar():
		return e.global(spirv.OpConstant, typ, literal(v)...)
	}
	result, ok := e.composites[&v.Elems[0]]
	if !ok {
		members := make([]id, len(v.Elems))
		for i, elem := range v.Elems {
			members[i] = e.constant(elem)
		}
		result = e.constantComposite(v.Type, members...)
		e.composites[&v.Elems[0]] = result
	}
	return result
}

func literal(v constant.Value) []uint32 {
	if v.Type.Bits == 64 {
		return []uint32{uint32(v.Bits), uint32(v.Bits >> 32)}
	}
	return []uint32{uint32(v.Bits)}
}

// filled returns the scalar or vector constant whose components are all n.
func (e *emitter) filled(t *types.Type, n int) id {
	scalar := e.constant(constant.FromInt(t.Scalar(), n))
	if t.IsScalar() {
		return scalar
	}
	return e.constantComposite(t, repeated(t, scalar)...)
}

// repeated returns the members that make a composite of one value. If its size is unknown, that is the value once.
func repeated(t *types.Type, member id) []id {
	if t.Kind == types.KindCoopMatrix || t.Len.Spec != nil {
		return []id{member}
	}
	return slices.Repeat([]id{member}, t.Len.N)
}

// replicates reports whether a composite is to be written with its one member once.
func (e *emitter) replicates(t *types.Type, members []id) bool {
	same := !slices.ContainsFunc(members, func(m id) bool { return m != members[0] })
	if t.Len.Spec == nil && (!e.ReplicatedComposites || !same) {
		return false
	}
	e.need(spirv.CapabilityReplicatedCompositesEXT)
	return true
}

func (e *emitter) constantComposite(t *types.Type, members ...id) id {
	op, specOp := spirv.OpConstantComposite, spirv.OpSpecConstantComposite
	if e.replicates(t, members) {
		op, specOp, members = spirv.OpConstantCompositeReplicateEXT, spirv.OpSpecConstantCompositeReplicateEXT, members[:1]
	}
	if !slices.ContainsFunc(members, func(m id) bool { return e.isSpec[m] }) {
		return e.global(op, e.typeID(t), members...)
	}
	result := e.global(specOp, e.typeID(t), members...)
	e.isSpec[result] = true
	return result
}

// specialized returns the id of an expression that is computed as the shader is specialized.
func (e *emitter) specialized(x *ir.Expr) id {
	if result, ok := e.fixed[x]; ok {
		return result
	}
	if x.Op != ir.SpecConstant {
		outer := e.specializing
		e.specializing = true
		e.fixed[x] = e.compute(x)
		e.specializing = outer
		return e.fixed[x]
	}
	op, args := spirv.OpSpecConstant, literal(x.Value)
	if x.Type == types.Bool {
		op, args = []spirv.Op{spirv.OpSpecConstantFalse, spirv.OpSpecConstantTrue}[x.Value.Bits], nil
	}
	result := e.add(&e.globals, op, e.typeID(x.Type), e.newID(), args...)
	e.name(result, x.Name)
	e.fixed[x], e.isSpec[result] = result, true
	return e.decorate(result, spirv.DecorationSpecId, uint32(x.SpecID))
}
