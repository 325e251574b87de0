package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// planWarnings tells of an output that is not what its maker is likely to expect.
func (j *job) planWarnings() []warning.Warning {
	warnings := warning.Each(warning.Input, j.idleScaleWarning())
	if j.Target.IsScheme() {
		warnings = append(warnings, warning.Each(warning.Kept, j.denseWarning())...)
	} else if !j.convertsAny() {
		warnings = append(warnings, warning.New(warning.Kept, "no tensor is converted, so the output is a copy"))
	}
	if kept := j.keptFor(WouldVanish); kept != "" {
		warnings = append(warnings, warning.New(warning.Kept, "too small for %v, and kept: %s; --min-snr 0 accepts the loss", j.Target, kept))
	}
	if j.host != nil {
		warnings = append(warnings, j.host.warnings()...)
	} else if doubt := j.loaderDoubt(); doubt != "" {
		warnings = append(warnings, warning.New(warning.Loader, "no loader is known to accept the result: %s", doubt))
	}
	return warnings
}

// idleScaleWarning is "" unless some dense weight has a scale beside it.
func (j *job) idleScaleWarning() string {
	var weights []string
	for _, name := range j.model.IdleScales {
		if t := j.model.Tensor(name); t != nil && t.Stored.Role == layout.Plain && t.Stored.IsFloat() {
			weights = append(weights, name)
		}
	}
	if len(weights) == 0 {
		return ""
	}
	return fmt.Sprintf("not quantized, so the scale beside it is not applied: %s; see `narrow check`",
		andOthers(weights[0], len(weights)-1, "other weight"))
}

// denseWarning is "" unless most of the model stays dense.
func (j *job) denseWarning() string {
	var all, dense int64
	var kept []*Step
	for _, s := range j.steps {
		all += s.Tensor.Len()
		if !s.Converted() && (j.host == nil || !s.isQuantizedInput()) {
			dense, kept = dense+s.Tensor.Len(), append(kept, s)
		}
	}
	if dense <= all/2 {
		return ""
	}
	return fmt.Sprintf("%.0f%% of the elements are not quantized; %s", 100*float64(dense)/float64(all), explainKept(kept))
}

// loaderDoubt returns the first reason to think that loaders will refuse or misread the output, or "".
func (j *job) loaderDoubt() string {
	a := architectureOf(j.model.Config)
	stacksOnly := a.stacking == inputsFirst || a.stacking == interleaved
	find := func(test func(*Step) bool) (string, bool) {
		if i := slices.IndexFunc(j.steps, test); i >= 0 {
			return j.steps[i].Tensor.Name, true
		}
		return "", false
	}
	if !j.convertsAny() {
		return ""
	}
	if !j.Target.IsScheme() || j.Layout == Dense {
		name, split := find(func(s *Step) bool {
			return s.Tensor.Scaled != nil && layout.ExpertStack(s.Tensor.Name) != s.Tensor.Name
		})
		switch {
		case !j.toDirectory:
		case !j.Target.IsScheme() && j.Target.Format.Width() < 16:
			return fmt.Sprintf("its weights are %v with no scales; --to fp8-channel gives FP8 that loads", j.Target)
		case split && stacksOnly:
			return fmt.Sprintf("experts such as %q stay apart, but once dense this model has them in stacks", name)
		case j.keepsQuantization() && j.model.Quantization.Layout() == layout.ModelOpt:
			return "ModelOpt's own config does not list the layers that were decoded"
		}
		return ""
	}
	switch {
	case j.Target.Scheme == block.MXFP8E5M2:
		return "compressed-tensors has no name for e5m2 elements; --layout dense gives values that any loader takes"
	case j.model.IsDirectory && !j.toDirectory && j.Layout != Comfy:
		return "one file has no config.json to declare the scheme; give a directory as OUT"
	case !j.toDirectory:
		return ""
	case j.Layout == Comfy:
		return "ComfyUI loads single files, and other loaders do not know its layout"
	case j.model.Config == nil:
		return "the directory has no config.json to declare the scheme"
	case j.model.Config.Has("_diffusers_version"):
		return fmt.Sprintf("diffusers does not load the %v layout; --layout dense gives values that any loader takes", j.Layout)
	}
	isHead := func(s *Step) bool { return s.Converted() && strings.HasSuffix(s.Tensor.Name, "lm_head.weight") }
	if name, found := find(isHead); found && j.model.Config.IsTrue("tie_word_embeddings") {
		return fmt.Sprintf("%q is quantized, but the config ties it to the embedding", name)
	}
	if name, found := find(func(s *Step) bool {
		t := s.Tensor
		if !s.Converted() || s.matrices[0].Name != t.Name || j.Layout == GPTOSS {
			return false
		}
		return len(t.Shape) != 2 || !isWeight(t.Name) || a.isConv1D(t) || slices.Contains([]Reason{Embedding, Norm}, a.roleOf(t))
	}); found {
		return fmt.Sprintf("%q is quantized, but is not the weight of a linear layer", name)
	}
	if _, found := find(func(s *Step) bool { return isStack(s.Tensor) && s.Converted() }); found && a.stacking == interleaved && j.Layout != GPTOSS {
		return "the experts of gpt-oss load from --to mxfp4 --layout gpt-oss"
	}
	if name, found := find(func(s *Step) bool { return isStack(s.Tensor) && !s.Converted() }); found && a.stacking == inputsFirst {
		return fmt.Sprintf("%q stays a dense stack, but in a quantized model loaders look for its experts one by one", name)
	}
	return ""
}
