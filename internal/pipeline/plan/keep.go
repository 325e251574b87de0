package plan

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// Keep returns the plan in which the steps with the given indexes are not converted, nor those that must go with them.
func (p *Plan) Keep(reasons map[int]reason.Reason) *Plan {
	if len(reasons) == 0 {
		return p
	}
	next := *p
	next.Steps = slices.Clone(p.Steps)
	broken := map[string]bool{}
	for i, why := range reasons {
		s := p.Steps[i]
		if next.Steps[i] = p.kept(s.Tensor, why); s.IsQuantizing() || next.Steps[i].copiesCodes() {
			broken[p.GroupOf(s.Tensor)] = true
		}
	}
	next.keepGroups(broken, func(s Step) bool { return s.IsQuantizing() || s.IsConverted() && s.Tensor.IsQuantized() })
	next.derive()
	return &next
}

// kept returns the step for a tensor that is not converted. A quantized one stays in its scheme if the output can hold that.
func (p *Plan) kept(t *model.Tensor, why reason.Reason) Step {
	s := Step{Tensor: t, Action: Copied, Reason: why}
	switch {
	case !t.IsQuantized() || p.Traits.IsLikeInput:
	case why == reason.TooSmall, // one faint tensor should not leave the whole model marked as quantized
		t.IsStackOfQuantized():
		s.Action, s.Target = Decoded, Target{Format: f32}
	case layout.Named(t.Layout).Container != "": // outside GGUF or ONNX, its bytes mean nothing
		s.Action, s.Target = Decoded, Target{Format: p.denseFormat}
	case !p.redeclares() || p.keepsDeclared(t):
	case p.Recipe.Layout.Renamed(t) != nil:
		s.Renamed = true
	default:
		s.Action, s.Target = Decoded, Target{Format: p.denseFormat}
	}
	return s
}

// derive works out what follows from the choice of tensors. Only a plan that is still being made may call it.
func (p *Plan) derive() {
	p.readBack = new(readBack)
	p.decodeGroupsWhole()
	owners := map[*model.Stored]Step{}
	for i, s := range p.Steps {
		for _, companion := range s.Tensor.Companions {
			owners[companion] = s
		}
		if s.Tensor.Stored.Role == model.ActivationScale {
			p.Steps[i] = p.kept(s.Tensor, reason.ActivationScale)
		}
	}
	p.keepsInputConfig = p.needsInputsQuantization()

	// An activation scale or a marker stays with the tensor that it serves. One that serves none, such as the scale of
	// a KV cache, stays as long as the config declares the cache, or some layer as it was.
	keepsLoneScales := p.keepsInputConfig || p.redeclares() && (p.Recipe.Layout.KeepsCacheScheme(p.Model.Quantization) ||
		slices.ContainsFunc(p.Steps, func(s Step) bool { return s.copiesCodes() && !s.Renamed }))
	for i, s := range p.Steps {
		owner, isOwned := owners[s.Tensor.Stored]
		if s.Reason == reason.ActivationScale && (isOwned && (owner.Action != Copied || owner.Renamed) || !isOwned && !keepsLoneScales) {
			p.Steps[i].Action = Dropped
		}
	}
	p.markers = map[*model.Shard][]*model.Stored{}
	for stored := range p.Model.AllStored {
		if _, isOwned := owners[stored]; stored.Role == model.Marker && !isOwned && p.keepsInputConfig {
			p.markers[stored.Shard] = append(p.markers[stored.Shard], stored)
		}
	}
}

// KeepsInputConfig reports whether the output still needs the input's own quantization_config.
// It does if a quantized tensor is copied, as with --to bf16 --skip '*.down_proj.weight', or if nothing is converted.
// A directory that gets a new one for a scheme does not.
func (p *Plan) KeepsInputConfig() bool { return p.keepsInputConfig }

func (p *Plan) needsInputsQuantization() bool {
	isQuantized := p.Model.IsQuantized()
	if p.redeclares() {
		return p.Model.Quantization == nil && !isQuantized
	}
	return !p.ConvertsAny() || slices.ContainsFunc(p.Steps, func(s Step) bool {
		isBareCodes := !isQuantized && s.Tensor.IsFloat() && s.Tensor.Format().Width() <= 8
		return s.copiesCodes() || s.Action == Copied && isBareCodes
	})
}
