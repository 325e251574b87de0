package emit

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// An operand is a value and its type.
type operand struct {
	*types.Type
	id id
}

func (e *emitter) operand(x *ir.Expr) operand { return operand{x.Type, e.value(x)} }

// part returns member i of a composite. A scalar stands for every member.
func (e *emitter) part(x operand, i int) operand {
	if x.IsScalar() {
		return x
	}
	return operand{x.Member(i), e.extract(x.id, x.Member(i), i)}
}

// spread repeats a scalar, if that gives it the shape of a vector.
func (e *emitter) spread(x operand, shape *types.Type) id {
	if !x.IsScalar() || shape.Kind != types.KindVector {
		return x.id
	}
	return e.construct(shape.With(x.Type), repeated(shape, x.id)...)
}

var unaryOpcodes = map[string]builtin.Code{
	"-": builtin.ByKind(spirv.OpFNegate, spirv.OpSNegate, spirv.OpSNegate, 0),
	"~": builtin.ByKind(0, spirv.OpNot, spirv.OpNot, 0),
	"!": builtin.ByKind(0, 0, 0, spirv.OpLogicalNot),
}

var binaryOpcodes = map[string]builtin.Code{
	"+":  builtin.ByKind(spirv.OpFAdd, spirv.OpIAdd, spirv.OpIAdd, 0),
	"-":  builtin.ByKind(spirv.OpFSub, spirv.OpISub, spirv.OpISub, 0),
	"*":  builtin.ByKind(spirv.OpFMul, spirv.OpIMul, spirv.OpIMul, 0),
	"/":  builtin.ByKind(spirv.OpFDiv, spirv.OpSDiv, spirv.OpUDiv, 0),
	"%":  builtin.ByKind(0, spirv.OpSMod, spirv.OpUMod, 0),
	"&":  builtin.ByKind(0, spirv.OpBitwiseAnd, spirv.OpBitwiseAnd, 0),
	"|":  builtin.ByKind(0, spirv.OpBitwiseOr, spirv.OpBitwiseOr, 0),
	"^":  builtin.ByKind(0, spirv.OpBitwiseXor, spirv.OpBitwiseXor, 0),
	"<<": builtin.ByKind(0, spirv.OpShiftLeftLogical, spirv.OpShiftLeftLogical, 0),
	">>": builtin.ByKind(0, spirv.OpShiftRightArithmetic, spirv.OpShiftRightLogical, 0),
	"<":  builtin.ByKind(spirv.OpFOrdLessThan, spirv.OpSLessThan, spirv.OpULessThan, 0),
	">":  builtin.ByKind(spirv.OpFOrdGreaterThan, spirv.OpSGreaterThan, spirv.OpUGreaterThan, 0),
	"<=": builtin.ByKind(spirv.OpFOrdLessThanEqual, spirv.OpSLessThanEqual, spirv.OpULessThanEqual, 0),
	">=": builtin.ByKind(spirv.OpFOrdGreaterThanEqual, spirv.OpSGreaterThanEqual, spirv.OpUGreaterThanEqual, 0),
	"==": builtin.ByKind(spirv.OpFOrdEqual, spirv.OpIEqual, spirv.OpIEqual, spirv.OpLogicalEqual),
	"!=": builtin.ByKind(spirv.OpFUnordNotEqual, spirv.OpINotEqual, spirv.OpINotEqual, spirv.OpLogicalNotEqual),
	"&&": builtin.ByKind(0, 0, 0, spirv.OpLogicalAnd),
	"||": builtin.ByKind(0, 0, 0, spirv.OpLogicalOr),
	"^^": builtin.ByKind(0, 0, 0, spirv.OpLogicalNotEqual),
}

func (e *emitter) unary(op string, x operand) id {
	if x.Kind == types.KindMatrix {
		return e.byMember(x.Type, func(i int) id { return e.unary(op, e.part(x, i)) })
	}
	return e.op(unaryOpcodes[op].Op(x.Type), x.Type, x.id)
}

func (e *emitter) binary(op string, t *types.Type, x, y operand) id {
	if op == "*" && x.IsScalar() && !y.IsScalar() {
		x, y = y, x
	}
	switch {
	case t.Kind == types.KindReference: // y is in bytes
		address := operand{y.Type, e.convert(x.id, t, y.Type)}
		return e.convert(e.binary(op, y.Type, address, y), y.Type, t)
	case (op == "==" || op == "!=") && !x.IsScalar():
		return e.compare(op, x, y)
	case op == "*" && constant.IsMatrixProduct(x.Type, y.Type):
		return e.op(productOpcode(x, y), t, x.id, y.id)
	case op == "*" && y.IsScalar() && (x.Kind == types.KindMatrix || x.Kind == types.KindCoopMatrix):
		return e.op(spirv.OpMatrixTimesScalar, t, x.id, y.id)
	case op == "*" && y.Kind == types.KindFloat && x.Kind == types.KindVector:
		return e.op(spirv.OpVectorTimesScalar, t, x.id, y.id)
	case t.Kind == types.KindMatrix:
		return e.byMember(t, func(i int) id { return e.binary(op, t.Elem, e.part(x, i), e.part(y, i)) })
	}
	return e.op(binaryOpcodes[op].Op(x.Type), t, e.spread(x, t), e.spread(y, t))
}

func productOpcode(x, y operand) spirv.Op {
	switch {
	case x.Kind == types.KindVector:
		return spirv.OpVectorTimesMatrix
	case y.Kind == types.KindVector:
		return spirv.OpMatrixTimesVector
	}
	return spirv.OpMatrixTimesMatrix
}

// compare applies == or != to composites.
func (e *emitter) compare(op string, x, y operand) (result id) {
	reduce, join := spirv.OpAll, spirv.OpLogicalAnd
	if op == "!=" {
		reduce, join = spirv.OpAny, spirv.OpLogicalOr
	}
	if x.Kind == types.KindVector {
		return e.op(reduce, types.Bool, e.op(binaryOpcodes[op].Op(x.Elem), x.With(types.Bool), x.id, y.id))
	}
	for i := range x.Members() {
		member := e.binary(op, types.Bool, e.part(x, i), e.part(y, i))
		if i > 0 {
			member = e.op(join, types.Bool, result, member)
		}
		result = member
	}
	return result
}

func (e *emitter) convert(value id, from, to *types.Type) id {
	a, b := from.Scalar(), to.Scalar()
	switch {
	case types.Equal(from, to):
		return value
	case from.Kind == types.KindReference && to.IsInteger():
		return e.convert(e.op(spirv.OpConvertPtrToU, types.Uint64, value), types.Uint64, to)
	case to.Kind == types.KindReference && from.IsInteger():
		return e.op(spirv.OpConvertUToPtr, to, e.convert(value, from, types.Uint64))
	case from.Kind == types.KindReference || to.Kind == types.KindReference:
		return e.op(spirv.OpBitcast, to, value)
	case to.Kind == types.KindMatrix:
		return e.byMember(to, func(i int) id { return e.convert(e.extract(value, from.Elem, i), from.Elem, to.Elem) })
	case a == types.Bool:
		return e.op(spirv.OpSelect, to, value, e.filled(to, 1), e.filled(to, 0))
	case b == types.Bool:
		return e.op(binaryOpcodes["!="].Op(a), to, value, e.filled(from, 0))
	case b.Kind == types.KindFloat:
		return e.op(toFloat.Op(a), to, value)
	case a.Kind == types.KindFloat:
		return e.op(fromFloat.Op(b), to, value)
	case a.Bits != b.Bits:
		resized := from.With(types.Integer(a.Kind, b.Bits))
		return e.convert(e.op(resize.Op(a), resized, value), resized, to)
	case e.specializing: // OpBitcast cannot be specialized
		return e.op(spirv.OpIAdd, to, value, e.filled(to, 0))
	}
	return e.op(spirv.OpBitcast, to, value)
}

var (
	toFloat   = builtin.ByKind(spirv.OpFConvert, spirv.OpConvertSToF, spirv.OpConvertUToF, 0)
	fromFloat = builtin.ByKind(0, spirv.OpConvertFToS, spirv.OpConvertFToU, 0)
	resize    = builtin.ByKind(0, spirv.OpSConvert, spirv.OpUConvert, 0)
)
