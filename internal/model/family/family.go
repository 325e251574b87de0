// Package family knows what the names of tensors mean: which are embeddings, heads and routers, which layers loaders
// fuse, and how experts are stacked. What holds for most models is in roles.go and fused.go. What is peculiar to one
// family of models is in a file of its own.
package family

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// A Family is what some values of model_type say about the weights, beyond what their names do.
type Family struct {
	ModelTypes []string
	// Conv1D lists the layers that are GPT-2's Conv1D, whose weight is [inputs, outputs].
	Conv1D []string
	// TiedHead names the output head, if that is not lm_head and may have no bias to be known by.
	TiedHead string
	// Fused lists groups of layers that loaders join. They hold for any model with these names, since a file has no config.
	Fused [][]string
	// OwnFused lists groups that hold for these model types alone, since others have the same names apart or in other groups.
	OwnFused [][]string
	// OwnTower is how the names start in a tower that has none of the usual names.
	OwnTower string
	// BuiltDense lists how the names end of the layers that vLLM and SGLang never quantize in these model types.
	BuiltDense []string
	// Blueprint is nil unless narrow can run the model. It is a function so that start-up does not pay for it.
	Blueprint func() *Blueprint
}

var families []*Family

// register adds a family. Each file calls it as the program starts.
func register(f Family) struct{} {
	families = append(families, &f)
	return struct{}{}
}

// named returns the sum of all that is registered for a model type, or nil.
func named(modelType string) (sum *Family) {
	for _, f := range families {
		if slices.Contains(f.ModelTypes, modelType) {
			sum = cmp.Or(sum, new(Family))
			sum.add(f)
		}
	}
	return sum
}

// add takes over each field that other has set. Two files must not set the same one for a model type.
func (f *Family) add(other *Family) {
	to := reflect.ValueOf(f).Elem()
	for field, value := range reflect.ValueOf(other).Elem().Fields() {
		if !value.IsZero() {
			to.FieldByIndex(field.Index).Set(value)
		}
	}
}

// An Architecture is the family of one model, with what its config and its other tensors add.
type Architecture struct {
	Family
	Stacks
	hidden, vocabulary int64 // 0 if the config does not say
	isTorch            bool  // the model is made of torch modules, of which loaders quantize the weight alone
	hasWeights         bool  // some tensor is named as the weight of a layer
	hasLanguageModel   bool  // there is more to the model than its towers
}

// Of returns the architecture of a model. Where the config has several, it goes by the language model.
func Of(m *model.Model) *Architecture {
	a := &Architecture{Stacks: stacksOf(m)}
	for _, c := range []*config.Object{m.Config, m.Config.Object("llm_config"), m.Config.Object("text_config")} {
		if f := named(strings.TrimSuffix(c.Text("model_type"), "_text")); f != nil {
			a.add(f)
		}
		// A size that is no number is as good as none.
		_ = c.Get("hidden_size", &a.hidden)
		_ = c.Get("vocab_size", &a.vocabulary)
	}
	for _, t := range m.Tensors {
		a.hasWeights = a.hasWeights || IsWeight(t.Name) || strings.Contains(t.Name, "kernel")
		if len(t.Shape) == 2 && IsWeight(t.Name) {
			a.isTorch = m.Config != nil
			a.hasLanguageModel = a.hasLanguageModel || !inTower(t.Name) && inNumberedLayer(t.Name)
		}
	}
	return a
}

// IsConv1D reports whether t is a weight that is stored as [inputs, outputs].
func (a *Architecture) IsConv1D(t *model.Tensor) bool {
	return len(a.Conv1D) > 0 && slices.Contains(a.Conv1D, leafOf(t.Name))
}
