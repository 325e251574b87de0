package family

var _ = register(Family{
	ModelTypes: []string{"gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"},
	Conv1D:     []string{"c_attn", "q_attn", "c_proj", "c_fc"},
})

var _ = register(Family{
	ModelTypes: []string{"gpt2"},
	Blueprint: func() *Blueprint {
		return &Blueprint{
			Keys: `{"vocab_size": 50257, "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "max_position_embeddings": 1024,
				"hidden_act": "gelu_new", "rms_norm_eps": 1e-5, "tie_word_embeddings": true, "bos_token_id": 50256,
				"scale_attn_weights": true, "scale_attn_by_inverse_layer_idx": false}`,
			Spellings: map[string]string{
				"hidden_size": "n_embd", "num_hidden_layers": "n_layer", "num_attention_heads": "n_head", "intermediate_size": "n_inner",
				"max_position_embeddings": "n_positions", "hidden_act": "activation_function", "rms_norm_eps": "layer_norm_epsilon",
			},
			Names: Names{
				Roots: []string{"transformer.", ""}, Embedding: "wte", Positions: "wpe", Layers: "h", FinalNorm: "ln_f",
				AttentionNorm: "ln_1", QKV: []string{"attn.c_attn"}, Output: "attn.c_proj",
				MLPNorm: "ln_2", Up: []string{"mlp.c_fc"}, Down: "mlp.c_proj",
			},
			HasLayerNorm: true, IsUngated: true,
			InGGUF: InGGUF{Architecture: "gpt2", Keys: `"hidden_act": "gelu_new"`, Biased: []string{"attn_output", "ffn_up", "ffn_down"}, HeadsFillHidden: true},
		}
	},
})
