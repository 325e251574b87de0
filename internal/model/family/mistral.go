package family

const mistralKeys = `"intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072, "bos_token_id": 1`

var _ = register(Family{
	ModelTypes: []string{"mistral", "ministral"},
	Blueprint: func() *Blueprint {
		return &Blueprint{Keys: `{` + mistralKeys + `, "sliding_window": 4096, "layer_types": null}`, Names: likeLlama(nil), InGGUF: llamaInGGUF("")}
	},
})

var _ = register(Family{
	ModelTypes: []string{"mixtral"},
	Blueprint: func() *Blueprint {
		return &Blueprint{
			Keys: `{` + mistralKeys + `, "sliding_window": null, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
				"num_local_experts": 8, "num_experts": null, "num_experts_per_tok": 2}`,
			Names: likeLlama(func(n *Names) {
				n.Router, n.Experts, n.ExpertUp, n.ExpertDown = "block_sparse_moe.gate", "block_sparse_moe.experts", []string{"w1", "w3"}, "w2"
			}),
			InGGUF: llamaInGGUF(`"num_local_experts": null, "num_experts_per_tok": null`),
		}
	},
})
