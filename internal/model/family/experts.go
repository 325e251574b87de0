package family

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model"
)

// A Stacking is how the tensors gate_up_proj and down_proj hold all the experts of a layer.
type Stacking uint8

// The stackings.
const (
	UnknownStacking Stacking = iota
	OutputsFirst             // [experts, outputs, inputs], with the gate's outputs before the others
	InputsFirst              // [experts, inputs, outputs], likewise
	Interleaved              // [experts, inputs, outputs], with the gate's outputs at even places
)

// The last words in the names of the two stacks.
const (
	GateUpStack = "gate_up_proj"
	DownStack   = "down_proj"
)

// maxExperts keeps a lying shape from costing memory.
const maxExperts = 1 << 14

// IsStack reports whether t has the name and rank of the experts of one layer.
func IsStack(t *model.Tensor) bool {
	return len(t.Shape) == 3 && (strings.HasSuffix(t.Name, "experts."+GateUpStack) || strings.HasSuffix(t.Name, "experts."+DownStack))
}

// MayBeStack reports whether t looks like experts, though not under the names of a known stack.
func MayBeStack(t *model.Tensor) bool {
	return len(t.Shape) == 3 && (strings.Contains(t.Name, "expert") || strings.Contains(t.Name, "moe"))
}

// StackingOf returns how t is stacked, or UnknownStacking. Releases of transformers differ for some models,
// so the shape must bear the model_type out.
func (a *Architecture) StackingOf(t *model.Tensor) Stacking {
	switch {
	case !IsStack(t) || t.Shape[0] > maxExperts:
		return UnknownStacking
	case t.Scaled != nil && t.Scaled.Transposed:
		return Interleaved
	}
	outputs, inputs := t.Shape[2], t.Shape[1]
	if a.Stacking == OutputsFirst {
		outputs, inputs = inputs, outputs
	}
	hidden, halves := outputs, int64(1)
	if strings.HasSuffix(t.Name, GateUpStack) {
		hidden, halves = inputs, 2
	}
	if a.hidden != 0 && a.hidden != hidden || outputs%halves != 0 {
		return UnknownStacking
	}
	return a.Stacking
}

// Experts returns the module that holds all the experts of a tensor's layer, such as "model.layers.0.mlp.experts",
// or "" if the tensor belongs to no expert.
func Experts(tensor string) string {
	const word = "experts."
	if strings.HasPrefix(tensor, word) {
		return tensor[:len(word)-1]
	}
	if at := strings.Index(tensor, "."+word); at >= 0 {
		return tensor[:at+len(word)]
	}
	return ""
}

var expertNumber = lazy.Regexp(`\.experts\.\d+\.`)

// ExpertStack returns a name that is the same for the tensors that loaders stack, one from each numbered expert.
// The name of any other tensor is unchanged.
func ExpertStack(tensor string) string {
	return expertNumber().ReplaceAllLiteralString(tensor, ".experts.*.")
}
