package audit

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/layout"
)

// checkTiedHeads requires that a head which shares the embedding's weight is neither quantized nor expected to be.
func (a *auditor) checkTiedHeads(isExpected func(module string) bool) {
	const unignored = "is tied to the embedding, but the config lacks it in ignore, so loaders expect it quantized"
	config := a.model.Config
	switch head := a.tensorEndingIn("lm_head.weight"); {
	case head == nil && a.hasTiedHead() && !slices.ContainsFunc(a.model.TiedHeads(), func(name string) bool { return !isExpected(name) }):
		a.note(layout.BadConfig, "lm_head.weight", unignored)
	case head != nil && head.Scaled != nil && config.IsTrue("tie_word_embeddings"):
		a.note(layout.BadConfig, head.Name, "is %s, but the config ties it to the embedding, which loaders put in its place", head.DType())
	}
	var vocabulary int64
	if config.Get("vocab_size", &vocabulary) != nil {
		return
	}
	for _, bias := range a.model.LoneBiases() {
		layers := layout.HeadsOfBias(bias.Name)
		if bias.Len() == vocabulary && !slices.ContainsFunc(layers, func(name string) bool {
			return !isExpected(name) || a.model.Tensor(name+".weight") != nil
		}) {
			a.note(layout.BadConfig, bias.Name, "is that of a head which "+unignored)
		}
	}
}

// hasTiedHead reports whether a model that stores no lm_head will have one once it is loaded.
func (a *auditor) hasTiedHead() bool {
	const key = "tie_word_embeddings" // some models are tied by default, and then say nothing
	config := a.model.Config
	if a.tensorEndingIn("embed_tokens.weight") == nil || config.Has(key) && !config.IsTrue(key) {
		return false
	}
	var architectures []string
	if config.Get("architectures", &architectures) != nil || len(architectures) == 0 {
		return config.IsTrue(key)
	}
	return slices.ContainsFunc(architectures, func(name string) bool {
		return strings.HasSuffix(name, "ForCausalLM") || strings.HasSuffix(name, "ForConditionalGeneration")
	})
}

func (a *auditor) tensorEndingIn(suffix string) *layout.Tensor {
	for _, t := range a.model.Tensors {
		if strings.HasSuffix("."+t.Name, "."+suffix) {
			return t
		}
	}
	return nil
}
