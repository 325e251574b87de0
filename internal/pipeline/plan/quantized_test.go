package plan_test

import (
	"fmt"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/reason"
)

// These give the stored parts of layers of 128×128, as the comments of package layout list them.

func fp8Channel(layers string) string {
	return fmt.Sprintf("%s.weight e4m3fn 128x128; %[1]s.weight_scale bf16 128x1;", layers)
}

func fp8Static(layers string) string {
	return fmt.Sprintf("%s.weight e4m3fn 128x128; %[1]s.{weight,input}_scale bf16 1;", layers)
}

func fp8DeepSeek(layers string) string {
	return fmt.Sprintf("%s.weight e4m3fn 128x128; %[1]s.weight_scale_inv f32 1x1;", layers)
}

// fp8Config declares that all linear layers but the head are FP8.
func fp8Config(weights, inputs string) string {
	return fmt.Sprintf(`"quantization_config": {"quant_method": "compressed-tensors", "format": "float-quantized", "ignore": ["lm_head"],
		"config_groups": {"group_0": {"targets": ["Linear"],
			"weights": {"num_bits": 8, "type": "float", %s}, "input_activations": {"num_bits": 8, "type": "float", %s}}}}`, weights, inputs)
}

const (
	projections    = "model.layers.0.{self_attn.q,self_attn.k,self_attn.v,self_attn.o,mlp.gate,mlp.up,mlp.down}_proj"
	deepSeekConfig = `"quantization_config": {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}`
)

var (
	fp8Llama      = directory(ends+fp8Channel(projections), fp8Config(`"strategy": "channel"`, `"strategy": "token", "dynamic": true`))
	staticLlama   = directory(ends+fp8Static(projections), fp8Config(`"strategy": "tensor"`, `"strategy": "tensor", "dynamic": false`))
	deepSeekLlama = directory(ends+fp8DeepSeek(projections), deepSeekConfig)
)

func TestQuantizedInputToAScheme(t *testing.T) {
	// The keys have half a block, which compressed-tensors cannot hold.
	partial := directory(fp8DeepSeek("model.layers.0.{self_attn.q,self_attn.v,self_attn.o,mlp.down}_proj")+
		"model.layers.0.self_attn.k_proj.weight e4m3fn 192x128; model.layers.0.self_attn.k_proj.weight_scale_inv f32 2x1", deepSeekConfig)

	checkFates(t, []fateCase{
		{"all are quantized anew", fp8Llama, "--to nvfp4", fates{"{q,o,up}_proj": "nvfp4:search", "lm_head": copied(reason.Head)}},
		{"those without a rule stay", fp8Llama, "--set *mlp*=nvfp4", fates{"up_proj": "nvfp4:search", "{q,k,v,o}_proj": copied(reason.NotSet)}},
		{"and so do those left out", fp8Llama, "--to nvfp4 --only *mlp* --skip *down_proj*",
			fates{"up_proj": "nvfp4:search", "q_proj": copied(reason.NotSelected), "down_proj": copied(reason.Skipped)}},
		{"deepseek's get other names", deepSeekLlama, "--set *mlp*=nvfp4", fates{"up_proj": "nvfp4:search", "{q,k,v,o}_proj": renamed(reason.NotSet)}},
		{"a file needs no other names", file(fp8DeepSeek("{a,b}")), "--set a=nvfp4", fates{"a": "nvfp4:search", "b": copied(reason.NotSet)}},
		{"a scheme that the layout lacks is decoded", fp8Llama, "--set *mlp*=fp8-block --layout deepseek",
			fates{"up_proj": "fp8-block", "{q,o}_proj": decoded("bf16", reason.NotSet)}},
		{"the dense layout has none", fp8Llama, "--to nvfp4 --layout dense --skip *o_proj*", fates{"o_proj": decoded("bf16", reason.Skipped)}},
		{"to the type that the rest goes to", fp8Llama, "--to f16 --set *mlp*=nvfp4 --layout dense --skip *o_proj*",
			fates{"o_proj": decoded("f16", reason.Skipped), "q_proj": "f16"}},
		{"a group is decoded whole", partial, "--set *mlp*=nvfp4", fates{"{q,k,v}_proj": decoded("bf16", reason.NotSet), "o_proj": renamed(reason.NotSet)}},
	})
}

func TestQuantizedInputToAFormat(t *testing.T) {
	checkFates(t, []fateCase{
		{"a format only decodes", fp8Llama, "--to f16", fates{"{q,o,up}_proj": "f16", "{lm_head,embed_tokens,norm}": copied(reason.NotScaled)}},
		{"in a file too", file(ends + fp8Channel("w")), "--to f16", fates{"w": "f16", "norm": copied(reason.NotScaled)}},
		{"unless --only names the others", fp8Llama, "--to f16 --only *", fates{"{q_proj,lm_head,norm}": "f16"}},
		{"or a rule does", fp8Llama, "--to f16 --set *norm=f32", fates{"norm": "f32", "lm_head": copied(reason.NotScaled)}},
		{"or nothing is decoded", file(ends + fp8Channel("w")), "--to f16 --skip w.weight", fates{"w": copied(reason.Skipped), "{lm_head,norm}": "f16"}},
		{"what is left out keeps its scales", deepSeekLlama, "--to bf16 --skip *down_proj*", fates{"down_proj": copied(reason.Skipped), "up_proj": "bf16"}},
	})
}

func TestActivationScales(t *testing.T) {
	stays := copied(reason.ActivationScale)
	withCache := staticLlama
	withCache.tensors += "model.layers.0.self_attn.k_scale bf16 1"

	checkFates(t, []fateCase{
		{"go when their layer is decoded", staticLlama, "--to bf16", fates{"input_scale": dropped}},
		{"or quantized anew", staticLlama, "--to nvfp4", fates{"input_scale": dropped}},
		{"stay when it is copied", staticLlama, "--to bf16 --skip *o_proj.weight", fates{"o_proj.input_scale": stays, "q_proj.input_scale": dropped}},
		{"even beside a new scheme", staticLlama, "--set *mlp*=nvfp4", fates{"q_proj.input_scale": stays, "up_proj.input_scale": dropped}},
		{"but not if it is renamed, and declared anew", directory(fp8DeepSeek("{a,b}")+"b.input_scale f32 1", deepSeekConfig), "--set a=nvfp4",
			fates{"b": renamed(reason.NotSet), "b.input_scale": dropped}},
		{"that of the cache goes with the config", withCache, "--to bf16", fates{"k_scale": dropped}},
		{"and stays with it", withCache, "--to bf16 --skip *o_proj.weight", fates{"k_scale": stays}},
	})
}

func TestInputThatCannotBeDecoded(t *testing.T) {
	const awq = "a.qweight i32 32x1; a.qzeros i32 1x1; a.scales f16 1x8; b.weight bf16 4x32"
	checkRefusals(t, []refusalCase{
		{file(awq), "--to f16", "", "--skip"},
		{file(awq), "--to f16 --skip b.weight", "", "--skip"},
		// No pattern helps, since the new config could not describe what is copied.
		{directory(awq, `"quantization_config": {"quant_method": "awq", "version": "gemv"}`), "--to nvfp4 --skip a.*", "", "decode"},
	})
	checkFates(t, []fateCase{
		{"it can be copied", file(awq), "--to f16 --skip a.*", fates{"a.{qweight,qzeros,scales}": copied(reason.Skipped), "b": "f16"}},
	})
}

func TestAFileCannotKeepWhatOnlyTheConfigExplains(t *testing.T) {
	// Without the config, two scales for 96 rows do not say that a block has 64.
	in := directory("{a,b}.weight e4m3fn 96x64; {a,b}.weight_scale_inv f32 2x1",
		`"quantization_config": {"quant_method": "fp8", "weight_block_size": [64, 64]}`)
	checkRefusals(t, []refusalCase{{in, "--to bf16 --skip a.weight --out o.safetensors", "", `"a.weight" cannot be decoded without the model's config`}})
	checkFates(t, []fateCase{{"a directory can", in, "--to bf16 --skip a.weight", fates{"a": copied(reason.Skipped), "b": "bf16"}}})
}
