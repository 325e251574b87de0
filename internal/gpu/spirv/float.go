package spirv

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// ieee stands for the absent encoding operand. Zero would not do: that is bfloat16.
const ieee = ^FPEncoding(0)

type floatType struct {
	width    uint32
	encoding FPEncoding
	format   *soft.Format
}

var floatTypes = []floatType{
	{16, ieee, &soft.F16},
	{32, ieee, &soft.F32},
	{64, ieee, &soft.F64},
	{16, FPEncodingBFloat16KHR, &soft.BF16},
	{8, FPEncodingFloat8E4M3EXT, &soft.E4M3FN},
	{8, FPEncodingFloat8E5M2EXT, &soft.E5M2},
	{6, FPEncodingFloat6E2M3EXT, &soft.E2M3},
	{6, FPEncodingFloat6E3M2EXT, &soft.E3M2},
	{4, FPEncodingFloat4E2M1EXT, &soft.E2M1},
	{8, FPEncodingFloat8UnsignedE8M0EXT, &soft.E8M0},
	{8, FPEncodingMXInt8EXT, &soft.MXInt8},
}

// FloatFormat returns the format that an OpTypeFloat declares, if its width and encoding make one.
func FloatFormat(typ *Instruction) (soft.Format, bool) {
	encoding := ieee
	if len(typ.Args) > 1 {
		encoding = FPEncoding(typ.Args[1])
	}
	for _, t := range floatTypes {
		if t.width == typ.Args[0] && t.encoding == encoding {
			return *t.format, true
		}
	}
	return soft.Format{}, false
}

// FloatArgs returns the arguments of the OpTypeFloat for f, or nil if SPIR-V has no such type.
func FloatArgs(f soft.Format) []uint32 {
	for _, t := range floatTypes {
		switch {
		case *t.format != f:
		case t.encoding == ieee:
			return []uint32{t.width}
		default:
			return []uint32{t.width, uint32(t.encoding)}
		}
	}
	return nil
}
