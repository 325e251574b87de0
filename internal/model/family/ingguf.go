package family

import (
	"slices"
	"strings"
)

// An InGGUF says how llama.cpp has a family. It serves both to write a GGUF file and to run one.
type InGGUF struct {
	Architecture string
	// Keys has more members for the JSON of [ggufKeys]: what llama.cpp heeds in this architecture, and assumes if the file is silent.
	Keys string
	// Biased lists the linear layers whose bias it loads, besides those of the queries, keys and values.
	Biased []string

	// PairsAreAdjacent is set if a rope turns neighbouring elements together, where transformers takes one from each half of a head.
	PairsAreAdjacent bool
	// TakesRopeFactors is set if tensors may hold a divisor for each frequency of the rope.
	TakesRopeFactors bool
	// HeadsFillHidden is set if the heads together must be as wide as the stream.
	HeadsFillHidden bool
	// IsAlwaysTied is set if it loads no output head.
	IsAlwaysTied bool
	// LayersOf27B is how it knows Gemma's largest size, whose scores it scales by the stream's width for each head.
	LayersOf27B int
	// MayLackPadding is set if its converter drops the rows of the embedding that have no token.
	MayLackPadding bool
}

// ggufKeys is the [Blueprint.Keys] of every architecture.
const ggufKeys = `"vocab_size": null, "hidden_size": null, "num_hidden_layers": null, "num_attention_heads": null,
	"max_position_embeddings": null, "tie_word_embeddings": true`

// ggufSpellings has GGUF's name for each key of a config that it has. One that starts with a dot follows the architecture.
var ggufSpellings = map[string]string{
	"vocab_size": ".vocab_size", "hidden_size": ".embedding_length", "num_hidden_layers": ".block_count",
	"intermediate_size": ".feed_forward_length", "max_position_embeddings": ".context_length",
	"num_attention_heads": ".attention.head_count", "num_key_value_heads": ".attention.head_count_kv", "head_dim": ".attention.key_length",
	"rms_norm_eps": ".attention.layer_norm_rms_epsilon", "is_causal": ".attention.causal",
	"sliding_window": ".attention.sliding_window", "sliding_window_pattern": ".attention.sliding_window_pattern",
	"attn_logit_softcapping": ".attn_logit_softcapping", "final_logit_softcapping": ".final_logit_softcapping",
	"rope_theta": ".rope.freq_base", "rope_local_base_freq": ".rope.freq_base_swa",
	"original_max_position_embeddings": ".rope.scaling.original_context_length",
	"num_local_experts":                ".expert_count", "num_experts_per_tok": ".expert_used_count", "moe_intermediate_size": ".expert_feed_forward_length",
	"bos_token_id": "tokenizer.ggml.bos_token_id", "eos_token_id": "tokenizer.ggml.eos_token_id",
}

// The names in GGUF that are no part of [Names].
const (
	GGUFHead        = "output"
	GGUFRopeFactors = "rope_freqs.weight"
	GGUFShortRope   = "rope_factors_short.weight"
	GGUFLongRope    = "rope_factors_long.weight"
)

// The two ways in which a file of any architecture may hold the queries, keys and values.
var (
	GGUFJoinedQKV = []string{"attn_qkv"}
	GGUFApartQKV  = []string{"attn_q", "attn_k", "attn_v"}
)

// AsGGUF returns the blueprint of the family's GGUF files. The experts of a layer are in one stack for each of their layers.
func (b *Blueprint) AsGGUF() *Blueprint {
	like := func(own, name string) string {
		if own == "" {
			return ""
		}
		return name
	}
	g := &Blueprint{
		Keys: "{" + strings.TrimSuffix(ggufKeys+","+b.InGGUF.Keys, ",") + "}", Spellings: map[string]string{},
		Names: Names{
			Roots: []string{""}, Embedding: "token_embd", Positions: like(b.Positions, "position_embd"), Layers: "blk", FinalNorm: "output_norm",
			AttentionNorm: "attn_norm", QKV: GGUFApartQKV, QueryNorm: like(b.QueryNorm, "attn_q_norm"), KeyNorm: like(b.KeyNorm, "attn_k_norm"),
			Output: "attn_output", AfterAttention: like(b.AfterAttention, "post_attention_norm"),
			MLPNorm: "ffn_norm", Up: []string{"ffn_gate", "ffn_up"}[2-len(b.Up):], Down: "ffn_down", AfterMLP: like(b.AfterMLP, "post_ffw_norm"),
			Router: like(b.Router, "ffn_gate_inp"), ExpertUp: []string{"ffn_gate_exps", "ffn_up_exps"}, ExpertDown: "ffn_down_exps",
		},
		HasLayerNorm: b.HasLayerNorm, ScalesEmbedding: b.ScalesEmbedding, IsUngated: b.IsUngated, InGGUF: b.InGGUF,
	}
	if len(b.QKV) == 1 {
		g.QKV = GGUFJoinedQKV
	}
	for key, name := range ggufSpellings {
		if g.Spellings[key] = name; name[0] == '.' {
			g.Spellings[key] = b.InGGUF.Architecture + name
		}
	}
	if b.HasLayerNorm {
		g.Spellings["rms_norm_eps"] = b.InGGUF.Architecture + ".attention.layer_norm_epsilon"
	}
	return g
}

// BlueprintOfGGUF returns that of an architecture, or nil. Mixtral's is Llama's, but for its experts.
func BlueprintOfGGUF(architecture string, hasExperts bool) (found *Blueprint) {
	for _, modelType := range WithBlueprints() {
		if b := BlueprintOf(modelType); b.InGGUF.Architecture == architecture && (found == nil || (b.Router != "") == hasExperts) {
			found = b.AsGGUF()
		}
	}
	return found
}

// GGUFArchitectures lists those that have a blueprint.
func GGUFArchitectures() (names []string) {
	for _, modelType := range WithBlueprints() {
		names = append(names, BlueprintOf(modelType).InGGUF.Architecture)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
