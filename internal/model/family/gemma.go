package family

// gemma returns what Gemma 2 and 3 share: a norm after each half of a layer, as well as before it.
func gemma(keys string, inGGUF InGGUF, change func(*Names)) *Blueprint {
	inGGUF.Keys += `, "hidden_act": "gelu_pytorch_tanh", "query_pre_attn_scalar": null`
	return &Blueprint{
		Keys: `{"hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
			"head_dim": 256, "hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": true, "bos_token_id": 2, "query_pre_attn_scalar": 256,
			"sliding_window": 4096, "layer_types": null, ` + keys + `}`,
		Spellings: map[string]string{"hidden_act": "hidden_activation"},
		Names: likeLlama(func(n *Names) {
			n.AfterAttention, n.MLPNorm, n.AfterMLP = "post_attention_layernorm", "pre_feedforward_layernorm", "post_feedforward_layernorm"
			change(n)
		}),
		NormAddsOne: true, ScalesEmbedding: true, InGGUF: inGGUF,
	}
}

var _ = register(Family{
	ModelTypes: []string{"gemma2"},
	Blueprint: func() *Blueprint {
		inGGUF := InGGUF{
			Architecture: "gemma2", IsAlwaysTied: true, LayersOf27B: 46,
			Keys: `"sliding_window": 4096, "sliding_window_pattern": 2, "attn_logit_softcapping": 50, "final_logit_softcapping": 30`,
		}
		return gemma(`"vocab_size": 256000, "max_position_embeddings": 8192, "sliding_window_pattern": 2,
			"attn_logit_softcapping": 50, "final_logit_softcapping": 30`, inGGUF, func(*Names) {})
	},
})

var _ = register(Family{
	ModelTypes: []string{"gemma3"},
	Blueprint: func() *Blueprint {
		inGGUF := InGGUF{
			Architecture: "gemma3", LayersOf27B: 62, MayLackPadding: true,
			Keys: `"sliding_window": null, "sliding_window_pattern": 6, "rope_local_base_freq": 10000, "final_logit_softcapping": null`,
		}
		return gemma(`"vocab_size": 262208, "max_position_embeddings": 131072, "sliding_window_pattern": 6,
			"rope_theta": 1e6, "rope_local_base_freq": 10000, "final_logit_softcapping": null`, inGGUF, func(n *Names) {
			normsHeads(n)
			n.Roots = append(n.Roots, "language_model.model.", "model.language_model.") // beside a vision tower
		})
	},
})
