package family

var _ = register(Family{ModelTypes: []string{"olmoe"}, Stacking: OutputsFirst})
