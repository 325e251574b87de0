package family

var _ = register(Family{ModelTypes: []string{"llama4"}, Stacking: InputsFirst})
