package visualizer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
)

// nativeTypes returns those of C++ and Rust libraries. One with no field has members that differ between builds, or several.
func nativeTypes() []Type {
	return slices.Concat(
		declare(
			"onnxruntime::MLFloat16=f16:val",
			"onnxruntime::BFloat16=bf16:val",
			"onnxruntime::Float8E4M3FN=e4m3fn:val",
			"onnxruntime::Float8E4M3FNUZ=e4m3fnuz:val",
			"onnxruntime::Float8E5M2=e5m2:val",
			"onnxruntime::Float8E5M2FNUZ=e5m2fnuz:val",
			"onnxruntime::Float8E8M0=e8m0:val",
			"onnxruntime::Float6E2M3=e2m3:val",
			"onnxruntime::Float6E3M2=e3m2:val",
			"onnxruntime::Float4E2M1x2=e2m1x2:val_",

			"Ort::Float16_t=f16:val",
			"Ort::BFloat16_t=bf16:val",
			"Ort::Float8E4M3FN_t=e4m3fn:value",
			"Ort::Float8E4M3FNUZ_t=e4m3fnuz:value",
			"Ort::Float8E5M2_t=e5m2:value",
			"Ort::Float8E5M2FNUZ_t=e5m2fnuz:value",

			"c10::Half=f16:x",
			"c10::BFloat16=bf16:x",
			"c10::Float8_e4m3fn=e4m3fn:x",
			"c10::Float8_e4m3fnuz=e4m3fnuz:x",
			"c10::Float8_e5m2=e5m2:x",
			"c10::Float8_e5m2fnuz=e5m2fnuz:x",
			"c10::Float8_e8m0fnu=e8m0:x",
			"c10::Float4_e2m1fn_x2=e2m1x2:val_",

			"Eigen::half=f16:x",
			"Eigen::bfloat16=bf16",

			"cutlass::half_t=f16:storage",
			"cutlass::bfloat16_t=bf16:storage",
			"cutlass::tfloat32_t=tf32:storage",
			"cutlass::float_e4m3_t=e4m3fn:storage",
			"cutlass::float_e5m2_t=e5m2:storage",
			"cutlass::float_ue4m3_t=ue4m3:storage",
			"cutlass::float_ue8m0_t=e8m0:storage",
			"cutlass::float_e2m3_t=e2m3:storage",
			"cutlass::float_e3m2_t=e3m2:storage",
			"cutlass::float_e2m1_t=e2m1:storage",

			"ggml_bf16_t=bf16:bits",

			"half::binary16::f16=f16:__0",
			"half::bfloat::bf16=bf16:__0",

			// CUDA and HIP share these four.
			"__half=f16:__x",
			"__half_raw=f16:x",
			"__half2=f16x2",
			"__half2_raw=f16x2",

			"__nv_bfloat16=bf16:__x",
			"__nv_bfloat16_raw=bf16:x",
			"__nv_bfloat162=bf16x2",
			"__nv_bfloat162_raw=bf16x2",

			"hip_bfloat16=bf16:data",
			"__hip_bfloat16=bf16:__x",
			"__hip_bfloat16_raw=bf16:x",
			"__hip_bfloat162=bf16x2",
			"__hip_bfloat162_raw=bf16x2",
		),
		inOnesTwosAndFours(
			"__nv_fp8#_e4m3=e4m3fn#:__x",
			"__nv_fp8#_e5m2=e5m2#:__x",
			"__nv_fp8#_e8m0=e8m0#:__x",
			"__nv_fp6#_e2m3=e2m3#:__x",
			"__nv_fp6#_e3m2=e3m2#:__x",
			"__nv_fp4#_e2m1=e2m1#:__x",

			"__hip_fp8#_e4m3=e4m3fn#:__x",
			"__hip_fp8#_e5m2=e5m2#:__x",
			"__hip_fp8#_e4m3_fnuz=e4m3fnuz#:__x",
			"__hip_fp8#_e5m2_fnuz=e5m2fnuz#:__x",
			"__hip_fp6#_e2m3=e2m3#:__x",
			"__hip_fp6#_e3m2=e3m2#:__x",
			"__hip_fp4#_e2m1=e2m1#:__x",
		),
	)
}

// typedefs returns those that are only other names for integers, which Visual Studio cannot tell apart.
func typedefs() []Type { return declare("ggml_fp16_t=f16", "ggml_half=f16", "ggml_half2=f16x2") }

// rawTypes returns the ways to read a plain integer, named as f16 and f16x2 are.
func rawTypes() (types []Type) {
	for _, f := range narrow.Formats() {
		for _, count := range []string{"", "x2", "x4", "x8", "x16"} {
			name := f.String() + count
			if t, err := ParseType(name + "=" + name); err == nil { // not every count fills a word
				types = append(types, t)
			}
		}
	}
	return types
}

func goTypes() []Type {
	return []Type{
		goType[narrow.F16](), goType[narrow.BF16](),
		goType[narrow.E4M3FN](), goType[narrow.E4M3FNUZ](), goType[narrow.E5M2](), goType[narrow.E5M2FNUZ](),
		goType[narrow.E8M0](), goType[narrow.E2M3](), goType[narrow.E3M2](), goType[narrow.E2M1](),
	}
}

func declare(texts ...string) []Type {
	types := make([]Type, len(texts))
	for i, text := range texts {
		var err error
		if types[i], err = ParseType(text); err != nil {
			panic(err)
		}
	}
	return types
}

// inOnesTwosAndFours declares each type three times, with nothing, x2 and x4 in the place of #.
func inOnesTwosAndFours(patterns ...string) (types []Type) {
	for _, pattern := range patterns {
		for _, count := range []string{"", "x2", "x4"} {
			types = append(types, declare(strings.ReplaceAll(pattern, "#", count))...)
		}
	}
	return types
}

func goType[T narrow.Float]() Type {
	return Type{Name: goName[T](), Format: narrow.FormatOf[T](), Count: 1, Field: "Bits"}
}

func goName[T any]() string {
	t := reflect.TypeFor[T]()
	return t.PkgPath() + "." + t.Name()
}
