package family

var _ = register(Family{
	ModelTypes: []string{"qwen2_moe", "qwen3_moe", "qwen3_next", "qwen3_5_moe"},
	// The inputs of linear attention.
	Fused: [][]string{{"in_proj_qkv", "in_proj_z"}, {"in_proj_b", "in_proj_a"}},
})

const qwenKeys = `"vocab_size": 151936, "max_position_embeddings": 32768, "use_sliding_window": false, "sliding_window": 4096`

const denseQwenKeys = qwenKeys + `, "intermediate_size": 22016, "num_key_value_heads": 32, "max_window_layers": 28, "layer_types": null`

var _ = register(Family{
	ModelTypes: []string{"qwen2"},
	Blueprint: func() *Blueprint {
		return &Blueprint{Keys: `{` + denseQwenKeys + `}`, Names: likeLlama(nil), InGGUF: InGGUF{Architecture: "qwen2", HeadsFillHidden: true}}
	},
})

var _ = register(Family{
	ModelTypes: []string{"qwen3"},
	Blueprint: func() *Blueprint {
		return &Blueprint{Keys: `{` + denseQwenKeys + `, "head_dim": 128}`, Names: likeLlama(normsHeads), InGGUF: InGGUF{Architecture: "qwen3"}}
	},
})

var _ = register(Family{
	ModelTypes: []string{"qwen3_moe"},
	Blueprint: func() *Blueprint {
		return &Blueprint{
			Keys: `{` + qwenKeys + `, "hidden_size": 2048, "intermediate_size": 6144, "num_hidden_layers": 24, "num_key_value_heads": 4,
				"num_experts": 128, "num_local_experts": null, "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false,
				"decoder_sparse_step": 1, "mlp_only_layers": null}`,
			Names: likeLlama(func(n *Names) {
				normsHeads(n)
				n.Router, n.Experts, n.ExpertUp, n.ExpertDown = "mlp.gate", "mlp.experts", []string{"gate_proj", "up_proj"}, "down_proj"
			}),
			InGGUF: InGGUF{Architecture: "qwen3moe", Keys: `"num_local_experts": null, "num_experts_per_tok": null, "moe_intermediate_size": null`},
		}
	},
})
