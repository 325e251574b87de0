package plan

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// Warnings tells of an output that is not what its maker is likely to expect.
func (p *Plan) Warnings() []warning.Warning {
	warnings := slices.Concat(p.idleRules(), warning.Each(warning.Input, p.idleScaleWarning()))
	if p.Recipe.To.IsScheme() {
		warnings = append(warnings, warning.Each(warning.Kept, p.denseWarning())...)
	} else if !p.ConvertsAny() && !p.Model.IsView() {
		warnings = append(warnings, warning.New(warning.Kept, "no tensor is converted, so the output is a copy"))
	}
	if kept := p.KeptFor(reason.TooSmall); kept != "" {
		warnings = append(warnings, warning.New(warning.Kept, "too small for %s, and kept: %s; %s", NameTargets(p.Recipe.Targets()), kept, AcceptLoss))
	}
	return warnings
}

// KeptFor names the tensors that are kept for a reason, as in `"w" and 2 other tensors`, or returns "".
func (p *Plan) KeptFor(why reason.Reason) string {
	kept := p.Where(func(s Step) bool { return s.Reason == why })
	if len(kept) == 0 {
		return ""
	}
	return spell.AndOthers(p.Steps[kept[0]].Tensor.Name, len(kept)-1, "other tensor")
}

// idleScaleWarning is "" unless some dense weight has a scale beside it.
func (p *Plan) idleScaleWarning() string {
	var weights []string
	for _, scale := range layout.IdleScales(p.Model) {
		if t := p.Model.Tensor(scale.Weight); t != nil && t.Stored.Role == model.Plain && t.IsFloat() {
			weights = append(weights, t.Name)
		}
	}
	if len(weights) == 0 {
		return ""
	}
	return fmt.Sprintf("not quantized, so the scale beside it is not applied: %s; see `narrow check`",
		spell.AndOthers(weights[0], len(weights)-1, "other weight"))
}

// denseWarning is "" unless most of the model stays dense.
func (p *Plan) denseWarning() string {
	kept := p.Where(func(s Step) bool { return !s.IsConverted() && !s.copiesCodes() })
	var all, dense int64
	for _, s := range p.Steps {
		all += s.Tensor.Len()
	}
	for _, i := range kept {
		dense += p.Steps[i].Tensor.Len()
	}
	if dense <= all/2 {
		return ""
	}
	return fmt.Sprintf("%.0f%% of the elements are not quantized; %s", 100*float64(dense)/float64(all), p.explainKept(kept))
}
