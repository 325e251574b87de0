package plan

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
)

// mixWishes turns each wish for one of ggml's integer types into the type that llama-quantize would give the tensor.
// Its choice of tensors applies to Recipe.To, and to a rule for a mix such as q4_k_m. A rule for one type means that type.
func (p *Plan) mixWishes(wishes []wish) {
	if p.Model.GGUF == nil {
		return
	}
	mixer := family.NewMixer(p.Model)
	for i, t := range p.Model.Tensors {
		w := &wishes[i]
		if w.target.Codec == nil {
			continue
		}
		name := w.target.Codec.String()
		if w.rule == noRule || w.target.IsMedium {
			name = mixer.TypeOf(t, family.Mix{Type: name, IsMedium: w.target.IsMedium, IsCalibrated: p.Recipe.Calibrate})
		}
		w.target = p.Recipe.withRule(fitting(t, name))
	}
}

// fitting returns the target for a type or, if the tensor's rows do not fit that, for what llama-quantize falls back on.
// If they fit no blocks, a tensor that is already as small as f16 is left for the policy to keep.
func fitting(t *model.Tensor, name string) Target {
	shape := t.ShapeInFile()
	if len(shape) > 1 {
		cols := shape[len(shape)-1]
		if cols%32 != 0 && t.IsFloat() && !t.IsQuantized() && t.Format().Width() > 16 {
			return Target{Format: narrow.FormatOf[narrow.F16]()}
		}
		if fallback := family.GGMLFallbacks[name]; fallback != "" && cols%256 != 0 {
			name = fallback
		}
	}
	if name == block.Q8_0.String() {
		return Target{Scheme: block.Q8_0}
	}
	return Target{Codec: ggml.Named(name)}
}

// Targets returns the distinct targets of the recipe, and then any others that a mix has given some tensor.
func (p *Plan) Targets() []Target {
	targets := p.Recipe.Targets()
	for _, s := range p.Steps {
		if s.IsConverted() && !slices.Contains(targets, s.Target) {
			targets = append(targets, s.Target)
		}
	}
	return targets
}
