package family

import (
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// A Stacking is how a stack holds a matrix for each expert of a layer.
type Stacking uint8

// The stackings.
const (
	UnknownStacking Stacking = iota
	OutputsFirst             // [experts, outputs, inputs], with the gate's outputs before the others
	InputsFirst              // [experts, inputs, outputs], likewise
	Interleaved              // [experts, inputs, outputs], with the gate's outputs at even places
	LikeMixtral              // as OutputsFirst, but an expert's layers are called w1, w3 and w2 when they are apart
)

// IsTransposed reports whether the matrices lie the other way round than the weight of a linear layer.
func (s Stacking) IsTransposed() bool { return s == InputsFirst || s == Interleaved }

// The last words in the usual names of the two stacks.
const (
	GateUpStack = "gate_up_proj"
	DownStack   = "down_proj"
)

// A stackKind is one of the tensors that hold a layer's experts.
type stackKind struct {
	parent, leaf string   // its name ends in these
	members      []string // the layers of an expert that it holds
}

var (
	gateAndUp = []string{"gate_proj", "up_proj"}
	downAlone = []string{"down_proj"}

	usualStacks   = []stackKind{{"", "experts." + GateUpStack, gateAndUp}, {"", "experts." + DownStack, downAlone}}
	graniteStacks = []stackKind{{"block_sparse_moe.", "input_linear.weight", gateAndUp}, {"block_sparse_moe.", "output_linear.weight", downAlone}}
	stepStacks    = []stackKind{{".moe.", "gate_proj.weight", gateAndUp[:1]}, {".moe.", "up_proj.weight", gateAndUp[1:]}, {".moe.", "down_proj.weight", downAlone}}
	ariaStacks    = []stackKind{{"", "experts.fc1.weight", gateAndUp}, {"", "experts.fc2.weight", downAlone}}
	ungatedStacks = []stackKind{{"", "experts.up_proj", gateAndUp[1:]}} // Nemotron-H's, beside the usual down_proj

	mixtralNames = map[string]string{"gate_proj": "w1", "up_proj": "w3", "down_proj": "w2"}
)

// kindOf returns nil unless a tensor is named as a stack.
func kindOf(tensor string) *stackKind {
	for _, kinds := range [...][]stackKind{usualStacks, graniteStacks, stepStacks, ariaStacks, ungatedStacks} {
		for i := range kinds {
			if rest, ok := strings.CutSuffix(tensor, kinds[i].leaf); ok && strings.HasSuffix(rest, kinds[i].parent) {
				return &kinds[i]
			}
		}
	}
	return nil
}

// experts returns the module under which the experts of a stack are numbered when they are apart.
func (k *stackKind) experts(stack string) string {
	return strings.TrimSuffix(stack, k.leaf) + "experts"
}

// sizes returns the hidden size and an expert's own, given the rows and columns of one of its members.
func (k *stackKind) sizes(outputs, inputs int64) (hidden, inner int64) {
	if k.members[0] == downAlone[0] {
		return outputs, inputs
	}
	return inputs, outputs
}

// maxExperts keeps a lying shape from costing memory.
const maxExperts = 1 << 14

// IsStack reports whether t has the name and rank of the experts of one layer.
func IsStack(t *model.Tensor) bool { return len(t.Shape) == 3 && kindOf(t.Name) != nil }

// MayBeStack reports whether t looks like experts, though not under the names of a known stack.
func MayBeStack(t *model.Tensor) bool {
	return len(t.Shape) == 3 && (strings.Contains(t.Name, "expert") || strings.Contains(t.Name, "moe"))
}

// MembersPerExpert returns how many layers of each expert a stack holds: 2 for gate_up_proj.
func MembersPerExpert(stack string) int { return len(kindOf(stack).members) }

// Member returns the name that one of those layers has when the experts are apart, such as "mlp.experts.7.up_proj".
func (s Stacking) Member(stack string, expert, i int) string {
	kind := kindOf(stack)
	return s.member(kind.experts(stack), expert, kind.members[i])
}

func (s Stacking) member(experts string, expert int, layer string) string {
	if s == LikeMixtral {
		layer = mixtralNames[layer]
	}
	return experts + "." + strconv.Itoa(expert) + "." + layer
}

// Stacks is what the model_type says of a model's stacks.
type Stacks struct {
	// Stacking is that of published checkpoints. [Architecture.StackingOf] has the last word on a tensor.
	Stacking Stacking
	// NeedsStacks is set if transformers takes the dense model's experts in stacks alone, and does not join them as it loads.
	NeedsStacks bool
	// IsApartOnceQuantized is set if, under a config for compressed-tensors, it takes every expert apart instead, even a dense one.
	IsApartOnceQuantized bool
	// IsNeverApart is set if no runtime is known to read the experts one by one.
	IsNeverApart bool

	isEitherWay bool        // transformers 5 saves them as OutputsFirst, and tells the two apart by their shapes
	kinds       []stackKind // under which the dense model has them, if not the usual ones
	model       *model.Model
}

func stacksOf(m *model.Model) (s Stacks) {
	for _, c := range []*config.Object{m.Config, m.Config.Object("llm_config"), m.Config.Object("text_config")} {
		if known, ok := stacksByType()[strings.TrimSuffix(c.Text("model_type"), "_text")]; ok {
			s = known
		}
	}
	s.model = m
	return s
}

// StackingOf returns how t is stacked, or UnknownStacking. The shape must bear the model_type out.
func (a *Architecture) StackingOf(t *model.Tensor) Stacking {
	switch {
	case !IsStack(t) || t.Shape[0] > maxExperts:
		return UnknownStacking
	case t.Scaled != nil && t.Scaled.Transposed:
		return Interleaved
	case !a.isEitherWay && a.agrees(t, a.Stacking):
		return a.Stacking
	case !a.isEitherWay:
		return UnknownStacking
	}
	// A square stack agrees with both, but then the other stack of its layer is not square.
	isInputsFirst, isOutputsFirst := a.agrees(t, InputsFirst), a.agrees(t, OutputsFirst)
	for _, leaf := range []string{GateUpStack, DownStack} {
		if other := a.model.Tensor(Experts(t.Name) + "." + leaf); other != nil && IsStack(other) {
			isInputsFirst, isOutputsFirst = isInputsFirst && a.agrees(other, InputsFirst), isOutputsFirst && a.agrees(other, OutputsFirst)
		}
	}
	switch {
	case isInputsFirst == isOutputsFirst:
		return UnknownStacking
	case isInputsFirst:
		return InputsFirst
	}
	return OutputsFirst
}

// HasInterleavedStacks reports whether the model has its experts as gpt-oss does.
func (a *Architecture) HasInterleavedStacks() bool {
	return slices.ContainsFunc(a.model.Tensors, func(t *model.Tensor) bool { return a.StackingOf(t) == Interleaved })
}

// agrees reports whether the shape of a stack allows a stacking.
func (a *Architecture) agrees(t *model.Tensor, s Stacking) bool {
	kind, outputs, inputs := kindOf(t.Name), t.Shape[1], t.Shape[2]
	if s.IsTransposed() {
		outputs, inputs = inputs, outputs
	}
	hidden, _ := kind.sizes(outputs, inputs)
	return (a.hidden == 0 || a.hidden == hidden) && outputs%int64(len(kind.members)) == 0
}
