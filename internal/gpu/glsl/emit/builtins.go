package emit

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func (e *emitter) builtin(x *ir.Expr) id {
	o := x.Overload
	e.need(o.Capability)
	code := o.Code.Float
	if len(x.Args) > 0 {
		code = o.Code.For(x.Args[0].Type)
	}
	op := spirv.Op(code)
	switch o.Form {
	case builtin.Pair:
		return e.pair(x, code)
	case builtin.Barrier:
		e.barrier(x, op)
		return 0
	case builtin.Atomic:
		return e.atomic(x, op)
	case builtin.Saturate:
		p := e.place(x.Args[0])
		value := e.convert(e.value(x.Args[1]), x.Args[1].Type, x.Args[0].Type)
		e.store(p, e.decorate(value, spirv.DecorationSaturatedToLargestFloat8NormalConversionEXT))
		return 0
	case builtin.CoopLoad, builtin.CoopStore:
		e.coopTransfer(x)
		return 0
	case builtin.Image:
		return e.imageCall(x)
	case builtin.Print:
		return e.print(x)
	case builtin.CoopMulAdd:
		return e.coopMulAdd(x)
	}
	args := e.valuesOf(x.Args)
	if o.Spread {
		for i, arg := range x.Args {
			args[i] = e.spread(operand{arg.Type, args[i]}, x.Type)
		}
	}
	switch o.Form {
	case builtin.Extended:
		return e.extended(code, x.Type, args...)
	case builtin.Select:
		slices.Reverse(args)
	case builtin.Dot:
		if x.Args[0].Type.IsScalar() {
			op = spirv.OpFMul
		}
	case builtin.IntegerDot:
		return e.integerDot(x, args)
	case builtin.FindBit:
		return e.findBit(o.Name, code, operand{x.Args[0].Type, args[0]}, x.Type)
	case builtin.Reverse:
		return e.reverseBits(operand{x.Type, args[0]})
	case builtin.ByColumn:
		column := x.Type.Elem
		return e.byMember(x.Type, func(i int) id { return e.op(op, column, e.extract(args[0], column, i), e.extract(args[1], column, i)) })
	case builtin.Subgroup:
		e.need(spirv.CapabilityGroupNonUniform)
		args = slices.Concat([]id{e.scope(spirv.ScopeSubgroup)}, o.Operands, args)
	case builtin.QuadSwap:
		e.need(spirv.CapabilityGroupNonUniform)
		args = []id{e.scope(spirv.ScopeSubgroup), args[0], e.uint(o.Operands[0])}
	case builtin.MarkNonUniform:
		return e.decorate(e.op(op, x.Type, args...), spirv.DecorationNonUniform)
	}
	return e.opOrDo(op, x.Type, args...)
}

func (e *emitter) print(x *ir.Expr) id {
	if e.printf == 0 {
		e.printf = e.newID()
	}
	format := e.add(&e.strings, spirv.OpString, 0, e.newID(), spirv.Words(x.Name)...)
	return e.op(spirv.OpExtInst, types.Void, append([]id{e.printf, 1, format}, e.valuesOf(x.Args)...)...)
}

func (e *emitter) opOrDo(op spirv.Op, t *types.Type, args ...uint32) id {
	if t == types.Void {
		e.do(op, args...)
		return 0
	}
	return e.op(op, t, args...)
}

func (e *emitter) extended(code uint32, t *types.Type, args ...id) id {
	return e.op(spirv.OpExtInst, t, append([]uint32{e.glsl, code}, args...)...)
}

// pair writes an instruction whose result is a structure of two, and stores the parts that are out parameters.
func (e *emitter) pair(x *ir.Expr, code uint32) id {
	var args []id
	var outs []place
	for i, arg := range x.Args {
		if x.Overload.Params[i].Mark == "out" {
			outs = append(outs, e.place(arg))
		} else {
			args = append(args, e.value(arg))
		}
	}
	parts := [2]*types.Type{x.Args[0].Type, x.Args[0].Type}
	op := spirv.Op(code)
	if len(args) == 1 {
		op, args = spirv.OpExtInst, []uint32{e.glsl, code, args[0]}
		if code == uint32(spirv.GLSLFrexpStruct) {
			parts[1] = parts[1].With(types.Int)
		}
	}
	both := e.add(&e.code, op, e.global(spirv.OpTypeStruct, 0, e.typeID(parts[0]), e.typeID(parts[1])), e.newID(), args...)
	// The second part goes to the first out parameter: a carry, an exponent or the high half of a product.
	for i, p := range outs {
		to := x.Args[len(x.Args)-len(outs)+i].Type
		e.store(p, e.convert(e.extract(both, parts[1-i], 1-i), parts[1-i], to))
	}
	return e.extract(both, parts[0], 0)
}

// findBit writes bitCount, findLSB or findMSB for any width, with the instructions that Vulkan has for 32 bits.
func (e *emitter) findBit(name string, code uint32, x operand, t *types.Type) id {
	ints, words := x.With(types.Int), x.With(types.Uint)
	find := func(code uint32, word id) id {
		if name == "bitCount" {
			return e.op(spirv.OpBitCount, ints, word)
		}
		return e.extended(code, ints, word)
	}
	bits := x.Scalar().Bits
	switch {
	case bits == 32:
		return find(code, x.id)
	case bits < 32 && name == "findMSB":
		return e.convert(find(code, e.convert(x.id, x.Type, words)), ints, t)
	case bits < 32:
		unsigned := x.With(types.Integer(types.KindUint, bits))
		return e.convert(find(code, e.convert(e.convert(x.id, x.Type, unsigned), unsigned, words)), ints, t)
	}
	if code == uint32(spirv.GLSLFindSMsb) && name == "findMSB" { // of a negative number, the highest zero
		x.id = e.op(spirv.OpBitwiseXor, x.Type, x.id, e.op(spirv.OpShiftRightArithmetic, x.Type, x.id, e.filled(ints, 63)))
		code = uint32(spirv.GLSLFindUMsb)
	}
	low := find(code, e.convert(x.id, x.Type, words))
	high := find(code, e.convert(e.op(spirv.OpShiftRightLogical, x.Type, x.id, e.filled(ints, 32)), x.Type, words))
	if name == "bitCount" {
		return e.convert(e.op(spirv.OpIAdd, ints, low, high), ints, t)
	}
	// Or adds 32 to a position and leaves -1, which is the highest number unsigned and the lowest signed.
	high = e.op(spirv.OpBitwiseOr, ints, high, e.filled(ints, 32))
	pick := spirv.GLSLSMax
	if name == "findLSB" {
		pick = spirv.GLSLUMin
	}
	return e.convert(e.extended(uint32(pick), ints, low, high), ints, t)
}

func (e *emitter) reverseBits(x operand) id {
	bits, words := x.Scalar().Bits, x.With(types.Uint)
	reverse := func(value id) id { return e.op(spirv.OpBitReverse, words, e.convert(value, x.Type, words)) }
	low := reverse(x.id)
	if bits < 32 {
		low = e.op(spirv.OpShiftRightLogical, words, low, e.filled(words, 32-bits))
	}
	low = e.convert(low, words, x.Type)
	if bits <= 32 {
		return low
	}
	high := e.convert(reverse(e.op(spirv.OpShiftRightLogical, x.Type, x.id, e.filled(words, 32))), words, x.Type)
	return e.op(spirv.OpBitwiseOr, x.Type, e.op(spirv.OpShiftLeftLogical, x.Type, low, e.filled(words, 32)), high)
}

func (e *emitter) integerDot(x *ir.Expr, args []id) id {
	a, b := x.Args[0].Type, x.Args[1].Type
	ops := [2]spirv.Op{spirv.OpSUDot, spirv.OpSUDotAccSat}
	switch first, second := a.Scalar().Kind, b.Scalar().Kind; {
	case first == types.KindInt && second == first:
		ops = [2]spirv.Op{spirv.OpSDot, spirv.OpSDotAccSat}
	case second == first:
		ops = [2]spirv.Op{spirv.OpUDot, spirv.OpUDotAccSat}
	case first == types.KindUint:
		args[0], args[1] = args[1], args[0]
	}
	op := ops[len(args)-2]
	switch {
	case strings.Contains(x.Overload.Name, "Packed"):
		e.need(spirv.CapabilityDotProductInput4x8BitPacked)
		args = append(args, uint32(spirv.PackedVectorFormatPackedVectorFormat4x8Bit))
	case a.Len.N == 4 && a.Elem.Bits == 8:
		e.need(spirv.CapabilityDotProductInput4x8Bit)
	default:
		e.need(spirv.CapabilityDotProductInputAll)
	}
	return e.op(op, x.Type, args...)
}
