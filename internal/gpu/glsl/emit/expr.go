package emit

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// op writes an instruction that has a result.
func (e *emitter) op(op spirv.Op, t *types.Type, args ...uint32) id {
	if e.specializing {
		result := e.global(spirv.OpSpecConstantOp, e.typeID(t), append([]uint32{uint32(op)}, args...)...)
		e.isSpec[result] = true
		return result
	}
	result := e.add(&e.code, op, e.typeID(t), e.newID(), args...)
	if e.precise && t.Scalar().Kind == types.KindFloat && (op == spirv.OpFNegate || spirv.OpFAdd <= op && op <= spirv.OpDot) {
		e.decorate(result, spirv.DecorationNoContraction)
	}
	return result
}

// effects evaluates an expression whose value is not needed.
func (e *emitter) effects(x *ir.Expr) {
	if x.Type.Has(types.HasOpaque) {
		e.opaquePointer(x)
	} else if x.Var != nil && e.inMemory(x) {
		e.place(x)
	} else {
		e.value(x)
	}
}

func (e *emitter) value(x *ir.Expr) id {
	switch {
	case x.Op == ir.Constant:
		return e.constant(x.Value)
	case x.Fixed:
		return e.specialized(x)
	case e.inMemory(x):
		return e.load(e.place(x))
	}
	return e.compute(x)
}

func (e *emitter) valuesOf(list []*ir.Expr) []id {
	ids := make([]id, len(list))
	for i, x := range list {
		ids[i] = e.value(x)
	}
	return ids
}

func (e *emitter) compute(x *ir.Expr) id {
	switch x.Op {
	case ir.Null:
		return e.global(spirv.OpConstantNull, e.typeID(x.Type))
	case ir.Load:
		return e.values[x.Var]
	case ir.Member:
		return e.extract(e.value(x.Args[0]), x.Type, x.Indices[0])
	case ir.Index:
		return e.op(spirv.OpVectorExtractDynamic, x.Type, e.valuesOf(x.Args)...)
	case ir.Swizzle:
		return e.shuffle(e.value(x.Args[0]), x.Type.Elem, x.Indices)
	case ir.Unary:
		return e.unary(x.Operator, e.operand(x.Args[0]))
	case ir.Binary:
		if (x.Operator == "&&" || x.Operator == "||") && !x.Fixed && !harmless(x.Args[1], 2) {
			return e.shortCircuit(x)
		}
		return e.binary(x.Operator, x.Type, e.operand(x.Args[0]), e.operand(x.Args[1]))
	case ir.Assign, ir.PostAssign:
		return e.assign(x)
	case ir.Conditional:
		return e.conditional(x)
	case ir.Sequence:
		e.effects(x.Args[0])
		return e.value(x.Args[1])
	case ir.Convert:
		return e.convert(e.value(x.Args[0]), x.Args[0].Type, x.Type)
	case ir.Splat:
		return e.construct(x.Type, repeated(x.Type, e.value(x.Args[0]))...)
	case ir.Gather:
		return e.gather(x)
	case ir.Construct:
		return e.construct(x.Type, e.valuesOf(x.Args)...)
	case ir.Length:
		return e.convert(e.length(x.Args[0]), types.Uint, types.Int)
	case ir.Call:
		return e.call(x)
	}
	return e.builtin(x)
}

func (e *emitter) extract(composite id, member *types.Type, i int) id {
	return e.op(spirv.OpCompositeExtract, member, composite, uint32(i))
}

func (e *emitter) shuffle(vector id, scalar *types.Type, components []int) id {
	args := []uint32{vector, vector}
	for _, i := range components {
		args = append(args, uint32(i))
	}
	return e.op(spirv.OpVectorShuffle, types.Vector(scalar, len(components)), args...)
}

func (e *emitter) construct(t *types.Type, members ...id) id {
	switch {
	case e.specializing:
		return e.constantComposite(t, members...)
	case e.replicates(t, members):
		return e.op(spirv.OpCompositeConstructReplicateEXT, t, members[0])
	}
	return e.op(spirv.OpCompositeConstruct, t, members...)
}

// byMember makes a vector or a matrix from a function of each index.
func (e *emitter) byMember(t *types.Type, member func(i int) id) id {
	members := make([]id, t.Len.N)
	for i := range members {
		members[i] = member(i)
	}
	return e.construct(t, members...)
}

func (e *emitter) gather(x *ir.Expr) id {
	values, scalar := e.valuesOf(x.Args), x.Type.Scalar()
	starts, total := make([]int, len(x.Args)), 0
	for i, arg := range x.Args {
		starts[i], total = total, total+int(arg.Type.Scalars)
	}
	component := func(i int) id {
		n, exact := slices.BinarySearch(starts, x.Indices[i])
		if !exact {
			n--
		}
		switch t, at := x.Args[n].Type, x.Indices[i]-starts[n]; t.Kind {
		case types.KindVector:
			return e.extract(values[n], scalar, at)
		case types.KindMatrix:
			return e.op(spirv.OpCompositeExtract, scalar, values[n], uint32(at/t.Elem.Len.N), uint32(at%t.Elem.Len.N))
		}
		return values[n]
	}
	switch t := x.Type; t.Kind {
	case types.KindVector:
		return e.byMember(t, component)
	case types.KindMatrix:
		return e.byMember(t, func(column int) id {
			return e.byMember(t.Elem, func(row int) id { return component(column*t.Elem.Len.N + row) })
		})
	}
	return component(0)
}

func (e *emitter) assign(x *ir.Expr) id {
	p := e.place(x.Args[0])
	right := e.operand(x.Args[1])
	var old id
	if x.Operator != "" {
		old = e.load(p)
		right.id = e.binary(x.Operator, x.Type, operand{x.Type, old}, right)
	}
	e.store(p, right.id)
	if x.Op == ir.PostAssign {
		return old
	}
	return right.id
}

// harmless reports whether x is so cheap and safe that it can be evaluated even where it is not needed.
func harmless(x *ir.Expr, depth int) bool {
	switch {
	case x.Fixed:
		return true
	case x.Type.Kind > types.KindVector:
		return false
	case x.Op == ir.Load:
		return x.Var.Storage != spirv.StorageClassWorkgroup
	case depth == 0 || x.Operator == "/" || x.Operator == "%":
		return false
	case x.Type.Scalar().Kind == types.KindFloat && (x.Op == ir.Binary || x.Op == ir.Convert && x.Type.Scalar().Bits < x.Args[0].Type.Scalar().Bits):
		return false // it might spring a trap
	case x.Op == ir.Member || x.Op == ir.Swizzle || x.Op == ir.Unary || x.Op == ir.Binary || x.Op == ir.Convert:
		return !slices.ContainsFunc(x.Args, func(arg *ir.Expr) bool { return !harmless(arg, depth-1) })
	}
	return false
}

func (e *emitter) shortCircuit(x *ir.Expr) id {
	phi := []id{e.value(x.Args[0])}
	phi = append(phi, e.block)
	right := func() {
		value := e.value(x.Args[1])
		phi = append(phi, value, e.block)
	}
	if x.Operator == "&&" {
		e.branch(phi[0], 0, right, nil)
	} else {
		e.branch(phi[0], 0, nil, right)
	}
	return e.op(spirv.OpPhi, types.Bool, phi...)
}

func (e *emitter) conditional(x *ir.Expr) id {
	if x.Type.Kind <= types.KindVector && harmless(x.Args[1], 1) && harmless(x.Args[2], 1) {
		return e.op(spirv.OpSelect, x.Type, e.valuesOf(x.Args)...)
	}
	var phi []id
	arm := func(x *ir.Expr) func() {
		return func() {
			value := e.value(x)
			phi = append(phi, value, e.block)
		}
	}
	e.branch(e.value(x.Args[0]), 0, arm(x.Args[1]), arm(x.Args[2]))
	if x.Type == types.Void {
		return 0
	}
	return e.op(spirv.OpPhi, x.Type, phi...)
}

func (e *emitter) length(x *ir.Expr) id {
	if x.Type.Kind == types.KindCoopMatrix {
		return e.op(spirv.OpCooperativeMatrixLengthKHR, types.Uint, e.typeID(x.Type))
	}
	return e.op(spirv.OpArrayLength, types.Uint, e.pointer(e.place(x.Args[0])), uint32(x.Indices[0]))
}
