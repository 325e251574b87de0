package family

var _ = register(Family{ModelTypes: []string{"glm4_moe"}, Stacking: OutputsFirst})
