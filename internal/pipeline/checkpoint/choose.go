package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// The reasons that only a scheme has.
const (
	NotMatrix          Reason = "not a matrix"
	Embedding          Reason = "an embedding"
	Head               Reason = "the output head"
	Router             Reason = "a router"
	Norm               Reason = "a norm"
	Bias               Reason = "a bias"
	Tower              Reason = "in a vision or audio tower"
	NotLinear          Reason = "not the weight of a linear layer"
	NotExperts         Reason = "not a stack of experts"
	UnknownOrientation Reason = "its orientation is unknown"
	Misfit             Reason = "rows do not fit the block"
	PartialBlocks      Reason = "not in whole blocks of 128×128"
	TooWide            Reason = "rows of over 1,048,576 elements"
	Fused              Reason = "fused with a tensor that is kept"
)

const (
	// maxRow limits a row that has one scale, and so must be in memory at once.
	maxRow = 1 << 20
	// maxExperts keeps a lying shape from costing memory.
	maxExperts = 1 << 14
)

// A selection says what tensors are chosen for.
type selection struct {
	Scheme     block.Scheme
	Layout     Layout
	Only, Skip []string // globs of tensor names; Skip wins, and Only overrides the built-in choice
}

// A verdict says whether a scheme quantizes one tensor.
type verdict struct {
	Tensor   *layout.Tensor
	Reason   Reason   // why it does not, or ""
	Matrices []Matrix // what is quantized, if there is no Reason

	unit string // see unitOf; "" too if the tensor is no weight
}

// chooseTensors decides from the headers and the config which tensors a scheme quantizes. It returns a verdict for each
// tensor of the input, in order, and warnings about patterns that split a fused group. A tensor in a layout that
// cannot be decoded is an error, unless the patterns leave it out.
func chooseTensors(in Input, s selection) (choices []verdict, warnings []string, err error) {
	reasons, err := in.filter(s.Only, s.Skip)
	if err != nil {
		return nil, nil, err
	}
	model := layout.Of(in)
	c := chooser{selection: s, architecture: architectureOf(model.Config)}
	for _, t := range model.Tensors {
		if len(t.Shape) == 2 && isWeight(t.Name) {
			c.needsWeight = model.Config != nil
			c.keepsTowers = c.keepsTowers || !inTower(t.Name) && inNumberedLayer(t.Name)
		}
	}
	choices = make([]verdict, len(reasons))
	broken := map[string]bool{}
	for i, t := range model.Tensors {
		choices[i] = c.choose(t)
		if reasons[i] != "" {
			choices[i].Reason, choices[i].Matrices = reasons[i], nil
		} else if choices[i].Reason != "" && choices[i].unit != "" {
			broken[choices[i].unit] = true
		}
	}
	for i, choice := range choices {
		if choice.Reason == "" && broken[choice.unit] {
			choices[i].Reason, choices[i].Matrices = Fused, nil
		}
	}
	if s.Layout != Dense {
		warnings = splitWarnings(choices)
	}
	return choices, warnings, nil
}

func isWeight(tensor string) bool { return strings.HasSuffix(tensor, ".weight") }

type chooser struct {
	selection
	architecture
	needsWeight bool // the model is made of torch modules, of which loaders quantize the weight alone
	keepsTowers bool // there is more to the model than its towers
}

func (c *chooser) choose(t *layout.Tensor) verdict {
	switch {
	case t.Scaled == nil && !t.Stored.IsFloat():
		return verdict{Tensor: t, Reason: NotFloat}
	case len(t.Shape) < 2 || t.Len() == 0 || t.Stored.Role == layout.ActivationScale:
		return verdict{Tensor: t, Reason: NotMatrix}
	}
	choice := verdict{Tensor: t}
	if isWeight(t.Name) || isStack(t) {
		choice.unit = unitOf(t.Name)
	}
	matrices, doubt := c.matrices(t)
	if len(c.Only) == 0 {
		choice.Reason = cmp.Or(c.role(t), doubt)
	}
	if choice.Reason = cmp.Or(choice.Reason, c.obstacle(t, &matrices[0])); choice.Reason != "" {
		return choice
	}
	for i, m := range matrices {
		matrices[i].Group = fmt.Sprint(m.slot, " ", m.Name)
		if c.Scheme.HasGlobalScale() {
			matrices[i].Group = cmp.Or(layout.FusedGroup(m.Name), matrices[i].Group)
		}
	}
	choice.Matrices = matrices
	return choice
}

// role returns the reason why t is better left dense, or "".
func (c *chooser) role(t *layout.Tensor) Reason {
	if c.keepsTowers && inTower(t.Name) {
		return Tower
	}
	if len(t.Shape) > 2 {
		return ""
	}
	reason := c.roleOf(t)
	if reason == "" && c.needsWeight && !isWeight(t.Name) {
		return NotLinear
	}
	return reason
}

// matrices returns the matrices of t, of which there is at least one, and any reason to doubt that a loader sees
// them so. Where nothing better is known, blocks run along the last dimension.
func (c *chooser) matrices(t *layout.Tensor) (matrices []Matrix, doubt Reason) {
	switch {
	case len(t.Shape) == 2 && c.isConv1D(t) && c.Layout == Dense:
		return []Matrix{transposedMatrix(t)}, ""
	case len(t.Shape) == 2 && c.isConv1D(t):
		doubt = NotLinear
	case len(t.Shape) == 2:
	case c.isKnownStack(t):
		return expertMatrices(t, c.stackingOf(t), c.Layout.splitsExperts()), ""
	case t.Scaled != nil && t.Scaled.Layout == layout.GPTOSS && !t.Scaled.Transposed:
	case len(t.Shape) == 3 && (strings.Contains(t.Name, "expert") || strings.Contains(t.Name, "moe")):
		doubt = UnknownOrientation
	default:
		doubt = NotMatrix
	}
	return []Matrix{wholeMatrix(t)}, doubt
}

func (c *chooser) isKnownStack(t *layout.Tensor) bool {
	return isStack(t) && t.Shape[0] <= maxExperts && c.stackingOf(t) != unknownStacking
}

// obstacle returns the reason why the scheme and the layout cannot hold t, whose matrices are all like m, or "".
func (c *chooser) obstacle(t *layout.Tensor, m *Matrix) Reason {
	height, width := blockSize(c.Scheme)
	rows, joined := m.Rows, len(t.Shape) > 2 && !c.isKnownStack(t)
	if joined {
		rows = t.Shape[len(t.Shape)-2]
	}
	switch {
	case c.Layout == GPTOSS && (!c.isKnownStack(t) || c.stackingOf(t) != interleaved):
		return NotExperts
	case c.Layout == Comfy && (!isWeight(t.Name) || len(t.Shape) != 2):
		return NotLinear
	case !c.Scheme.Fits(m.Cols):
		return Misfit
	case c.Scheme == block.FP8Channel && m.Cols > maxRow:
		return TooWide
	case (joined || !c.Layout.takesPartialBlocks()) && (rows%height != 0 || m.Cols%width != 0):
		return PartialBlocks
	}
	return ""
}

// splitWarnings tells of the groups of which the patterns leave some members out.
func splitWarnings(choices []verdict) []string {
	quantized := map[string]bool{}
	for _, c := range choices {
		if c.Reason == "" && c.unit != "" {
			quantized[c.unit] = true
		}
	}
	var split []string
	for _, c := range choices {
		if c.Reason != "" && quantized[c.unit] {
			split, quantized[c.unit] = append(split, c.unit), false
		}
	}
	if len(split) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the patterns split %s, which loaders such as vLLM fuse and need all quantized or all dense",
		andOthers(slices.Min(split), len(split)-1, "other group"))}
}

// andOthers spells `"a" and 2 other groups`.
func andOthers(first string, others int, noun string) string {
	if others == 0 {
		return fmt.Sprintf("%q", first)
	}
	return fmt.Sprintf("%q and %s", first, spell.Count(int64(others), noun))
}
