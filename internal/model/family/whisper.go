package family

var _ = register(Family{ModelTypes: []string{"whisper", "moonshine"}, TiedHead: "proj_out"})
