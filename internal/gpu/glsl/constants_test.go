package glsl_test

import (
	"fmt"
	"testing"

	"github.com/narrowfloat/narrow/internal/gpu/glsl"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/check"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

const everyType = `#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
#extension GL_EXT_float_e2m1 : require
#extension GL_EXT_float_e2m3 : require
#extension GL_EXT_float_e3m2 : require
#extension GL_EXT_float_ue8m0 : require
#extension GL_EXT_float_mxint8 : require
#extension GL_EXT_long_vector : require
#define INF (1.0 / 0.0)
#define NAN (0.0 / 0.0)
`

// The bits toward zero are glslang 16.6's, but where it folds wrongly. The nearest are worked out from each format's definition.
func TestConstantBits(t *testing.T) {
	for _, c := range []struct {
		typ, value    string
		zero, nearest uint32
	}{
		{"float16_t", "0.3hf", 0x34cc, 0x34cd},
		{"float16_t", "65535.0", 0x7bff, 0x7c00},
		{"float16_t", "-65536.0", 0xfc00, 0xfc00},
		{"float16_t", "NAN", 0x7e00, 0x7e00},
		{"float16_t", "2051", 0x6801, 0x6802},
		{"float16_t", "1.00048828125000001hf", 0x3c00, 0x3c01}, // a tie once it is a float or a double
		{"bfloat16_t", "0.1", 0x3dcc, 0x3dcd},
		{"bfloat16_t", "3.4e38", 0x7f7f, 0x7f80},
		{"bfloat16_t", "1e39lf", 0x7f80, 0x7f80},
		{"floate5m2_t", "65535.0", 0x7b, 0x7c},
		{"floate5m2_t", "65536.0", 0x7c, 0x7c},
		{"floate4m3_t", "1.2", 0x39, 0x3a},
		{"floate4m3_t", "479.0", 0x7e, 0x7f},
		{"floate4m3_t", "480.0", 0x7f, 0x7f},
		{"floate4m3_t", "-INF", 0xff, 0xff},
		{"floate4m3_t", "NAN", 0x7f, 0x7f},
		{"floate4m3_t", "1e-44", 0, 0},
		{"floate2m1_t", "5.9fe2m1", 0x6, 0x7},
		{"floate2m1_t", "-INF", 0xf, 0xf},
		{"floate2m1_t", "NAN", 0x7, 0x7},
		{"floate2m3_t", "100", 0x1f, 0x1f},
		{"floate2m3_t", "NAN", 0x1c, 0x1c},
		{"floate3m2_t", "-100", 0x3f, 0x3f},
		{"floate3m2_t", "NAN", 0x1e, 0x1e},
		{"floatue8m0_t", "1.9fue8m0", 127, 128},
		{"floatue8m0_t", "5.88e-39", 0, 0},
		{"floatue8m0_t", "1e-44", 0, 0},
		{"floatue8m0_t", "8.51e37", 253, 253},
		{"floatue8m0_t", "INF", 255, 255},
		{"floatue8m0_t", "NAN", 255, 255},
		{"floatue8m0_t", "-100", 0, 0},
		{"floatue8m0_t", "-0.0", 0, 0},
		{"floatmxint8_t", "2.5 / 64", 3, 2},
		{"floatmxint8_t", "-2.5 / 64", 0xfd, 0xfe},
		{"floatmxint8_t", "5", 0x7f, 0x7f},
		{"floatmxint8_t", "-2", 0x81, 0x81},
		{"floatmxint8_t", "-INF", 0x81, 0x81},
		{"floatmxint8_t", "NAN", 0, 0},

		// Each step is in its declared type.
		{"float", "floate2m1_t(100.0)", 0x40c00000, 0x40c00000},
		{"float", "floatue8m0_t(-100)", 0x00400000, 0x00400000},
		{"float", "(1e20 * 1e20) / 1e20", 0x7f800000, 0x7f800000},
		{"float", "16777216.0 + 1.0 + 1.0", 0x4b800000, 0x4b800000},
		{"float", "round(2.5)", 0x40000000, 0x40000000},
		{"float16_t", "2048.0hf + 3.0hf", 0x6802, 0x6802},
		{"uint", "uint8_t(200) + uint8_t(100)", 44, 44},
		{"int8_t", "-1", 0xffffffff, 0xffffffff},
		{"uint", "bfloat16BitsToUintEXT(bfloat16_t(1.0))", 0x3f80, 0x3f80},
		{"float", "uintBitsToFloate4m3EXT(uint8_t(0x38))", 0x3f800000, 0x3f800000},
		{"uint", "packFloat2xfe2m1EXT(fe2m1vec2(1, -6))", 0xf2, 0xf2},
		{"floate2m3_t", "unpackFloat4xfe2m3EXT(u8vec3(0xc0, 0x02, 0))[1]", 0x0b, 0x0b},
	} {
		for nearest, want := range map[bool]uint32{false: c.zero, true: c.nearest} {
			source := fmt.Sprintf("%slayout(constant_id = 0) const %s x = %[2]s(%s); void main() {}", everyType, c.typ, c.value)
			module, found := compile(source, glsl.Options{Check: check.Options{NearestEven: nearest}})
			if module == nil {
				t.Fatalf("%s(%s): %v", c.typ, c.value, found)
			}
			var got []uint32
			parsed, err := spirv.Parse(module)
			if err != nil {
				t.Fatal(err)
			}
			for _, in := range parsed.Instructions {
				if in.Op == spirv.OpSpecConstant {
					got = in.Args
				}
			}
			if len(got) != 1 || got[0] != want {
				t.Errorf("%s(%s), nearest %v: got %#x, want %#x", c.typ, c.value, nearest, got, want)
			}
		}
	}
}
