package family

var _ = register(Family{
	ModelTypes: []string{"deepseek_v2", "deepseek_v3"},
	// The two projections into latent attention, as transformers names them and as DeepSeek does.
	Fused: [][]string{{"q_a_proj", "kv_a_proj_with_mqa"}, {"wq_a", "wkv_a_with_mqa"}},
})
