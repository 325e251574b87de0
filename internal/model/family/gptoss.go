package family

var _ = register(Family{ModelTypes: []string{"gpt_oss"}, Stacking: Interleaved})
