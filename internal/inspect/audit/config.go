package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// checkConfig compares a directory's config with its tensors.
func (a *auditor) checkConfig() {
	m, q := a.model, a.model.Quantization
	if !m.IsDirectory || slices.ContainsFunc(m.Faults, func(f *layout.Fault) bool { return f.Fatal }) {
		return
	}
	a.checkDType()
	a.checkSizes()
	switch {
	case q == nil:
		a.checkUndeclared()
	case len(m.Refusals()) == 0 && !m.IsScaled() && declaresScaledWeights(q):
		a.note(layout.BadConfig, "", "the config declares quantized weights (%s), but no tensor is quantized", cmp.Or(q.Method, q.Algorithm))
	case q.Unsupported() != "" || !m.IsScaled():
	case q.Layout() == layout.CompressedTensors:
		a.checkCompressedTensors()
	default:
		for _, t := range m.Tensors {
			if t.Scaled != nil {
				a.checkDeclared(t)
			}
		}
		if q.Layout() == layout.DeepSeek {
			a.checkExempted()
		}
	}
}

func declaresScaledWeights(q *layout.Quantization) bool {
	switch q.Layout() {
	case layout.CompressedTensors:
		return q.IsCompressed() && len(weightGroups(q)) > 0
	case layout.ModelOpt:
		return q.Algorithm != ""
	}
	return q.Layout() != ""
}

// checkDType allows some tensors of another type, as norms and routers often are.
func (a *auditor) checkDType() {
	key := "dtype"
	if !a.model.Config.Has(key) {
		key = "torch_dtype"
	}
	declared, err := narrow.ParseFormat(a.model.Config.Text(key))
	if err != nil {
		return
	}
	var other *layout.Tensor
	for _, t := range a.model.Tensors {
		switch {
		case t.Stored.Role != layout.Plain || !t.Stored.IsFloat():
		case t.Format() == declared:
			return
		case t.Format().Width() >= 16 && len(t.Shape) >= 2 && other == nil:
			other = t
		}
	}
	if other != nil {
		a.note(layout.BadConfig, "", "%s gives %s as %s, but no tensor is; %s is %s",
			layout.ConfigName, key, a.model.Config.Text(key), quote(other.Name), other.DType())
	}
}

// checkSizes knows the names that most decoder models share.
func (a *auditor) checkSizes() {
	size := func(key string) (n int64) {
		if a.model.Config.Get(key, &n) != nil {
			return 0
		}
		return n
	}
	want := []int64{size("vocab_size"), size("hidden_size")}
	if t := a.model.Tensor("model.embed_tokens.weight"); t != nil && t.Refusal == nil && slices.Min(want) > 0 && !slices.Equal(t.Shape, want) {
		a.note(layout.BadConfig, t.Name, "is %v, but %s gives vocab_size and hidden_size as %v", t.Shape, layout.ConfigName, want)
	}
	layers := map[string]bool{}
	for _, t := range a.model.Tensors {
		if rest, ok := strings.CutPrefix(t.Name, "model.layers."); ok {
			number, _, _ := strings.Cut(rest, ".")
			layers[number] = true
		}
	}
	// There may be more, for speculative decoding.
	if n := size("num_hidden_layers"); len(layers) > 0 && int64(len(layers)) < n {
		a.note(layout.BadConfig, "", "%s gives num_hidden_layers as %d, but there are tensors for %d", layout.ConfigName, n, len(layers))
	}
}

func (a *auditor) checkUndeclared() {
	for _, t := range a.model.Tensors {
		// ComfyUI's files and OpenAI's own speak for themselves.
		if t.Scaled != nil && t.Scaled.Layout != layout.Comfy && !strings.HasSuffix(t.Stored.Name, ".blocks") {
			a.note(layout.BadConfig, "", "%s is %s, but no %s in %s says so; loaders would leave out the scales",
				quote(t.Name), t.DType(), layout.QuantizationKey, layout.ConfigName)
			return
		}
	}
}

// checkDeclared compares a scaled tensor with a config that declares one scheme for the whole model.
func (a *auditor) checkDeclared(t *layout.Tensor) {
	q, s := a.model.Quantization, t.Scaled
	declared, agrees := "quant_method "+quote(q.Method), s.Layout == q.Layout()
	switch q.Layout() {
	case layout.DeepSeek:
		if len(q.BlockSize) == 0 { // then the method is also AutoFP8's, with its weight_scale
			agrees = strings.HasPrefix(s.Scheme, "fp8-")
		} else {
			declared = fmt.Sprintf("%s with blocks of %v", declared, q.BlockSize)
			agrees = agrees && (s.Scheme == block.FP8Block.String() || len(q.BlockSize) == 2 && isOneBlock(t, q.BlockSize))
		}
		if agrees && q.Activations == "static" && !s.HasInputScale() {
			a.note(layout.MissingScale, t.Name, "has no input_scale, which activation_scheme \"static\" needs")
		}
	case layout.ModelOpt:
		if scheme, known := map[string]string{"FP8": "fp8-tensor", "NVFP4": "nvfp4"}[q.Algorithm]; known {
			// Stacked experts have a scale each.
			declared, agrees = "quant_algo "+quote(q.Algorithm), agrees && (s.Scheme == scheme || len(t.Shape) > 2)
		}
	}
	if !agrees {
		a.note(layout.BadConfig, t.Name, "is %s in the %s layout, but the config declares %s", s.Scheme, s.Layout, declared)
	}
}

func isOneBlock(t *layout.Tensor, size []int64) bool {
	return len(t.Shape) == 2 && t.Shape[0] <= size[0] && t.Shape[1] <= size[1]
}

// checkExempted compares the layers that quant_method "fp8" exempts with those that are dense. Loaders differ in how
// they match a name, so only what none of them would accept is a finding.
func (a *auditor) checkExempted() {
	q := a.model.Quantization
	exempt := newPatterns(slices.Concat(q.NotConverted, q.Ignored))
	a.notePatterns(exempt.unread)
	for _, t := range a.model.Tensors {
		switch module := layout.Module(t.Name); {
		case t.Scaled != nil && exempt.names[module]:
			a.note(layout.BadConfig, t.Name, "is %s, but the config exempts it, so loaders would leave out its scales", t.DType())
		case len(exempt.unread) == 0 && a.isDenseLinear(t) && decoderProjection().MatchString(module) && !exempt.matchPart(module):
			a.note(layout.BadConfig, t.Name, "is %s, but the config lacks it in modules_to_not_convert, so loaders expect it quantized", t.DType())
		}
	}
}

// decoderProjection matches layers that every loader quantizes unless it is told not to. Some spare towers and the like unasked.
var decoderProjection = lazy.Regexp(`^model\.layers\.\d+\.(self_attn|mlp)\.(.*\.)?(q|k|v|o|gate|up|down)_proj$`)
