package layout_test

import (
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

const (
	compressed = `{"quant_method":"compressed-tensors"}`
	deepSeek   = `{"quant_method":"fp8","weight_block_size":[128,128]}`
	modelOpt   = `{"quant_method":"modelopt","quant_algo":"NVFP4"}`
)

func TestSchemesAreRecognized(t *testing.T) {
	for _, c := range []struct{ config, stored, want string }{
		{"", "w F8_E4M3 4x8", "w e4m3fn [4 8]"},
		{"", "w BF16 4x8; w_scale F32 1", "w bf16 [4 8]; w_scale f32 [1]"},
		{"", "clip.projection F8_E4M3 4x8; clip.logit_scale F32 1", "clip.projection e4m3fn [4 8]; clip.logit_scale f32 [1]"},
		{"", "ids U8 4; ids_packed U8 4", "ids u8 [4]; ids_packed u8 [4]"},
		{"", "w F8_E4M3 4x8; w_scale F32 1", "w fp8-tensor [4 8] compressed-tensors"},
		{"", "w_scale BF16 4x1; w F8_E5M2 4x8", "w fp8-channel [4 8] compressed-tensors"},
		{"", "w F8_E4M3 4x8; w_scale F32 4", "w fp8-channel [4 8] compressed-tensors"},
		{"", "w F8_E4M3 256x128; w_scale BF16 2x1", "w fp8-block [256 128] compressed-tensors"},
		{"", "w F8_E4M3 2x130x8; w_scale_inv F32 2x2x1", "w fp8-block [2 130 8] deepseek"},
		{"", "w F8_E4M3 130x8; w_scale_inv F8_E8M0 2x1", "w fp8-block [130 8] deepseek"},
		{`{"quant_method":"fp8","weight_block_size":[2,4]}`, "w F8_E4M3 4x8; w_scale_inv F32 2x2", "w fp8-block [4 8] deepseek"},
		{"", "w F8_E5M2 4x64; w_scale U8 4x2", "w mxfp8-e5m2 [4 64] compressed-tensors"},
		{"", "w F4 4x32; w_scale F8_E8M0 4x1", "w mxfp4 [4 32] compressed-tensors"},
		{"", "w F6_E2M3 4x32; w_scale U8 4x1", "w mxfp6-e2m3 [4 32] compressed-tensors"},
		{"", "w_packed U8 0x16; w_scale U8 0x1", "w mxfp4 [0 32] compressed-tensors"},
		{"", "w_packed U8 4x16; w_scale F8_E4M3 4x2; w_global_scale F32 1", "w nvfp4 [4 32] compressed-tensors"},
		{compressed, "l.weight F8_E4M3 4x8; l.weight_scale F32 1; l.weight_zero_point F8_E4M3 1", "l.weight fp8-tensor [4 8] compressed-tensors"},
		{"", "scaled_fp8 F8_E4M3 2; l.weight F8_E4M3 4x8; l.scale_weight F32 scalar", "l.weight fp8-tensor [4 8] comfy"},
		{"", "l.weight F8_E4M3 128x128; l.weight_scale U8 128x4; l.comfy_quant U8 9", "l.weight mxfp8 [128 128] comfy"},
	} {
		m := declared(t, c.config, shard(c.stored))
		if got := listing(m); got != c.want || layout.Refusal(m) != nil {
			t.Errorf("%s is seen as %s, want %s; refusal: %v", c.stored, got, c.want, layout.Refusal(m))
		}
	}
}

func TestOtherLayoutsAreRefusedByName(t *testing.T) {
	const (
		integers = "l.qweight I32 8x4; l.qzeros I32 1x4; l.scales F16 1x32"
		nvfp4    = "l.weight U8 4x16; l.weight_scale F8_E4M3 4x2; l.weight_scale_2 F32 scalar"
		fp8      = "l.weight F8_E4M3 4x8; l.weight_scale F32 4x1"
	)
	for _, c := range []struct {
		config, stored string
		kind           model.Kind
		says           string
	}{
		{"", integers, model.UnknownLayout, "AWQ or GPTQ"},
		{"", fp8 + "; l.weight_g_idx I32 8", model.UnknownLayout, "reordered columns"},
		{`{"quant_method":"awq","version":"GEMV"}`, integers, model.UnknownLayout, `AWQ in the version "gemv"`},
		{`{"quant_method":"gptq","format":"marlin"}`, integers, model.UnknownLayout, `GPTQ in the format "marlin"`},
		{`{"quant_method":"hqq"}`, "l.W_q U8 4x8", model.UnknownLayout, `quant_method "hqq"`},
		{"", "l.weight U8 16x1; l.weight.absmax F32 1", model.UnknownLayout, "bitsandbytes"},
		{"", "l.weight BF16 8x1; l.weight.absmax F32 1", model.UnknownLayout, "bitsandbytes"},
		{"", "l.weight U32 4x8; l.scales F16 4x1; l.biases F16 4x1", model.UnknownLayout, "MLX"},
		{"", "l.weight_packed I32 4x8; l.weight_scale F16 4x1", model.UnknownLayout, "packed integers.*declares it"},
		{"", "l.weight I8 4x8; l.weight_scale F16 4x1", model.UnknownLayout, "8-bit integers"},
		{`{"quant_method":"compressed-tensors","transform_config":{"config_groups":{}}}`, fp8, model.UnknownLayout, "rotated"},
		{"", fp8 + "; l.weight_zero_point F32 4x1", model.UnknownLayout, "zero point"},
		{"", fp8 + "; l.weight_scale_2 F32 1", model.UnknownLayout, "further scale"},
		{"", "l.weight F8_E4M3 4x8; l.scale F32 1", model.UnknownLayout, `unknown convention \("l.scale"\)`},
		{"", "l.weight._data F8_E4M3 4x8; l.weight._scale BF16 4x1", model.UnknownLayout, `"l.weight._scale"`},
		{"", "l._weight_qdata F8_E4M3 4x8; l._weight_scale F32 4x1", model.UnknownLayout, `"l._weight_scale"`},
		{"", "w F8_E4M3 4x8; w.weight_scale F32 1", model.UnknownLayout, `"w.weight_scale"`},
		{"", nvfp4, model.UnknownLayout, "ModelOpt.*swizzled.*ComfyUI"},
		{"", nvfp4 + "; l.comfy_quant U8 9", model.BadScale, `\[128 4\] for ComfyUI's nvfp4`},
		{"", nvfp4 + `; metadata _quantization_metadata {"layers":{"l":{}}}`, model.BadScale, "for ComfyUI's nvfp4"},
		{"", "l.weight U8 16x16; l.weight_scale U8 128x4; l.comfy_quant U8 9", model.MissingScale, "weight_scale_2"},
		{"", "scaled_fp8 F8_E4M3 0; l.weight F8_E4M3 4x8; l.scale_weight F32 1; m.weight F8_E4M3 4x8", model.MissingScale, `"m.weight_scale"`},
		{modelOpt, "l.weight U8 4x16; l.weight_scale F8_E4M3 128x4; l.weight_scale_2 F32 1", model.UnknownLayout, "swizzled"},
		{"", "w_packed U8 4x16; w_scale U8 512", model.UnknownLayout, "swizzled"},

		{deepSeek, "l.weight F8_E4M3 4x8", model.MissingScale, `"l.weight_scale_inv"$`},
		{"", fp8 + "; m.weight F8_E4M3 4x8", model.MissingScale, `"m.weight_scale".*give the model's directory`},
		{"", "l.weight_packed U8 4x16; l.weight_scale F8_E4M3 4x2", model.MissingScale, "weight_global_scale"},
		{"", "e.down_proj_blocks U8 2x4x1x16", model.MissingScale, "down_proj_scales"},
		{deepSeek, "l.weight F8_E4M3 130x8; l.weight_scale_inv F32 1x1", model.BadScale, `should be \[2 1\]`},
		{"", "w F8_E4M3 4x4; w_scale F32 4", model.BadScale, "one for each row"},
		{"", "w F8_E4M3 4x8; w_scale I32 1", model.BadScale, "floating-point"},
		{"", "w_packed U8 4x12; w_scale U8 4x1", model.BadScale, "multiple of 32"},
	} {
		t.Run(c.says, func(t *testing.T) {
			m := declared(t, c.config, shard(c.stored))
			refusals := m.Refusals()
			if len(refusals) != 1 || refusals[0].Kind != c.kind {
				t.Fatalf("refusals %v, want one of kind %s", refusals, c.kind)
			}
			says(t, layout.Refusal(m), c.says)
			says(t, model.Read(make([]float32, 1), m.Tensor(refusals[0].Tensor), 0), c.says)
		})
	}
}
