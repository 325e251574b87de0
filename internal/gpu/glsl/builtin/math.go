package builtin

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// The sets that T ranges over.
var (
	singles  = []*types.Type{types.Half, types.Float}
	floats   = []*types.Type{types.Half, types.Float, types.Double}
	signed   = []*types.Type{types.Int8, types.Int16, types.Int, types.Int64}
	unsigned = []*types.Type{types.Uint8, types.Uint16, types.Uint, types.Uint64}
	integers = slices.Concat(signed, unsigned)
	numbers  = slices.Concat(integers, floats)
	bitwise  = slices.Concat(integers, []*types.Type{types.Bool})
	ordinary = slices.Concat(numbers, []*types.Type{types.Bool})
)

type code interface{ spirv.Op | spirv.GLSL }

func always[C code](c C) Code { return ByKind(c, c, c, c) }

// ByKind returns the Code with the given instruction for each kind, or 0 for a kind that has none.
func ByKind[C code](float, signed, unsigned, boolean C) Code {
	return Code{uint32(float), uint32(signed), uint32(unsigned), uint32(boolean)}
}

func ext(name, signatures string, over []*types.Type, c spirv.GLSL) Function {
	return Function{Name: name, Signatures: signatures, Over: over, Form: Extended, Code: always(c)}
}

func core(name, signatures string, over []*types.Type, op spirv.Op) Function {
	return Function{Name: name, Signatures: signatures, Over: over, Code: always(op)}
}

func relation(name string, over []*types.Type, float, signed, unsigned, boolean spirv.Op) Function {
	return Function{Name: name, Signatures: "bool+(T+, T+)", Over: over, Code: ByKind(float, signed, unsigned, boolean)}
}

func (f Function) spread() Function      { f.Spread = true; return f }
func (f Function) as(form Form) Function { f.Form = form; return f }
func (f Function) coded(c Code) Function { f.Code = c; return f }

func (f Function) needs(extension string, capability spirv.Capability) Function {
	f.Extension, f.Capability = extension, capability
	return f
}

const (
	unary    = "T*(T*)"
	binary   = "T*(T*, T*)"
	ternary  = "T*(T*, T*, T*)"
	orScalar = binary + "; T+(T+, T)"
)

func mathFunctions() []Function {
	return []Function{
		ext("radians", unary, singles, spirv.GLSLRadians),
		ext("degrees", unary, singles, spirv.GLSLDegrees),
		ext("sin", unary, singles, spirv.GLSLSin),
		ext("cos", unary, singles, spirv.GLSLCos),
		ext("tan", unary, singles, spirv.GLSLTan),
		ext("asin", unary, singles, spirv.GLSLAsin),
		ext("acos", unary, singles, spirv.GLSLAcos),
		ext("atan", unary, singles, spirv.GLSLAtan),
		ext("atan", binary, singles, spirv.GLSLAtan2),
		ext("sinh", unary, singles, spirv.GLSLSinh),
		ext("cosh", unary, singles, spirv.GLSLCosh),
		ext("tanh", unary, singles, spirv.GLSLTanh),
		ext("asinh", unary, singles, spirv.GLSLAsinh),
		ext("acosh", unary, singles, spirv.GLSLAcosh),
		ext("atanh", unary, singles, spirv.GLSLAtanh),

		ext("pow", binary, singles, spirv.GLSLPow),
		ext("exp", unary, singles, spirv.GLSLExp),
		ext("log", unary, singles, spirv.GLSLLog),
		ext("exp2", unary, singles, spirv.GLSLExp2),
		ext("log2", unary, singles, spirv.GLSLLog2),
		ext("sqrt", unary, floats, spirv.GLSLSqrt),
		ext("inversesqrt", unary, floats, spirv.GLSLInverseSqrt),

		ext("abs", unary, floats, spirv.GLSLFAbs),
		ext("abs", unary, signed, spirv.GLSLSAbs),
		ext("sign", unary, floats, spirv.GLSLFSign),
		ext("sign", unary, signed, spirv.GLSLSSign),
		ext("floor", unary, floats, spirv.GLSLFloor),
		ext("trunc", unary, floats, spirv.GLSLTrunc),
		ext("round", unary, floats, spirv.GLSLRound),
		ext("roundEven", unary, floats, spirv.GLSLRoundEven),
		ext("ceil", unary, floats, spirv.GLSLCeil),
		ext("fract", unary, floats, spirv.GLSLFract),
		core("mod", orScalar, floats, spirv.OpFMod).spread(),
		ext("min", orScalar, numbers, 0).coded(ByKind(spirv.GLSLFMin, spirv.GLSLSMin, spirv.GLSLUMin, 0)).spread(),
		ext("max", orScalar, numbers, 0).coded(ByKind(spirv.GLSLFMax, spirv.GLSLSMax, spirv.GLSLUMax, 0)).spread(),
		ext("clamp", ternary+"; T+(T+, T, T)", numbers, 0).coded(ByKind(spirv.GLSLFClamp, spirv.GLSLSClamp, spirv.GLSLUClamp, 0)).spread(),
		ext("mix", ternary+"; T+(T+, T+, T)", floats, spirv.GLSLFMix).spread(),
		core("mix", "T*(T*, T*, bool*)", ordinary, spirv.OpSelect).as(Select),
		ext("step", binary+"; T+(T, T+)", floats, spirv.GLSLStep).spread(),
		ext("smoothstep", ternary+"; T+(T, T, T+)", floats, spirv.GLSLSmoothStep).spread(),
		core("isnan", "bool*(T*)", floats, spirv.OpIsNan),
		core("isinf", "bool*(T*)", floats, spirv.OpIsInf),
		ext("fma", ternary, floats, spirv.GLSLFma),
		ext("modf", "T*(T*, out T*)", floats, spirv.GLSLModfStruct).as(Pair),
		ext("frexp", "T*(T*, out int*); T*(T*, out int16_t*)", floats, spirv.GLSLFrexpStruct).as(Pair),
		ext("ldexp", "T*(T*, int*)", floats, spirv.GLSLLdexp),

		ext("length", "T(T*)", floats, spirv.GLSLLength),
		ext("distance", "T(T*, T*)", floats, spirv.GLSLDistance),
		core("dot", "T(T*, T*)", floats, spirv.OpDot).as(Dot),
		core("dot", "bfloat16_t(bfloat16_t+, bfloat16_t+)", nil, spirv.OpDot).needs(bfloat16, spirv.CapabilityBFloat16DotProductKHR),
		ext("cross", "T:3(T:3, T:3)", floats, spirv.GLSLCross),
		ext("normalize", unary, floats, spirv.GLSLNormalize),
		ext("faceforward", ternary, floats, spirv.GLSLFaceForward),
		ext("reflect", binary, floats, spirv.GLSLReflect),
		ext("refract", "T*(T*, T*, T)", floats, spirv.GLSLRefract),

		core("matrixCompMult", "T:CR(T:CR, T:CR)", floats, spirv.OpFMul).as(ByColumn),
		core("outerProduct", "T:CR(T:R, T:C)", floats, spirv.OpOuterProduct),
		core("transpose", "T:RC(T:CR)", floats, spirv.OpTranspose),
		ext("determinant", "T(T:NN)", floats, spirv.GLSLDeterminant),
		ext("inverse", "T:NN(T:NN)", floats, spirv.GLSLMatrixInverse),

		relation("lessThan", numbers, spirv.OpFOrdLessThan, spirv.OpSLessThan, spirv.OpULessThan, 0),
		relation("lessThanEqual", numbers, spirv.OpFOrdLessThanEqual, spirv.OpSLessThanEqual, spirv.OpULessThanEqual, 0),
		relation("greaterThan", numbers, spirv.OpFOrdGreaterThan, spirv.OpSGreaterThan, spirv.OpUGreaterThan, 0),
		relation("greaterThanEqual", numbers, spirv.OpFOrdGreaterThanEqual, spirv.OpSGreaterThanEqual, spirv.OpUGreaterThanEqual, 0),
		relation("equal", ordinary, spirv.OpFOrdEqual, spirv.OpIEqual, spirv.OpIEqual, spirv.OpLogicalEqual),
		relation("notEqual", ordinary, spirv.OpFUnordNotEqual, spirv.OpINotEqual, spirv.OpINotEqual, spirv.OpLogicalNotEqual),
		core("any", "bool(bool+)", nil, spirv.OpAny),
		core("all", "bool(bool+)", nil, spirv.OpAll),
		core("not", "bool+(bool+)", nil, spirv.OpLogicalNot),

		core("assumeEXT", "void(bool)", nil, spirv.OpAssumeTrueKHR).needs(expectAssume, spirv.CapabilityExpectAssumeKHR),
		core("expectEXT", binary, bitwise, spirv.OpExpectKHR).needs(expectAssume, spirv.CapabilityExpectAssumeKHR),
		core("nonuniformEXT", unary, ordinary, spirv.OpCopyObject).as(MarkNonUniform).needs(NonUniform, spirv.CapabilityShaderNonUniform),
	}
}
