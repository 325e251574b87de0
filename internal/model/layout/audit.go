package layout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// Audit returns what the headers of a model show to be wrong: a config that disagrees with the tensors, and scales
// that scale nothing. It reads no data.
func Audit(m *model.Model) []*model.Fault {
	a := &auditor{Model: m}
	a.checkConfig()
	a.checkIdleScales()
	return a.findings
}

type auditor struct {
	*model.Model
	findings []*model.Fault
}

func (a *auditor) note(kind model.Kind, tensor, format string, args ...any) {
	a.findings = append(a.findings, a.Fault(kind, tensor, format, args...))
}

// notePatterns makes a finding of each of the config's patterns that could not be compiled.
func (a *auditor) notePatterns(unread []string) {
	for _, pattern := range unread {
		a.note(model.Unchecked, "", "the pattern %s is beyond Go's regular expressions, so the config's choice of modules is checked only in part",
			quote(pattern))
	}
}

func (a *auditor) noteDisagreement(t *model.Tensor, declared string) {
	a.note(model.BadConfig, t.Name, "is %s in the %s layout, but the config declares %s", t.DType(), t.Layout, declared)
}

// quantized yields the quantized tensors.
func (a *auditor) quantized(yield func(*model.Tensor) bool) {
	for _, t := range a.Tensors {
		if t.IsQuantized() && !yield(t) {
			return
		}
	}
}

func isDenseLinear(t *model.Tensor) bool { return t.Stored.Role == model.Plain && family.IsLinear(t) }

// checkConfig compares a directory's config with its tensors.
func (a *auditor) checkConfig() {
	if !a.IsDirectory() || slices.ContainsFunc(a.Faults, func(f *model.Fault) bool { return f.Fatal }) {
		return
	}
	if a.Component == "" { // there it is the type that the whole pipeline computes in
		a.checkDType()
	}
	a.checkSizes()
	switch q, l := a.Quantization, Declared(a.Quantization); {
	case q == nil:
		a.checkUndeclared()
	case len(a.Refusals()) == 0 && !a.IsQuantized() && expectsCodes(q):
		a.note(model.BadConfig, "", "the config declares quantized weights (%s), but no tensor is quantized", cmp.Or(q.Method, q.Algorithm))
	case Unsupported(q) != "" || !a.IsQuantized():
	case l.audit != nil:
		l.audit(a)
	default:
		a.checkLayouts(l.Name)
	}
}

// checkLayouts is the audit of a config that says no more than the name of its layout.
func (a *auditor) checkLayouts(declared string) {
	for t := range a.quantized {
		if t.Layout != declared {
			a.noteDisagreement(t, "quant_method "+quote(a.Quantization.Method))
		}
	}
}

// checkDType allows some tensors of another type, as norms and routers often are. Beside FP4 and MXFP8 all may be,
// since compressed-tensors needs bf16 to be declared for those.
func (a *auditor) checkDType() {
	key := "dtype"
	if !a.Config.Has(key) {
		key = "torch_dtype"
	}
	declared, err := narrow.ParseFormat(a.Config.Text(key))
	if err != nil {
		return
	}
	var other *model.Tensor
	for _, t := range a.Tensors {
		switch {
		case t.Layout == compressedTensorsName && t.Scaled != nil && DecodesToBF16(t.Scaled.Scheme) && declared == narrow.FormatOf[narrow.BF16]():
			return
		case t.Stored.Role != model.Plain || !t.Stored.IsFloat():
		case t.Format() == declared:
			return
		case t.Format().Width() >= 16 && len(t.Shape) >= 2 && other == nil:
			other = t
		}
	}
	if other != nil {
		a.note(model.BadConfig, "", "%s gives %s as %s, but no tensor is; %s is %s",
			a.ConfigName(), key, a.Config.Text(key), quote(other.Name), other.DType())
	}
}

// checkSizes knows the names that most decoder models share.
func (a *auditor) checkSizes() {
	size := func(key string) (n int64) {
		if a.Config.Get(key, &n) != nil {
			return 0
		}
		return n
	}
	want := []int64{size("vocab_size"), size("hidden_size")}
	if t := a.Tensor("model.embed_tokens.weight"); t != nil && t.Refusal == nil && slices.Min(want) > 0 && !slices.Equal(t.Shape, want) {
		a.note(model.BadConfig, t.Name, "is %v, but %s gives vocab_size and hidden_size as %v", t.Shape, a.ConfigName(), want)
	}
	layers := map[string]bool{}
	for _, t := range a.Tensors {
		if rest, ok := strings.CutPrefix(t.Name, "model.layers."); ok {
			number, _, _ := strings.Cut(rest, ".")
			layers[number] = true
		}
	}
	// There may be more, for speculative decoding.
	if n := size("num_hidden_layers"); len(layers) > 0 && int64(len(layers)) < n {
		a.note(model.BadConfig, "", "%s gives num_hidden_layers as %d, but there are tensors for %d", a.ConfigName(), n, len(layers))
	}
}

func (a *auditor) checkUndeclared() {
	for t := range a.quantized {
		if l := Named(t.Layout); l.needsNoConfig == nil || !l.needsNoConfig(t) {
			a.note(model.BadConfig, "", "%s is %s, but no %s in %s says so; loaders would leave out the scales",
				quote(t.Name), t.DType(), config.QuantizationKey, a.ConfigName())
			return
		}
	}
}

// checkIdleScales finds the scales of weights that are absent, or that are not quantized.
func (a *auditor) checkIdleScales() {
	for _, scale := range IdleScales(a.Model) {
		switch weight := a.Tensor(scale.Weight); {
		case weight == nil && a.IsDirectory() && len(a.Faults) == 0:
			a.note(model.BadScale, scale.Name, "scales nothing: there is no %s", quote(scale.Weight))
		case weight != nil && weight.Stored.Role == model.Plain:
			a.note(model.BadScale, weight.Name, "is %s, so the scale %s beside it is not applied", weight.DType(), quote(scale.Name))
		}
	}
}

// checkTiedHeads requires that a head which shares the embedding's weight is neither quantized nor expected to be.
func (a *auditor) checkTiedHeads(isExpected func(module string) bool) {
	const unignored = "is tied to the embedding, but the config lacks it in ignore, so loaders expect it quantized"
	switch head := a.tensorEndingIn("lm_head.weight"); {
	case head == nil && a.hasTiedHead() && !slices.ContainsFunc(family.TiedHeads(a.Model), func(name string) bool { return !isExpected(name) }):
		a.note(model.BadConfig, "lm_head.weight", unignored)
	case head != nil && head.IsQuantized() && a.Config.IsTrue("tie_word_embeddings"):
		a.note(model.BadConfig, head.Name, "is %s, but the config ties it to the embedding, which loaders put in its place", head.DType())
	}
	var vocabulary int64
	if a.Config.Get("vocab_size", &vocabulary) != nil {
		return
	}
	for _, bias := range family.LoneBiases(a.Model) {
		layers := family.HeadsOfBias(bias.Name)
		if bias.Len() == vocabulary && !slices.ContainsFunc(layers, func(name string) bool {
			return !isExpected(name) || a.Tensor(name+".weight") != nil
		}) {
			a.note(model.BadConfig, bias.Name, "is that of a head which "+unignored)
		}
	}
}

// hasTiedHead reports whether a model that stores no lm_head will have one once it is loaded.
func (a *auditor) hasTiedHead() bool {
	const key = "tie_word_embeddings" // some models are tied by default, and then say nothing
	if a.tensorEndingIn("embed_tokens.weight") == nil || a.Config.Has(key) && !a.Config.IsTrue(key) {
		return false
	}
	var architectures []string
	if a.Config.Get("architectures", &architectures) != nil || len(architectures) == 0 {
		return a.Config.IsTrue(key)
	}
	return slices.ContainsFunc(architectures, func(name string) bool {
		return strings.HasSuffix(name, "ForCausalLM") || strings.HasSuffix(name, "ForConditionalGeneration")
	})
}

func (a *auditor) tensorEndingIn(suffix string) *model.Tensor {
	for _, t := range a.Tensors {
		if strings.HasSuffix("."+t.Name, "."+suffix) {
			return t
		}
	}
	return nil
}
