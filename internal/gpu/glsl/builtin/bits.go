package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func cast(name, signatures, extension string) Function {
	return core(name, signatures, nil, spirv.OpBitcast).needs(extension, 0)
}

// word returns a function of 32-bit integers that takes other widths only in long vectors.
func word(name, signatures string, over []*types.Type, op spirv.Op) Function {
	f := core(name, signatures, slices.DeleteFunc(slices.Clone(over), func(t *types.Type) bool { return t.Bits != 32 }), op)
	f.OverLong = over
	return f
}

// bitFunctions returns the functions of integers, and those that cast or pack bits.
func bitFunctions() []Function {
	list := []Function{
		word("uaddCarry", "T*(T*, T*, out T*)", unsigned, spirv.OpIAddCarry).as(Pair),
		word("usubBorrow", "T*(T*, T*, out T*)", unsigned, spirv.OpISubBorrow).as(Pair),
		word("umulExtended", "void(T*, T*, out T*, out T*)", unsigned, spirv.OpUMulExtended).as(Pair),
		word("imulExtended", "void(T*, T*, out T*, out T*)", signed, spirv.OpSMulExtended).as(Pair),
		word("bitfieldExtract", "T*(T*, int, int)", signed, spirv.OpBitFieldSExtract),
		word("bitfieldExtract", "T*(T*, int, int)", unsigned, spirv.OpBitFieldUExtract),
		word("bitfieldInsert", "T*(T*, T*, int, int)", integers, spirv.OpBitFieldInsert),
		core("bitfieldReverse", unary, integers, spirv.OpBitReverse).as(Reverse),
		core("bitCount", "S*(T*)", integers, spirv.OpBitCount).as(FindBit),
		ext("findLSB", "S*(T*)", integers, spirv.GLSLFindILsb).as(FindBit),
		ext("findMSB", "S*(T*)", signed, spirv.GLSLFindSMsb).as(FindBit),
		ext("findMSB", "S*(T*)", unsigned, spirv.GLSLFindUMsb).as(FindBit),

		ext("packUnorm2x16", "uint(float:2)", nil, spirv.GLSLPackUnorm2x16),
		ext("packSnorm2x16", "uint(float:2)", nil, spirv.GLSLPackSnorm2x16),
		ext("packUnorm4x8", "uint(float:4)", nil, spirv.GLSLPackUnorm4x8),
		ext("packSnorm4x8", "uint(float:4)", nil, spirv.GLSLPackSnorm4x8),
		ext("packHalf2x16", "uint(float:2)", nil, spirv.GLSLPackHalf2x16),
		ext("packDouble2x32", "double(uint:2)", nil, spirv.GLSLPackDouble2x32),
		ext("unpackUnorm2x16", "float:2(uint)", nil, spirv.GLSLUnpackUnorm2x16),
		ext("unpackSnorm2x16", "float:2(uint)", nil, spirv.GLSLUnpackSnorm2x16),
		ext("unpackUnorm4x8", "float:4(uint)", nil, spirv.GLSLUnpackUnorm4x8),
		ext("unpackSnorm4x8", "float:4(uint)", nil, spirv.GLSLUnpackSnorm4x8),
		ext("unpackHalf2x16", "float:2(uint)", nil, spirv.GLSLUnpackHalf2x16),
		ext("unpackDouble2x32", "uint:2(double)", nil, spirv.GLSLUnpackDouble2x32),

		cast("pack16", "int16_t(int8_t:2); uint16_t(uint8_t:2)", ""),
		cast("pack32", "int(int8_t:4); uint(uint8_t:4); int(int16_t:2); uint(uint16_t:2)", ""),
		cast("pack64", "int64_t(int16_t:4); uint64_t(uint16_t:4); int64_t(int:2); uint64_t(uint:2)", ""),
		cast("unpack8", "int8_t:2(int16_t); uint8_t:2(uint16_t); int8_t:4(int); uint8_t:4(uint)", ""),
		cast("unpack16", "int16_t:2(int); uint16_t:2(uint); int16_t:4(int64_t); uint16_t:4(uint64_t)", ""),
		cast("unpack32", "int:2(int64_t); uint:2(uint64_t)", ""),

		integerDotProduct("dotEXT", "%[1]s(%[2]s:N, %[3]s:N)", 8, 16, 32, 64),
		integerDotProduct("dotAccSatEXT", "%[1]s(%[2]s:N, %[3]s:N, %[1]s)", 8, 16, 32, 64),
		integerDotProduct("dotPacked4x8EXT", "%[1]s(%[2]s, %[3]s)", 32),
		integerDotProduct("dotPacked4x8AccSatEXT", "%[1]s(%[2]s, %[3]s, %[1]s)", 32),

		{Name: "saturatedConvertEXT", Form: Saturate},
	}
	for _, c := range []struct{ toInt, toUint, fromInt, fromUint, float, extension string }{
		{"floatBitsToInt", "floatBitsToUint", "intBitsToFloat", "uintBitsToFloat", "float", ""},
		{"doubleBitsToInt64", "doubleBitsToUint64", "int64BitsToDouble", "uint64BitsToDouble", "double", ""},
		{"halfBitsToInt16", "halfBitsToUint16", "int16BitsToHalf", "uint16BitsToHalf", "float16_t", ""},
		{"float16BitsToInt16", "float16BitsToUint16", "int16BitsToFloat16", "uint16BitsToFloat16", "float16_t", ""},
		{"bfloat16BitsToIntEXT", "bfloat16BitsToUintEXT", "intBitsToBFloat16EXT", "uintBitsToBFloat16EXT", "bfloat16_t", bfloat16},
	} {
		list = append(list, bitCasts(c.toInt, c.toUint, c.fromInt, c.fromUint, TypeNamed(c.float).Type, c.extension)...)
	}
	for _, name := range []string{"e4m3", "e5m2", "ue8m0", "mxint8"} {
		list = append(list, bitCasts("float"+name+"BitsToIntEXT", "float"+name+"BitsToUintEXT",
			"intBitsToFloat"+name+"EXT", "uintBitsToFloat"+name+"EXT", TypeNamed("float"+name+"_t").Type, float+name)...)
	}
	for _, name := range []string{"e2m1", "e2m3", "e3m2"} {
		list = append(list, core("bitcastExtractf"+name+"EXT", "float"+name+"_t*(uint8_t*, uint)", nil, spirv.OpBitcastExtractEXT).
			needs(float+name, spirv.CapabilityBitcastExtractEXT))
	}
	for _, p := range []struct{ name, whole, parts, extension string }{
		{"Float2x16", "uint", "float16_t:2", ""},
		{"Int2x16", "int", "int16_t:2", ""},
		{"Uint2x16", "uint", "uint16_t:2", ""},
		{"Int4x16", "int64_t", "int16_t:4", ""},
		{"Uint4x16", "uint64_t", "uint16_t:4", ""},
		{"Int2x32", "int64_t", "int:2", ""},
		{"Uint2x32", "uint64_t", "uint:2", ""},
		{"Float2xfe2m1EXT", "uint8_t", "floate2m1_t:2", float + "e2m1"},
		{"Float4xfe2m1EXT", "uint16_t", "floate2m1_t:4", float + "e2m1"},
		{"Float8xfe2m1EXT", "uint", "floate2m1_t:8", float + "e2m1"},
		{"Float16xfe2m1EXT", "uint:2", "floate2m1_t:16", float + "e2m1"},
		{"Float4xfe2m3EXT", "uint8_t:3", "floate2m3_t:4", float + "e2m3"},
		{"Float8xfe2m3EXT", "uint16_t:3", "floate2m3_t:8", float + "e2m3"},
		{"Float16xfe2m3EXT", "uint:3", "floate2m3_t:16", float + "e2m3"},
		{"Float4xfe3m2EXT", "uint8_t:3", "floate3m2_t:4", float + "e3m2"},
		{"Float8xfe3m2EXT", "uint16_t:3", "floate3m2_t:8", float + "e3m2"},
		{"Float16xfe3m2EXT", "uint:3", "floate3m2_t:16", float + "e3m2"},
	} {
		list = append(list,
			cast("pack"+p.name, p.whole+"("+p.parts+")", p.extension), cast("unpack"+p.name, p.parts+"("+p.whole+")", p.extension))
	}
	return list
}

func bitCasts(toInt, toUint, fromInt, fromUint string, t *types.Type, extension string) []Function {
	list := []Function{
		cast(toInt, "S*(T*)", extension), cast(toUint, "U*(T*)", extension),
		cast(fromInt, "T*(S*)", extension), cast(fromUint, "T*(U*)", extension),
	}
	for i := range list {
		list[i].Over = []*types.Type{t}
	}
	return list
}

// integerDotProduct fills a signature with a result and two operands, for each width and each mix of signedness.
func integerDotProduct(name, signature string, widths ...int) Function {
	var signatures []string
	for _, bits := range widths {
		s, u := types.Integer(types.KindInt, bits), types.Integer(types.KindUint, bits)
		sum, unsignedSum := types.Integer(types.KindInt, max(bits, 32)), types.Integer(types.KindUint, max(bits, 32))
		signatures = append(signatures, fmt.Sprintf(signature, unsignedSum, u, u),
			fmt.Sprintf(signature, sum, s, s), fmt.Sprintf(signature, sum, s, u), fmt.Sprintf(signature, sum, u, s))
	}
	return Function{Name: name, Signatures: strings.Join(signatures, ";"), Form: IntegerDot}.needs(integerDot, spirv.CapabilityDotProduct)
}
