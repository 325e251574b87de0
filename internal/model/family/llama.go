package family

// llamaInGGUF returns the architecture that Mistral's models have too.
func llamaInGGUF(keys string) InGGUF {
	return InGGUF{
		Architecture: "llama", Keys: keys, Biased: []string{"attn_output", "ffn_gate", "ffn_up", "ffn_down"},
		PairsAreAdjacent: true, TakesRopeFactors: true,
	}
}

var _ = register(Family{
	ModelTypes: []string{"llama"},
	Blueprint: func() *Blueprint {
		return &Blueprint{Keys: `{"intermediate_size": 11008, "bos_token_id": 1}`, Names: likeLlama(nil), InGGUF: llamaInGGUF("")}
	},
})
