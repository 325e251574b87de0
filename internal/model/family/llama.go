package family

var _ = register(Family{
	ModelTypes: []string{"llama"},
	Blueprint: func() *Blueprint {
		return &Blueprint{Keys: `{"intermediate_size": 11008, "bos_token_id": 1}`, Names: likeLlama(nil)}
	},
})
