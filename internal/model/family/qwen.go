package family

var _ = register(Family{
	ModelTypes: []string{"qwen2_moe", "qwen3_moe", "qwen3_next", "qwen3_5_moe"},
	// The inputs of linear attention.
	Fused: [][]string{{"in_proj_qkv", "in_proj_z"}, {"in_proj_b", "in_proj_a"}},
})
