package destination

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// loaderWarnings gives the first reason to think that loaders will refuse or misread an output in safetensors.
func loaderWarnings(p *plan.Plan, a *family.Architecture) []warning.Warning {
	doubt := doubtAboutDense
	if l := p.Recipe.Layout; l != nil && !l.IsDense {
		doubt = doubtAboutQuantized
	}
	if text := doubt(p, a); text != "" && p.ConvertsAny() {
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

func doubtAboutDense(p *plan.Plan, a *family.Architecture) string {
	if !p.Traits.HasConfig || p.Model.Component != "" || config.IsDiffusers(p.Model.Config) {
		return ""
	}
	if s, found := firstWhere(p, func(s plan.Step) bool { return s.Target.IsFormat() && s.Target.Format.Width() < 16 }); found {
		return fmt.Sprintf("its weights are %v with no scales; --to fp8-channel gives FP8 that loads", s.Target)
	}
	isExpertApart := func(s plan.Step) bool {
		return s.Tensor.IsQuantized() && family.ExpertStack(s.Tensor.Name) != s.Tensor.Name
	}
	if a.Stacking == family.InputsFirst || a.Stacking == family.Interleaved {
		if s, found := firstWhere(p, isExpertApart); found {
			return fmt.Sprintf("experts such as %q stay apart, but once dense this model has them in stacks", s.Tensor.Name)
		}
	}
	return ""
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
	return doubtAboutExperts(p, a)
}

func doubtAboutExperts(p *plan.Plan, a *family.Architecture) string {
	var first plan.Step
	for _, s := range p.Steps {
		switch isStack := family.IsStack(s.Tensor); {
		case isStack && s.IsQuantizing() && a.Stacking == family.Interleaved && p.Recipe.Layout != layout.GPTOSS:
			return "the experts of gpt-oss load from --to mxfp4 --layout gpt-oss"
		case isStack && !s.IsQuantizing() && a.Stacking == family.InputsFirst:
			return fmt.Sprintf("%q stays a dense stack, but in a quantized model loaders look for its experts one by one", s.Tensor.Name)
		case !s.IsQuantizing() || family.Experts(s.Tensor.Name) == "":
		case first.Tensor == nil:
			first = s
		case s.Target.Scheme.ElementFormat() != first.Target.Scheme.ElementFormat():
			return fmt.Sprintf("transformers 5 takes all experts for one scheme, but %q is %s and %q is %s", first.Tensor.Name, first.To(), s.Tensor.Name, s.To())
		}
	}
	return ""
}
