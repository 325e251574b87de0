package family

import (
	"slices"
	"strings"
)

// A Blueprint says how a language model is built from its config and its tensors. All that have one are decoders whose
// layers add first attention, and then an MLP or a mixture of them, to one stream.
type Blueprint struct {
	// Keys is a JSON object of the config's keys that bear on the result, each with the value that transformers assumes
	// where the config is silent. It goes over [UsualKeys]. A key that is in neither has no effect in this family.
	Keys string
	// Spellings has the family's own names for some of those keys.
	Spellings map[string]string
	Names

	// HasLayerNorm is set if norms subtract the mean, and so are no RMS norms.
	HasLayerNorm bool
	// NormAddsOne is set if the weight of a norm is stored less one.
	NormAddsOne bool
	// ScalesEmbedding is set if the embedding is multiplied by the root of its width.
	ScalesEmbedding bool
	// IsUngated is set if the MLP has no gate beside its first projection.
	IsUngated bool
	// RenamedRopeTypes has the kinds of rotary scaling that older configs call by another name.
	RenamedRopeTypes map[string]string

	InGGUF InGGUF
}

// UsualKeys are those that every family heeds.
const UsualKeys = `{"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": null, "num_hidden_layers": 32,
	"num_attention_heads": 32, "num_key_value_heads": null, "head_dim": null, "hidden_act": "silu", "rms_norm_eps": 1e-6,
	"max_position_embeddings": 2048, "tie_word_embeddings": false, "is_causal": true, "bos_token_id": null, "eos_token_id": null,
	"rope_theta": 10000, "rope_scaling": null, "rope_parameters": null, "original_max_position_embeddings": null}`

// Names has those of a model's modules. One that it lacks is "". The outputs of the modules in a list are joined.
type Names struct {
	// Roots are what the others may start with, but for the head. Layers is followed by a number, and then by one of the rest.
	Roots                                   []string
	Embedding, Positions, Layers, FinalNorm string

	AttentionNorm          string
	QKV                    []string
	QueryNorm, KeyNorm     string
	Output, AfterAttention string

	MLPNorm        string
	Up             []string // the gate comes first
	Down, AfterMLP string

	Router, Experts string
	ExpertUp        []string
	ExpertDown      string
}

// likeLlama returns Llama's names, with some changed.
func likeLlama(change func(*Names)) Names {
	n := Names{
		Roots: []string{"model.", ""}, Embedding: "embed_tokens", Layers: "layers", FinalNorm: "norm",
		AttentionNorm: "input_layernorm", QKV: []string{"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}, Output: "self_attn.o_proj",
		MLPNorm: "post_attention_layernorm", Up: []string{"mlp.gate_proj", "mlp.up_proj"}, Down: "mlp.down_proj",
	}
	if change != nil {
		change(&n)
	}
	return n
}

func normsHeads(n *Names) { n.QueryNorm, n.KeyNorm = "self_attn.q_norm", "self_attn.k_norm" }

// BlueprintOf returns that of a model_type, or nil.
func BlueprintOf(modelType string) *Blueprint {
	if f := named(strings.TrimSuffix(modelType, "_text")); f != nil && f.Blueprint != nil {
		return f.Blueprint()
	}
	return nil
}

// WithBlueprints lists the model types that have one.
func WithBlueprints() (modelTypes []string) {
	for _, f := range families {
		if f.Blueprint != nil {
			modelTypes = append(modelTypes, f.ModelTypes...)
		}
	}
	slices.Sort(modelTypes)
	return modelTypes
}
