package family

var _ = register(Family{ModelTypes: []string{"gpt_neox", "gpt_neox_japanese"}, TiedHead: "embed_out"})
