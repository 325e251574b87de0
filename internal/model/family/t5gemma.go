package family

var _ = register(Family{ModelTypes: []string{"t5gemma"}, TiedHead: "lm_head.out_proj"})
