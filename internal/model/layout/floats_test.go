package layout_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

func TestFloatVariantsAreRefusedByName(t *testing.T) {
	const nvfp4 = "l.weight U8 4x16; l.weight_scale F8_E4M3 4x2; l.weight_scale_2 F32 scalar"
	mixed := func(layer string) string {
		return `{"quant_method":"modelopt","quant_algo":"MIXED_PRECISION","quantized_layers":{"l":` + layer + `}}`
	}
	for _, c := range []struct{ config, stored, says string }{
		{`{"quant_method":"modelopt","quant_algo":"W4A16_AWQ"}`, "l.weight U8 4x16; l.weight_scale F32 8x1", `ModelOpt's "W4A16_AWQ"`},
		{mixed(`{"quant_algo":"IQ2_S"}`), nvfp4, `ModelOpt's "IQ2_S"`},
		{mixed(`{"quant_algo":"NVFP4","weight_scale_encoding":"csf"}`), nvfp4, `weight_scale_encoding "csf"`},
		{modelOpt, nvfp4 + "; l.svdquant_lora_a BF16 2x32", "SVDQuant"},
		{modelOpt, nvfp4 + "; l.pre_quant_scale BF16 16", "one floating-point value for each input"},
		{modelOpt, "l.weight U8 4x16; l.weight_scale F8_E4M3 4x1; l.weight_scale_2 F32 1", `should be \[4 2\]`},
		{modelOpt, "e F8_E4M3 2x4x4; e_weight_scale F32 2x4", "for its rows or for its columns"},
		{compressed, "l.weight F8_E4M3 4x8; l.weight_scale F32 1; l.pre_quant_scale F32 8", "a scale on its input"},
		{deepSeek, "l.weight I8 4x16; l.scale F32 4x1", "f32 scales of i8 codes"},
		{`{"quant_method":"fbgemm_fp8"}`, "e F8_E4M3 2x4x8; e_scale F32 2x4x1", "for each output of each expert"},
	} {
		t.Run(c.says, func(t *testing.T) { says(t, layout.Refusal(declared(t, c.config, shard(c.stored))), c.says) })
	}
}

func TestComfyUIsOtherFormatsAreRefusedByName(t *testing.T) {
	const fp8 = "l.weight F8_E4M3 4x8; l.weight_scale F32 scalar"
	for _, c := range []struct{ settings, stored, says string }{
		{`{"format":"float8_e4m3fn"}`, fp8, "^<nil>$"},
		{`{"format":"float8_e4m3fn","convrot":true}`, fp8, "rotated"},
		{`{"format":"int8_tensorwise"}`, "l.weight I8 4x8; l.weight_scale F32 scalar", `ComfyUI's format "int8_tensorwise"`},
		{`{"format":"int4"}`, "l.weight U8 16x32; l.weight_scale U8 128x4; l.weight_scale_2 F32 scalar", `ComfyUI's format "int4"`},
	} {
		marked := shard(fmt.Sprintf("l.comfy_quant U8 %d; %s", len(c.settings), c.stored), []byte(c.settings))
		listed := shard(`metadata _quantization_metadata {"layers":{"l":` + c.settings + `}}; ` + c.stored)
		says(t, layout.Refusal(declared(t, "", marked)), c.says)
		says(t, layout.Refusal(declared(t, "", listed)), c.says)
	}
}

func TestMistralsConfigStaysTrueOfDecodedLayers(t *testing.T) {
	content := shard("a.weight F8_E4M3 4x8; a.qscale_weight F32 1; b.weight F8_E4M3 4x8; b.qscale_weight F32 1")
	for declaration, want := range map[string]string{`{"qformat_weight":"fp8_e4m3"}`: `no way to say that "a" is dense`, compressed: `\[a re:`} {
		m := open(t, folder(t, files{"consolidated.safetensors": content, "params.json": `{"quantization":` + declaration + `}`}))
		params, ignored := m.Config.Clone(), []string{}
		err := layout.Exempt(params, m, m.Tensors[:1], m.Tensors[1:])
		check(t, params.Object("quantization").Get("ignore", &ignored))
		says(t, fmt.Sprint(ignored, err), want)
	}
}

func TestFactorsOnTheInput(t *testing.T) {
	const rows, cols = 3, 140_000 // a row is longer than one step of reading
	codes, factors := randomBytes(rows*cols, 8, 126), make([]float32, cols)
	for i := range factors {
		factors[i] = 1 / float32(i+3)
	}
	open := func() *model.Tensor {
		content := shard("l.weight F8_E4M3 3x140000; l.weight_scale F32 scalar; l.pre_quant_scale F32 140000", codes, floats(3), floats(factors...))
		return declared(t, `{"quant_method":"modelopt","quant_algo":"FP8"}`, content).Tensor("l.weight")
	}
	readsAs(t, open(), func(i int) float32 { return float32(e4m3(codes[i])*3) * factors[i%cols] })
	factors[7] = float32(math.NaN())
	says(t, model.Read(make([]float32, 8), open(), 0), `"l.pre_quant_scale" is NaN at index \[7\]`)
}

func TestStacksPackedAlongTheMiddle(t *testing.T) {
	const experts, rows, cols = 2, 96, 1002
	codes, scales, globals := randomBytes(experts*rows*cols/2, 0, 255), randomBytes(experts*rows*cols/16, 8, 126), []float32{0.3, 7}
	content := shard("e U8 2x48x1002; e_weight_scale F8_E4M3 2x6x1002; e_weight_scale_2 F32 2", codes, scales, floats(globals...))
	readsAs(t, declared(t, modelOpt, content).Tensor("e"), func(i int) float32 {
		row, col := i/cols, i%cols
		return fp4[codes[row/2*cols+col]>>(row%2*4)&15] * float32(e4m3(scales[row/16*cols+col])*globals[row/rows])
	})
}

func TestGroupsThatAreAPresetsName(t *testing.T) {
	const channels = "l.weight F8_E4M3 4x8; l.weight_scale F32 4x1"
	config := func(preset string) string {
		return `{"quant_method":"compressed-tensors","format":"float-quantized","config_groups":{"` + preset + `":["Linear"]}}`
	}
	says(t, layout.Audit(declared(t, config("FP8_DYNAMIC"), shard(channels))), `^\[\]$`)
	says(t, layout.Audit(declared(t, config("FP8_BLOCK"), shard(channels))), `"FP8_BLOCK" declares the strategy "block"`)
	says(t, layout.Audit(declared(t, config("FP8"), shard("l.weight F8_E4M3 4x8; l.weight_scale F32 1"))), "has no scale for its input")
}

// Before params.json was read, narrow declared a scheme in a config.json of its own beside Mistral's files.
func TestWhichConfigDescribesMistralsFiles(t *testing.T) {
	const ours = `{"quantization_config":` + compressed + `}`
	content := shard("l.weight F8_E4M3 4x8; l.qscale_weight F32 1")
	for params, want := range map[string]string{`{"dim":8}`: "config.json", `{"quantization":{"qformat_weight":"fp8_e4m3"}}`: "params.json"} {
		says(t, open(t, folder(t, files{"consolidated.safetensors": content, "params.json": params, "config.json": ours})).ConfigName(), want)
	}
	dense := files{"consolidated.safetensors": shard("l.weight F32 4x8"), "params.json": `{"dim":8}`, "config.json": `{"model_type":"mistral"}`}
	says(t, open(t, folder(t, dense)).ConfigName(), "params.json")
}
