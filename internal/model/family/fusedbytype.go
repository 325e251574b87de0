package family

// The groups that vLLM 0.36 and SGLang 1.0 fuse in some models, from their packed_modules_mapping and their loaders.
// A group may list layers that no one module has together, as where two kinds of attention share a name.

var _ = register(Family{ModelTypes: []string{"exaone"}, Fused: [][]string{{"c_fc_0", "c_fc_1"}}})

var _ = register(Family{ModelTypes: []string{"cohere_asr"}, Fused: [][]string{{"query_net", "key_net", "value_net"}}})

var _ = register(Family{
	ModelTypes: []string{"ernie5_5_moe"},
	Fused:      [][]string{{"linear_q_down_proj", "linear_kv_proj"}, {"linear_wkv", "linear_wgate"}},
})

var _ = fuses([]string{"zaya"}, "q_proj", "k_proj", "v_proj_current", "v_proj_delayed")

var _ = fuses([]string{"bert", "roberta", "xlm-roberta", "camembert"}, "query", "key", "value")

var _ = fuses([]string{"qwen"}, "w2", "w1")

var _ = fuses([]string{"deepseek_v4", "deepseek_v41"}, "wq_a", "wkv")

var _ = fuses([]string{"qwen4_exp"}, "key_proj", "value_proj")

var _ = fuses([]string{"inkling", "inkling_model", "inkling_mm_model"}, "wq_du", "wk_dv", "wv_dv", "wr_du")

// Attention with a gate or an indexer.
var (
	_ = fuses([]string{"olmo_hybrid"}, "q_proj", "k_proj", "v_proj", "g_proj")
	_ = fuses([]string{"ricursive"}, "q_proj", "k_proj", "g_proj")
	_ = fuses([]string{"beam"}, "q_proj", "k_proj", "v_proj", "output_gate_proj")
	_ = fuses([]string{"minimax_m3", "minimax_m3_vl"}, "q_proj", "k_proj", "v_proj", "index_q_proj", "index_k_proj")
	_ = fuses([]string{"jet_nemotron"}, "q_proj", "k_proj", "v_proj", "a_proj", "b_proj", "g_proj")
)

// Kimi's delta attention.
var (
	_ = fuses([]string{"kimi_linear", "kimi_k3", "kimi_k31", "alice_ai"},
		"q_proj", "k_proj", "v_proj", "q_a_proj", "kv_a_proj_with_mqa", "g_proj", "f_a_proj", "b_proj")
	_ = fuses([]string{"bailing_hybrid"}, "q_proj", "k_proj", "v_proj", "b_proj")
	_ = fuses([]string{"glm5_next"}, "q_proj", "k_proj", "v_proj", "b_proj", "f_a_proj", "g_a_proj")
)

func fuses(modelTypes []string, members ...string) struct{} {
	return register(Family{ModelTypes: modelTypes, OwnFused: [][]string{members}})
}
