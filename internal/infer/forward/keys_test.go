package forward_test

import (
	"os"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// withConfig opens a model whose config has more keys. Of two with one name, the later counts.
func withConfig(t *testing.T, name, keys string) (*forward.Network, error) {
	t.Helper()
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	text := strings.TrimSuffix(strings.TrimSpace(string(must(os.ReadFile(dir+"/config.json")))), "}")
	must(0, os.WriteFile(dir+"/config.json", []byte(text+","+keys+"}"), 0o666))
	return forward.Open(open(t, dir))
}

func TestWhatIsNotKnownIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ name, keys, says string }{
		{"llama", `"model_type": "granite"`, `architecture "granite", only gemma2`},
		{"llama", `"residual_multiplier": 0.22`, `"residual_multiplier" may change`},
		{"llama", `"clip_qkv": 8`, `"clip_qkv"`},
		{"llama", `"sliding_window": 4`, `"sliding_window"`},
		{"llama", `"partial_rotary_factor": 0.5`, `"partial_rotary_factor"`},
		{"llama", `"hidden_act": "xielu"`, `hidden_act is "xielu"`},
		{"llama", `"output_multiplier": 0.5`, `"output_multiplier"`},
		{"llama", `"use_qk_norm": true`, `"use_qk_norm"`},
		{"llama", `"layer_types": ["full_attention", "sliding_attention"]`, `"layer_types"`},
		{"llama", `"rms_norm_eps": -1`, `rms_norm_eps cannot be -1`},
		{"llama", `"rope_scaling": {"rope_type": "linear", "factor": 1e-30}`, `a factor that is too small`},
		{"gemma2", `"query_pre_attn_scalar": -4`, `query_pre_attn_scalar cannot be -4`},
		{"mixtral", `"router_logit_softcapping": 30`, `"router_logit_softcapping"`},
		{"llama", `"is_causal": false`, `is_causal`},
		{"llama", `"rope_scaling": {"rope_type": "spiral", "factor": 2}`, `rope_scaling has the type "spiral"`},
		{"llama", `"rope_scaling": {"rope_type": "default", "mrope_section": [1]}`, `unknown field "mrope_section"`},
		{"llama", `"hidden_size": "wide"`, `hidden_size cannot be "wide"`},
		{"llama", `"num_attention_heads": 0`, `num_attention_heads cannot be 0`},
		{"llama", `"num_hidden_layers": 3`, `no tensor "model.layers.2.input_layernorm.weight"`},
		{"llama", `"num_hidden_layers": 2000000000`, `over the limit`},
		{"llama", `"intermediate_size": 64`, `gate_proj.weight": is [32 32], but the config calls for [64 32]`},
		{"qwen2", `"layer_types": ["full_attention", "linear_attention"]`, `"linear_attention"`},
		{"qwen2", `"tie_word_embeddings": false`, `no tensor "lm_head.weight"`},
		{"qwen3", `"model_type": "qwen2"`, `k_norm.weight": has no place in a qwen2 model`},
		{"gemma3", `"use_bidirectional_attention": true`, `"use_bidirectional_attention"`},
		{"gpt2", `"add_cross_attention": true`, `"add_cross_attention"`},
		{"gpt2", `"activation_function": "relu"`, `activation_function is "relu"`},
		{"mixtral", `"num_experts_per_tok": 4`, `but there are 3 experts`},
	} {
		if _, err := withConfig(t, c.name, c.keys); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s with %s: got %v, want %s", c.name, c.keys, err, c.says)
		}
	}
}

// These keys are in published configs, and transformers gives the same with them as without.
func TestHarmlessKeysChangeNothing(t *testing.T) {
	for _, c := range []struct{ source, name, keys string }{
		{"SmolLM2", "llama", `"is_llama_config": true, "rope_interleaved": false, "transformers.js_config": {"kv_cache_dtype": {}}`},
		{"Unsloth", "llama", `"unsloth_fixed": true, "_attn_implementation_autoset": true, "temperature": 0.6`},
		{"a window that is never reached", "llama", `"sliding_window": 256, "layer_types": ["full_attention", "full_attention"]`},
		{"Qwen2.5-1M", "qwen2", `"use_mrope": false,
			"dual_chunk_attention_config": {"chunk_size": 262144, "local_size": 8192, "original_max_position_embeddings": 262144}`},
		{"Qwen3-Coder", "qwen3-moe", `"use_qk_norm": true, "qkv_bias": false, "shared_expert_intermediate_size": 0,
			"max_window_layers": 28, "router_aux_loss_coef": 0.001, "output_router_logits": true`},
		{"DeepSeek-R1-0528-Qwen3", "qwen3", `"rope_theta": 10000,
			"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64, "attn_factor": 0.878}`},
		{"Gemma 2", "gemma2", `"hidden_act": "gelu_pytorch_tanh", "sliding_window_size": 4096, "cache_implementation": "hybrid"`},
		{"Gemma 3", "gemma3", `"attn_logit_softcapping": null, "_sliding_window_pattern": 6, "use_bidirectional_attention": false`},
		{"Phi-4-mini", "phi3-long", `"full_attn_mod": 1, "interpolate_factor": 1, "lm_head_bias": false, "sliding_window": 262144,
			"attention_bias": false, "embd_pdrop": 0.1`},
		{"Mixtral", "mixtral", `"router_aux_loss_coef": 0.02, "router_jitter_noise": 0.01, "sliding_window": null`},
		{"GPT-2", "gpt2", `"n_ctx": 1024, "attn_pdrop": 0.1, "summary_activation": "tanh", "task_specific_params": {"text-generation": {}}`},
	} {
		t.Run(c.source, func(t *testing.T) { agrees(t, must(withConfig(t, c.name, c.keys)), "testdata/"+c.name+".safetensors") })
	}
	if n := must(withConfig(t, "qwen2", `"dual_chunk_attention_config": {"chunk_size": 100, "local_size": 8}`)); n.MaxLength != 92 {
		t.Errorf("a sequence may have %d tokens, though attention changes after 92", n.MaxLength)
	}
}
