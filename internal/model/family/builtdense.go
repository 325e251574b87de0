package family

import (
	"slices"
	"strings"
)

// builtDense lists how the names end of the linear layers that vLLM 0.36 or SGLang 1.0 make without a quant_config.
// A scale beside one has no parameter to go to. All are small, so keeping them costs other runtimes little.
var builtDense = []string{
	// Multi-token prediction.
	"eh_proj", "shared_head.head", "mtp.fc", "mtp.fc_embedding", "mtp.fc_hidden", "mtp_linear_proj",
	// The indexers and compressors of sparse attention.
	"indexer.weights_proj", "indexer.wk", "wk_index", "wv_index", "sparse_indexer_w", "compressor.wkv", "compressor.wgate",
	// What mixes several residual streams.
	"self_attention_res_proj", "attn_res_proj", "mlp_res_proj", "output_attn_res_proj", "hc_fn", "hc_head_fn",
	"input_mix_weight_down", "input_mix_weight_up", "block_inject_weight",
	// The heads of encoders, retrievers and reward models.
	"pooler.dense", "classifier.dense", "classifier.out_proj", "custom_text_proj", "colbert_linear", "sparse_linear",
}

var (
	_ = keepsDense([]string{"modernbert"}, "head.dense")
	_ = keepsDense([]string{"mimo", "inkling", "inkling_model", "inkling_mm_model"}, "input_proj")
	_ = keepsDense([]string{"diffusion_gemma"}, "self_conditioning.gate_proj", "self_conditioning.up_proj", "self_conditioning.down_proj")
	_ = keepsDense([]string{"kimi_k3", "kimi_k31", "kimi_linear"}, "routed_expert_down_proj", "routed_expert_up_proj")
	_ = keepsDense([]string{"alice_ai"}, "res_proj")
	_ = keepsDense([]string{"zaya"}, "router.down_proj", "router_mlp.fc1", "router_mlp.fc2", "router_mlp.out_proj")
	_ = keepsDense([]string{"gigachat3_5"}, "gate_up_lowrank", "gate_down_lowrank")
)

var _ = register(Family{ModelTypes: []string{"granite_speech", "granite_speech_plus"}, OwnTower: "encoder."})

func keepsDense(modelTypes []string, endings ...string) struct{} {
	return register(Family{ModelTypes: modelTypes, BuiltDense: endings})
}

// IsBuiltDense reports whether a tensor is the weight of a linear layer that vLLM or SGLang never quantizes.
func (a *Architecture) IsBuiltDense(tensor string) bool {
	return EndsIn(tensor, builtDense) || EndsIn(tensor, a.BuiltDense)
}

// EndsIn reports whether the name of a tensor's layer ends in one of some runs of whole words.
// It passes over a last word that is a number, as in "mtp_linear_proj.0".
func EndsIn(tensor string, endings []string) bool {
	module := Module(tensor)
	if rest, ok := strings.CutSuffix(strings.TrimRight(module, "0123456789"), "."); ok {
		module = rest
	}
	return slices.ContainsFunc(endings, func(ending string) bool {
		rest, ok := strings.CutSuffix(module, ending)
		return ok && (rest == "" || rest[len(rest)-1] == '.')
	})
}
