package family

var _ = register(Family{
	ModelTypes: []string{"phi3"},
	Blueprint: func() *Blueprint {
		return &Blueprint{
			Keys: `{"vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192, "rms_norm_eps": 1e-5, "bos_token_id": 1,
				"max_position_embeddings": 4096, "original_max_position_embeddings": 4096, "partial_rotary_factor": 1, "sliding_window": null}`,
			Names:            likeLlama(func(n *Names) { n.QKV, n.Up = []string{"self_attn.qkv_proj"}, []string{"mlp.gate_up_proj"} }),
			RenamedRopeTypes: map[string]string{"su": "longrope", "yarn": "longrope"},
			InGGUF:           InGGUF{Architecture: "phi3", Keys: `"partial_rotary_factor": 1`, TakesRopeFactors: true, HeadsFillHidden: true},
		}
	},
})
