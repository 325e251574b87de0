// Package plan decides what becomes of each tensor of a model, from its headers alone.
//
// [Make] turns a [Recipe] into a [Plan], under the [Policy] of a destination. A Plan is a value: it does no I/O and
// never changes. What the data shows later, such as a tensor that is too small, gives a new one through [Plan.Keep].
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A Policy is what a destination has to say about a plan.
type Policy interface {
	Traits() Traits
	// Layout returns the layout for the recipe's schemes, or nil if it has none. It fails if a target cannot be stored.
	Layout(*Recipe) (*layout.Layout, error)
	// Place returns how a tensor goes to a target, or the reason why it does not. If the user has named the tensor,
	// its role, such as that of an embedding, is no reason; its type or shape still is.
	Place(t *model.Tensor, to Target, l *layout.Layout, isNamed bool) (layout.Arrangement, reason.Reason)
}

// Traits are the ways in which destinations differ for a plan.
type Traits struct {
	// Container is that of a single file of tensors, such as "safetensors".
	Container string
	// HasConfig is set for a directory, whose config.json declares how it is quantized.
	HasConfig bool
	// HoldsOneTensor is set for a file such as .npy, where --only picks the tensor.
	HoldsOneTensor bool
	// IsLikeInput is set for GGUF from GGUF and ONNX from ONNX. Those can copy any tensor, even one that cannot
	// be decoded, and their runtimes fuse no layers.
	IsLikeInput bool
	// OnlyDecodes is set if, on a quantized model, --to bf16 means "dequantize": the dense tensors stay as they are.
	OnlyDecodes bool
	// KeepsOutOfRange is set if a tensor that would overflow is kept, and not clamped.
	KeepsOutOfRange bool
	// MakesOwnCopies is set if the destination moves the tensors that are copied, so that a run need not.
	MakesOwnCopies bool
}

// An Action is what becomes of a tensor.
type Action uint8

// Each but Converted comes with a reason.
const (
	Converted Action = iota
	Copied
	// Decoded is for a quantized tensor that is not converted, but whose layout the output cannot hold.
	Decoded
	Dropped
)

// String returns the word that reports use.
func (a Action) String() string { return [...]string{"converted", "copied", "decoded", "dropped"}[a] }

// A Step is what becomes of one tensor.
type Step struct {
	Tensor *model.Tensor
	Reason reason.Reason
	Target Target // that it is Converted or Decoded to
	Action Action
	// Arrangement says how a scheme divides it into matrices.
	Arrangement layout.Arrangement
	// Renamed is set if it is Copied into the plan's layout from another.
	Renamed bool
}

// To returns the name of the type or the scheme that the tensor ends in.
func (s Step) To() string {
	if s.Action == Converted || s.Action == Decoded {
		return s.Target.Name()
	}
	return s.Tensor.DType()
}

// IsConverted reports whether the tensor goes to its target.
func (s Step) IsConverted() bool { return s.Action == Converted }

// IsQuantizing reports whether the tensor goes to a scheme.
func (s Step) IsQuantizing() bool { return s.Action == Converted && s.Target.IsScheme() }

// copiesCodes reports whether a quantized tensor is copied, whether or not it can be decoded.
func (s Step) copiesCodes() bool {
	return s.Action == Copied && (s.Tensor.IsQuantized() || s.Tensor.Refusal != nil)
}

// A Plan has a step for each tensor. Nothing in it may be changed.
type Plan struct {
	Model        *model.Model
	Architecture *family.Architecture
	// Recipe has every default filled in. Its Layout is nil unless some target is a scheme.
	Recipe Recipe
	Traits Traits
	Steps  []Step // in the order of the model's tensors

	denseFormat   narrow.Format // for values that come from quantized tensors, where no target says
	keepsDeclared func(*model.Tensor) bool
	ruleEffects   []ruleEffect
	origins       map[*model.Tensor]origin // of each step, in a plan that Join has made
	digest        func() string

	// These follow from the steps; see derive.
	keepsInputConfig bool
	readBack         *readBack
	markers          map[*model.Shard][]*model.Stored // those that belong to no layer, and are still true of the output
}

// Make plans the conversion of a model. An error about the recipe is a [*RecipeError].
// It does not judge whether the result is worth writing: see [Plan.Check].
func Make(m *model.Model, r Recipe, policy Policy) (*Plan, error) {
	r, err := r.Resolve()
	if err != nil {
		return nil, err
	}
	if r.Layout, err = policy.Layout(&r); err != nil {
		return nil, err
	}
	p := &Plan{Model: m, Architecture: family.Of(m), Recipe: r, Traits: policy.Traits(), denseFormat: config.DType(m.Config)}
	switch {
	case layout.OfContainer(m.Container) != nil:
		p.denseFormat = f32 // no config says what else would do
	case p.changesDType():
		p.denseFormat = cmp.Or(r.Form.DType, r.To.Format)
	}
	if p.redeclares() {
		p.keepsDeclared = r.Layout.KeepsDeclared(m.Quantization)
	}
	if err := p.makeSteps(policy); err != nil {
		return nil, p.explainRefusal(err)
	}
	p.derive()
	p.digest = sync.OnceValue(p.computeDigest)
	return p, nil
}

var f32 = narrow.FormatOf[float32]()

// redeclares reports whether the output gets a config for its own layout, in place of the input's.
func (p *Plan) redeclares() bool { return p.Traits.HasConfig && p.Recipe.Layout != nil }

// changesDType reports whether a quantized directory gets another type for loaders to compute in.
func (p *Plan) changesDType() bool {
	return p.redeclares() && config.DTypeName(cmp.Or(p.Recipe.Form.DType, p.Recipe.To.Format)) != ""
}

func (p *Plan) makeSteps(policy Policy) error {
	m, r := p.Model, &p.Recipe
	// A config that cannot be rewritten is fatal too, unless patterns keep what it describes.
	if !p.Traits.IsLikeInput && (p.redeclares() || len(r.Only)+len(r.Skip)+len(r.Set) == 0) {
		if err := layout.Refusal(m); err != nil {
			return err
		}
	}
	wishes, err := p.readPatterns(policy)
	if err != nil {
		return err
	}
	p.mixWishes(wishes)
	onlyDecodes := false
	for i, t := range m.Tensors {
		onlyDecodes = onlyDecodes || p.Traits.OnlyDecodes && t.IsQuantized() && wishes[i].isOfRest() && r.To.IsFormat()
	}

	p.Steps = make([]Step, len(m.Tensors))
	broken := map[string]bool{}
	for i, t := range m.Tensors {
		wish := wishes[i]
		s, why := Step{Tensor: t, Target: wish.target}, wish.whyNot
		switch {
		case why != "":
		case t.Refusal != nil && !p.Traits.IsLikeInput:
			return t.Refusal
		default:
			s.Arrangement, why = p.place(t, wish, policy)
			if why == reason.Undecodable && m.GGUF != nil {
				return t.Refusal
			}
			if why != "" && why != reason.SameFormat {
				broken[p.GroupOf(t)] = true
			}
			if why == "" && onlyDecodes && wish.isOfRest() && wish.naming == unnamed && !t.IsQuantized() && !isBareFP8(t) {
				why = reason.NotScaled
			}
		}
		if p.Steps[i] = s; why != "" {
			p.Steps[i] = p.kept(t, why)
		}
	}
	p.keepGroups(broken, Step.IsConverted)
	p.ruleEffects = p.effectsOfRules(wishes)
	p.extract()
	p.restack()
	return nil
}

// isBareFP8 reports whether t is FP8 with no scale, as the diffusion model of an all-in-one file may be beside a scaled text encoder.
func isBareFP8(t *model.Tensor) bool { return t.Stored.Role == model.Plain && t.Format().Width() == 8 }

// place asks the policy, and then the runtimes.
func (p *Plan) place(t *model.Tensor, w wish, policy Policy) (layout.Arrangement, reason.Reason) {
	a, why := policy.Place(t, w.target, p.Recipe.Layout, w.naming != unnamed)
	if why == "" && w.naming == amongOthers {
		if _, role := policy.Place(t, w.target, p.Recipe.Layout, false); role.NeedsOwnPattern() {
			why = role
		}
	}
	if why == "" && w.naming != singledOut && w.target.Scheme != 0 {
		why = p.Recipe.Form.WhyDense(t, w.target.Scheme)
	}
	return a, why
}

// HasUnitGlobalScale reports whether a step goes to NVFP4 with its block scales alone.
func (p *Plan) HasUnitGlobalScale(s Step) bool {
	return s.IsQuantizing() && s.Target.Scheme.HasGlobalScale() &&
		(p.Recipe.Layout.HasNoGlobalScale || p.Recipe.Form.UnitExpertScale && family.Experts(s.Tensor.Name) != "")
}

// extract narrows the plan to the one tensor that --only selects, if the output has room for no more.
func (p *Plan) extract() {
	if !p.Traits.HoldsOneTensor || len(p.Recipe.Only) == 0 {
		return
	}
	selected := slices.DeleteFunc(slices.Clone(p.Steps), func(s Step) bool { return s.Reason == reason.NotSelected || s.Reason == reason.Skipped })
	if len(selected) == 1 {
		p.Steps = selected
	}
}

// explainRefusal adds a way past a tensor that cannot be decoded, if there is one.
func (p *Plan) explainRefusal(err error) error {
	fault, ok := errors.AsType[*model.Fault](err)
	switch {
	case !ok || fault.Tensor == "" || p.redeclares():
		return err
	case p.Model.GGUF != nil && p.Traits.IsLikeInput:
		return fmt.Errorf("%w; --skip copies it as it is", err)
	case p.Model.GGUF != nil:
		return fmt.Errorf("%w; --skip copies it as bytes", err)
	}
	if t := p.Model.Tensor(fault.Tensor); t != nil && t.Stored.Opaque != "" {
		return fmt.Errorf("%w; --skip copies it as bytes", err)
	}
	return fmt.Errorf("%w; --skip on it and its scales copies them as they are", err)
}

// CanCopy reports whether a quantized tensor would be copied, and not decoded, if it were left out.
func (p *Plan) CanCopy(t *model.Tensor) bool { return p.kept(t, reason.Skipped).Action == Copied }

// ConvertsAny reports whether some tensor goes to its target.
func (p *Plan) ConvertsAny() bool { return slices.ContainsFunc(p.Steps, Step.IsConverted) }

// Where returns the indexes of the steps that pass a test.
func (p *Plan) Where(test func(Step) bool) (indexes []int) {
	for i, s := range p.Steps {
		if test(s) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// All returns the index of every step.
func (p *Plan) All() []int { return p.Where(func(Step) bool { return true }) }

// tensorsWhere returns the tensors of those among some steps that pass a test.
func (p *Plan) tensorsWhere(among []int, test func(Step) bool) (tensors []*model.Tensor) {
	for _, i := range among {
		if test(p.Steps[i]) {
			tensors = append(tensors, p.Steps[i].Tensor)
		}
	}
	return tensors
}
