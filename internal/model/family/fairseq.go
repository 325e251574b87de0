package family

var _ = register(Family{ModelTypes: []string{"biogpt", "trocr", "fsmt"}, TiedHead: "output_projection"})
