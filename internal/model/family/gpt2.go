package family

var _ = register(Family{
	ModelTypes: []string{"gpt2", "openai-gpt", "imagegpt", "decision_transformer", "clvp"},
	Conv1D:     []string{"c_attn", "q_attn", "c_proj", "c_fc"},
})
