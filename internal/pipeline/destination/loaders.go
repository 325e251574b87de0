package destination

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// loaderWarnings gives the first reason to think that loaders will refuse or misread an output in safetensors.
func loaderWarnings(p *plan.Plan, a *family.Architecture) []warning.Warning {
	if l := p.Recipe.Layout; l == nil || l.IsDense {
		return nil
	}
	if text := doubtAboutQuantized(p, a); text != "" && p.ConvertsAny() {
		return []warning.Warning{warning.New(warning.Loader, "no loader is known to accept the result: %s", text)}
	}
	return nil
}

// firstWhere returns the first step that passes a test.
func firstWhere(p *plan.Plan, test func(plan.Step) bool) (plan.Step, bool) {
	if i := slices.IndexFunc(p.Steps, test); i >= 0 {
		return p.Steps[i], true
	}
	return plan.Step{}, false
}

func doubtAboutQuantized(p *plan.Plan, a *family.Architecture) string {
	l, inDirectory := p.Recipe.Layout, p.Traits.HasConfig
	for _, scheme := range plan.SchemesOf(p.Recipe.Targets()) {
		if doubt := l.Doubt(scheme, inDirectory); doubt != "" {
			return doubt
		}
	}
	switch {
	case p.Model.IsDirectory() && !inDirectory && l.NeedsConfig():
		return "one file has no config.json to declare the scheme; give a directory as OUT"
	case !inDirectory:
		return ""
	case p.Model.Config == nil:
		return "the input has no config.json, so the output's declares the scheme but not the model"
	}
	isOdd := func(s plan.Step) bool {
		return s.IsQuantizing() && s.Arrangement == layout.ByRows && !a.MayBeLinear(s.Tensor)
	}
	if s, found := firstWhere(p, isOdd); found {
		return fmt.Sprintf("%q is quantized, but is not the weight of a linear layer", s.Tensor.Name)
	}
	return ""
}
