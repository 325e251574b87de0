package family

var _ = register(Family{ModelTypes: []string{"modernbert", "modernbert-decoder"}, TiedHead: "decoder"})
