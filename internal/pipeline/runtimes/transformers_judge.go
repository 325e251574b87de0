package runtimes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A fromPretrained follows transformers through the tensors of a subject.
type fromPretrained struct {
	*Subject
	*family.Loading
	declared     *layout.Layout
	targeting    *layout.Targeting // nil but for compressed-tensors
	expertsGroup *config.Group     // likewise
	dtype        narrow.Format
	found        map[Status]string // the first reason for each
}

func (p *fromPretrained) note(status Status, format string, args ...any) {
	if p.found[status] == "" {
		p.found[status] = fmt.Sprintf(format, args...)
	}
}

func judgeTransformers(s *Subject) (Status, string) {
	if s.isMistralsOwn() {
		return Fails, "it does not read Mistral's consolidated files, so start from the model's model*.safetensors"
	}
	switch status, why := judgeTensors(s); {
	case status != Loads:
		return status, why
	case isAdapter(s):
		return s.findsWeights(adapterFiles)
	}
	return s.findsWeights(transformersFiles)
}

func judgeTensors(s *Subject) (Status, string) {
	if !s.IsDirectory() && !s.IsAdapter {
		s = underConfigBeside(s)
	}
	p := &fromPretrained{
		Subject: s, Loading: family.LoadingOf(s.Config), dtype: computeFormat(s.Config, s.Tensors), found: map[Status]string{},
	}
	switch q := s.Quantization; {
	case isAdapter(s):
		p.IsKnown = true // PEFT reads no quantization_config
	case q == nil, layout.Declared(q) == layout.ModelOpt: // nor does transformers read ModelOpt's
	case !slices.Contains([]*layout.Layout{layout.CompressedTensors, deepSeekLayout(), layout.GPTOSS}, layout.Declared(q)), layout.Unsupported(q) != "":
		return Unknown, "narrow has not checked how it loads this method of quantization"
	default:
		p.declared = layout.Declared(q)
	}
	if p.declared == layout.CompressedTensors {
		p.targeting, p.expertsGroup = layout.NewTargeting(s.Quantization), groupOfAllExperts(s.Quantization)
		if !p.targeting.IsComplete() || s.IsDirectory() && !s.IsQuantized() {
			return Unknown, "narrow cannot tell which layers the config quantizes"
		}
	}
	if !p.IsKnown {
		p.note(Unknown, "narrow does not know this architecture")
	}
	if p.targeting != nil && recastsBuffer(s.Config) && p.dtype.Width() < 32 {
		p.note(Fails, "in compressed-tensors its positions stay f32, but the config's dtype is %s", config.DTypeName(p.dtype))
	}
	isThere := func(t *model.Tensor) bool { return p.targeting != nil && t.IsQuantized() && p.Absent.Has(t.Name) }
	if len(p.Absent) > 0 && (p.targeting != nil || p.declared == deepSeekLayout()) && !slices.ContainsFunc(s.Tensors, isThere) {
		p.note(Fails, "in a quantized model its rule for cutting %q is invalid, unless there is such a layer", p.Absent[0])
	}
	for _, t := range s.Tensors {
		if p.load(t); p.found[Fails] != "" {
			break
		}
	}
	// An error stops it before it can compute anything.
	for _, status := range []Status{Fails, Wrong, Unknown} {
		if why := p.found[status]; why != "" {
			return status, why
		}
	}
	return Loads, ""
}

// recastsBuffer reports whether a model replaces an f32 buffer with a copy in its own dtype as it runs, as CTRL does its
// positions. compressed-tensors stores the copy into the old buffer, which so stays f32.
func recastsBuffer(c *config.Object) bool { return c.Text("model_type") == "ctrl" }

// underConfigBeside returns a lone file as part of the model in whose folder it lies.
func underConfigBeside(s *Subject) *Subject {
	m := &model.Model{Container: s.Container, Tensors: s.Tensors, Config: s.Beside}
	m.Quantization, _ = layout.ReadQuantization(m) // one that cannot be read declares nothing
	return &Subject{Model: m, Architecture: family.Of(m)}
}

// groupOfAllExperts returns the one group by which transformers decodes every expert that it joins, dense or not.
func groupOfAllExperts(q *config.Quantization) *config.Group {
	namesExperts := func(target string) bool {
		return strings.HasPrefix(target, "re:") && strings.Contains(target, "experts")
	}
	isNoPattern := func(target string) bool { return !strings.HasPrefix(target, "re:") }
	for _, wanted := range []func(string) bool{namesExperts, isNoPattern, func(string) bool { return true }} {
		for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
			if g := q.Groups[name]; g.Weights != nil && slices.ContainsFunc(g.Targets, wanted) {
				return &g
			}
		}
	}
	return nil
}

func (p *fromPretrained) load(t *model.Tensor) {
	home := homeOf(t, p.Architecture, p.Loading, p.targeting != nil)
	_, _, isNumbered := family.NumberedExpert(t.Name)
	switch {
	case t.Refusal != nil:
		p.note(Unknown, "narrow cannot decode %q", t.Name)
	case t.Grouped() != nil && t.Scheme() == 0:
		p.note(Unknown, "narrow has not checked how it loads integers of this kind")
	case !t.IsFloat():
	case !t.IsQuantized() && t.Format().Width() < 8:
		p.note(Fails, "it cannot read weights in %s", t.DType())
	case t.IsQuantized() && (p.declared == nil || t.Layout != p.declared.Name):
		p.loadWithoutScales(t)
	case home == inWholeStack && isNumbered:
		p.note(Wrong, "it wants %q in stacks, and leaves them at their initial values", family.Experts(t.Name))
	case p.Converted.Has(t.Name) && family.IsWeight(t.Name) && len(p.Names(family.Module(t.Name))) > 1 &&
		(p.declared == deepSeekLayout() || p.targeting != nil && !t.IsQuantized()):
		p.note(Fails, "in a quantized model it cuts %q into pieces only if those keep their scales", family.Module(t.Name))
	case p.declared == deepSeekLayout() && t.IsQuantized():
		p.loadDeepSeek(t, home)
	case p.targeting == nil:
	case family.IsStack(t) && home == inLinearLayer && p.Architecture.IsApartOnceQuantized:
		p.note(Wrong, "in a quantized model it looks for %q one by one", family.Experts(t.Name))
	case home == inJoinedStack && isNumbered && family.IsWeight(t.Name):
		p.loadExpert(t)
	case t.IsQuantized():
		p.loadCompressed(t)
	case p.expertsGroup != nil && p.expertsGroup.Weights.Bits < 8 && family.IsWeight(t.Name) && p.Converted.Has(t.Name):
		p.note(Fails, "beside 4-bit layers it looks for %q only packed", family.Module(t.Name))
	case home == inLinearLayer && len(t.Shape) == 2:
		p.loadDense(t)
	}
}

// loadWithoutScales is for a layout that the config does not declare, or that transformers does not know.
func (p *fromPretrained) loadWithoutScales(t *model.Tensor) {
	status := Wrong
	if t.Stored.Name == t.Name && !slices.Equal(t.Stored.Shape, t.Shape) {
		status = Fails // packed codes under the weight's own name
	}
	switch {
	case isAdapter(p.Subject):
		p.note(status, "PEFT applies no scales to an adapter")
	case p.IsDirectory():
		p.note(status, "it applies no scales in the %s layout under this config", t.Layout)
	default:
		p.note(status, "the config beside the file does not declare its scales")
	}
}

// loadDeepSeek decodes the weight as it loads, but on a GPU with FP8, where it replaces the layer.
func (p *fromPretrained) loadDeepSeek(t *model.Tensor, home expertHome) {
	const height = "without an FP8 GPU it takes all blocks for whole, and %q has partial ones"
	switch g := t.Scaled.Grid; {
	case family.IsStack(t), home == inLinearLayer && p.Reshapes(family.Module(t.Name)):
		p.note(Unknown, "narrow has not checked whether it finds the scales of %q", t.Name)
	case len(t.Shape) != 2:
		p.note(Wrong, "it applies no scales to %q, which is no linear layer", t.Name)
	case g.Rows%blocksIn(g.Rows, g.Block.Rows) != 0, g.Cols%blocksIn(g.Cols, g.Block.Cols) != 0:
		p.note(Fails, height, t.Name)
	case g.Rows > g.Block.Rows && g.Rows%g.Block.Rows != 0, g.Cols > g.Block.Cols && g.Cols%g.Block.Cols != 0:
		p.note(Wrong, height, t.Name)
	case home == inLinearLayer && (!isLinear(t, p.Loading) || p.Unreplaced.Has(t.Name) || p.Shared.Has(t.Name) || p.Unscaled.Has(t.Name)):
		p.note(Wrong, "on a GPU it applies no scales to %q, which it does not replace", t.Name)
	}
}

func blocksIn(length, block int64) int64 { return max((length+block-1)/max(block, 1), 1) }

func (p *fromPretrained) loadExpert(t *model.Tensor) {
	if p.expertsGroup == nil {
		return
	}
	w, experts := p.expertsGroup.Weights, family.Experts(t.Name)
	switch {
	case !t.IsQuantized():
		if w.Bits < 8 {
			p.note(Fails, "beside 4-bit layers it looks only for packed experts, and %q are dense", experts)
		}
	case w.Bits != elementsOf(t).Width(), w.Bits < 8 && w.Block() != model.BlockOf(t.Scheme()):
		p.note(Fails, "it takes all experts for one scheme, and %q differ from the rest", experts)
	case !p.HasUnitGlobalScale(t):
		p.note(Wrong, "it drops the global scale of NVFP4 experts")
	case w.Bits == 8 && t.Scaled.Scheme != block.FP8Channel && t.Scaled.Scales.Len() > 1:
		p.note(Fails, "it cannot decode experts in %s", t.DType())
	}
}

// groupFor returns the group of the config that transformers applies to the layer of t, or nil.
// Of a layer that is cut into pieces, it goes by the first that has one.
func (p *fromPretrained) groupFor(t *model.Tensor) *config.Group {
	module := family.Module(t.Name)
	for _, name := range p.Names(module) {
		names := p.FullNames(name)
		if strings.HasSuffix("."+module, "."+name) && !strings.Contains(module, "_model.") {
			names = append(names, module)
		}
		if slices.ContainsFunc(names, p.targeting.Ignores) {
			continue
		}
		for _, name := range names {
			if g := p.targeting.ByName(name); g != nil {
				return g
			}
		}
		if g := p.targeting.ByClass(); g != nil && isLinear(t, p.Loading) {
			return g
		}
	}
	return nil
}

func (p *fromPretrained) loadCompressed(t *model.Tensor) {
	scheme, module, g := t.Scheme(), family.Module(t.Name), p.groupFor(t)
	isEmbedding := len(t.Shape) == 2 && p.Architecture.Role(t) == reason.Embedding
	hasOneScale := scheme == block.FP8Tensor || scheme.HasGlobalScale()
	switch {
	case !p.IsKnown:
	case isEmbedding && g != nil:
		p.note(Unknown, "narrow has not checked how it loads a quantized embedding")
	case !isLinear(t, p.Loading):
		p.note(Wrong, "it applies no scales to %q, which is no linear layer", t.Name)
	case g != nil && g.Weights.Bits < 8 && p.Read.Has(t.Name):
		p.note(Fails, "it reads the weight of %q before it decodes it, and a 4-bit layer has none until then", module)
	case g != nil && p.InEncoder(module):
		p.note(Fails, "generate() runs the encoder before its weights are decoded, unless the model has been called once")
	case p.Widened.Has(t.Name) && !layout.DecodesToBF16(scheme) && p.dtype.Width() < 32:
		p.note(Fails, "it decodes %q to f32, which its inputs are not", module)
	case p.Unscaled.Has(t.Name):
		p.note(Wrong, "it renames the weight of %q, but not its scales", module)
	case g == nil:
		p.note(Wrong, "it knows %q by a name that the config does not quantize", module)
	case g != p.targeting.Describing(t) && !isSameMethod(g, p.targeting.Describing(t)):
		p.note(Wrong, "it knows %q by a name for which the config has another scheme", module)
	case p.Shared.Has(t.Name):
		p.note(map[bool]Status{true: Fails, false: Wrong}[isPacked(scheme)], "it ties other layers to %q, but not to its scales", module)
	case layout.DecodesToBF16(scheme) && p.dtype != bf16:
		p.note(Fails, "it decodes %v to bf16, but the config's dtype is %s", scheme, config.DTypeName(p.dtype))
	case !isPacked(scheme) && t.Scaled.ElementFormat != narrow.FormatOf[narrow.E4M3FN]():
		p.note(Wrong, "it casts elements in %v to e4m3fn, which they overflow", t.Scaled.ElementFormat)
	case g.Weights.Strategy == "block" && (t.Shape[0]%t.Scaled.Grid.Block.Rows != 0 || t.Shape[1]%t.Scaled.Grid.Block.Cols != 0):
		p.note(Fails, "it takes only whole blocks, and %q has partial ones", t.Name)
	case !p.Reshapes(module):
	case len(p.Names(module)) > 1 && hasOneScale:
		p.note(Wrong, "it cuts %q into pieces, and only one gets the scale of the whole", module)
	case p.Converted.Has(t.Name) && scheme == block.Int4:
		p.note(Fails, "it cuts or joins %q, and its weight_shape as if that were a weight", module)
	case p.Converted.Has(t.Name) && hasOneScale:
		p.note(Fails, "it joins %q with another layer, and cannot join their scales", module)
	case !p.Converted.Has(t.Name) || scheme == block.FP8Block:
		p.note(Unknown, "it cuts or joins %q, and narrow has not checked what becomes of the scales", module)
	}
}

func isSameMethod(a, b *config.Group) bool {
	return b != nil && a.Format == b.Format && a.Weights.Strategy == b.Weights.Strategy
}

// loadDense finds a dense weight for which transformers makes a quantized layer.
func (p *fromPretrained) loadDense(t *model.Tensor) {
	module := family.Module(t.Name)
	// The table has only the layers of one class of each model, so a name must also look like that of a linear layer.
	isSurelyLinear := isLinear(t, p.Loading) && p.Architecture.MayBeLinear(t)
	if !p.IsKnown || !isSurelyLinear {
		return
	}
	switch g := p.groupFor(t); {
	case g == nil:
	case g.Weights.Bits < 8 && p.Read.Has(t.Name):
		p.note(Fails, "it takes %q for quantized, since ignore lacks the name that it gives it", module)
	default:
		p.note(Wrong, "it takes %q for quantized, since ignore lacks the name that it gives it", module)
	}
}
