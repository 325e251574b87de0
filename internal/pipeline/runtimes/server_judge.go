package runtimes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A serverLoading is one server's pass over the tensors of a subject.
type serverLoading struct {
	*server
	*Subject
	own       []exception
	declared  *layout.Layout
	targeting *layout.Targeting // nil but for compressed-tensors

	firstOfGroup map[string]*model.Tensor
	schemes      []block.Scheme
	hasFP4Inputs bool
	found        map[Status]string // the first reason for each
}

func (l *serverLoading) note(status Status, format string, args ...any) {
	if l.found[status] == "" {
		l.found[status] = fmt.Sprintf(format, args...)
	}
}

// serverLayouts are those that narrow has put through the servers' loaders.
var serverLayouts = []string{layout.CompressedTensors.Name, layout.GPTOSS.Name, layout.ModelOpt.Name, "deepseek"}

var linearOnlyAlgorithms = []string{"W8A16_FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO"}

func (sv *server) judge(s *Subject) (Status, string) {
	l := &serverLoading{
		server: sv, Subject: s, own: sv.exceptionsFor(s.Config), declared: layout.Declared(s.Quantization),
		firstOfGroup: map[string]*model.Tensor{}, found: map[Status]string{},
	}
	switch i := slices.IndexFunc(s.Tensors, isUnreadable); {
	case i >= 0:
		return Fails, fmt.Sprintf("it cannot read weights in %s", s.Tensors[i].DType())
	case s.isMistralsOwn():
		return Unknown, "narrow has not checked how it loads Mistral's consolidated files"
	case !sv.knows(s.Config):
		return Unknown, "narrow does not know this architecture"
	case s.Quantization != nil && (l.declared == nil || !slices.Contains(serverLayouts, l.declared.Name) || layout.Unsupported(s.Quantization) != ""):
		return Unknown, "narrow has not checked how it loads this method of quantization"
	case s.Quantization != nil && !s.IsQuantized():
		return Unknown, "the config declares a quantization, but no weight is in a scheme that narrow knows"
	case l.declared == layout.ModelOpt && !slices.Contains(strings.Fields(sv.modelOptAlgorithms), strings.ToUpper(s.Quantization.Algorithm)):
		return Fails, fmt.Sprintf("it has no method for ModelOpt's %.40q", s.Quantization.Algorithm)
	case l.declared == layout.CompressedTensors:
		if l.targeting = layout.NewTargeting(s.Quantization); !l.targeting.IsComplete() {
			return Unknown, "the config has a pattern that narrow cannot read"
		}
	}
	for _, t := range s.Tensors {
		if l.load(t); l.found[Fails] != "" {
			break
		}
	}
	// An error stops the server before it can compute anything.
	for _, status := range []Status{Fails, Wrong, Unknown} {
		if why := l.found[status]; why != "" {
			return status, why
		}
	}
	if status, why := s.globsWeights(); status != Loads {
		return status, why
	}
	return Loads, l.worthKnowing()
}

func isUnreadable(t *model.Tensor) bool {
	return !t.IsQuantized() && t.IsFloat() && t.Format().Width() < 8
}

func (l *serverLoading) worthKnowing() string {
	var capability int
	var note string
	for _, scheme := range l.schemes {
		capability, note = max(capability, l.methods[scheme].capability), cmp.Or(note, l.methods[scheme].note)
	}
	if l.hasFP4Inputs {
		note = "and on FP4 cores from 10.0"
	}
	if l.roundsBlockScales && slices.Contains(l.schemes, block.FP8Block) && !l.isFor("vllm") {
		note = "and DeepGEMM rounds it again unless its scales are powers of two, as --for vllm writes them"
	}
	if capability == 0 {
		return ""
	}
	return strings.TrimSuffix(fmt.Sprintf("from compute capability %d.%d, %s", capability/10, capability%10, note), ", ")
}

func (l *serverLoading) load(t *model.Tensor) {
	for _, e := range l.own {
		if e.fault != nil {
			status, why := e.fault(l.Subject, t)
			l.note(status, "%s", why)
		}
	}
	isMatrix := t.IsFloat() && (family.IsStack(t) || family.IsWeight(t.Name) && (len(t.Shape) == 2 || family.MayBeStack(t)))
	switch {
	case t.Refusal != nil:
		l.note(Unknown, "narrow cannot decode %q", t.Name)
	case t.Grouped() != nil && t.Scheme() == 0:
		l.note(Unknown, "narrow has not checked how it loads integers of this kind")
	case t.IsQuantized():
		l.loadQuantized(t)
		l.join(t)
	case !isMatrix:
	case l.declared != nil:
		l.loadDense(t)
		l.join(t)
	}
}

func (l *serverLoading) loadQuantized(t *model.Tensor) {
	scheme, module, isExpert := t.Scheme(), family.Module(t.Name), family.Experts(t.Name) != ""
	m, hasMethod := l.methods[scheme]
	if !slices.Contains(l.schemes, scheme) {
		l.schemes = append(l.schemes, scheme)
	}
	l.hasFP4Inputs = l.hasFP4Inputs || scheme == block.NVFP4 && layout.HasInputScale(t)
	switch {
	case l.declared == nil:
		l.note(Fails, "the config does not declare the scales of %q", t.Name)
	case elementsOf(t) == block.MXFP8E5M2.ElementFormat():
		if l.loadCompressed(t, l.methods[block.MXFP8]); l.found[Fails] == "" {
			l.note(Wrong, "it converts elements in e5m2 to e4m3fn, which cannot hold them")
		}
	case !hasMethod:
		l.note(Fails, "it has no method for %s", t.DType())
	case l.anyOwn(func(e exception) bool { return e.cannotTake != nil && e.cannotTake(l.Config, t, scheme) }):
		l.note(Fails, "its loader for this architecture cannot take %q in %v", module, scheme)
	case l.anyOwn(func(e exception) bool { return e.isUnchecked }):
		l.note(Unknown, "narrow has not checked its loader for this architecture")
	case isExpert && slices.Contains(linearOnlyAlgorithms, strings.ToUpper(l.Quantization.Algorithm)):
		l.note(Fails, "it has no method for experts in ModelOpt's %s", l.Quantization.Algorithm)
	case isExpert && m.noExperts && l.targeting != nil:
		l.note(Fails, "it has no method for experts in %v", scheme)
	case isExpert && l.Architecture.Stacking == family.Interleaved && l.declared != layout.GPTOSS:
		status := l.onStrayName
		if scheme == block.Int4 { // whose parts vLLM passes over too
			status = Wrong
		}
		l.note(status, "it finds the experts of gpt-oss only in their own layout")
	case len(t.Shape) != 2 && l.declared != layout.GPTOSS:
		l.note(Unknown, "narrow has not checked how it loads a quantized stack")
	case l.Architecture.IsConv1D(t) && scheme == block.FP8Tensor:
		l.note(Unknown, "narrow has not checked how it loads a quantized Conv1D")
	case l.Architecture.IsConv1D(t):
		// Only a square one still has the shapes that it expects.
		l.note(map[bool]Status{true: Wrong, false: Fails}[t.Shape[0] == t.Shape[1]], "it transposes %q, but not its scales or packed codes", module)
	case !isExpert && l.buildsDense(t):
		l.note(l.onStrayName, "it builds %q dense", module)
	case !isExpert && l.Architecture.Role(t) == reason.Tower:
		l.note(Unknown, "it builds the towers of many models dense")
	default:
		l.loadCompressed(t, m)
	}
	if scheme == block.FP8Block {
		l.loadBlocks(t)
	}
}

func (l *serverLoading) anyOwn(test func(exception) bool) bool {
	return slices.ContainsFunc(l.own, test)
}

func (l *serverLoading) buildsDense(t *model.Tensor) bool {
	switch role := l.Architecture.Role(t); {
	case l.anyOwn(func(e exception) bool { return family.EndsIn(t.Name, e.quantizes) }):
		return false
	case role == reason.Head && lastWordOfLayer(t.Name) == "lm_head": // which is not of the class Linear
		return l.targeting == nil || l.targeting.ByName(family.Module(t.Name)) == nil
	case family.EndsIn(t.Name, []string{"indexer.wk"}): // DeepSeek ships it so, and both servers decode it
		return t.Scheme() != block.FP8Block
	default:
		return role != "" && role != reason.Tower || l.anyOwn(func(e exception) bool { return family.EndsIn(t.Name, e.dense) })
	}
}

func (l *serverLoading) loadBlocks(t *model.Tensor) {
	switch why := l.needsWholeBlocks(l.Subject, t); {
	case why == partialInExperts && l.refinesExpertBlocks && l.targeting == nil && t.Shape[0]%32 == 0:
		l.note(Unknown, "only some of its kernels take experts that are not in whole blocks")
	case why != "":
		l.note(Fails, "%q is %s", t.Name, why)
	}
}

func (l *serverLoading) loadCompressed(t *model.Tensor, m method) {
	if l.targeting == nil {
		return
	}
	g, isExpert := l.targeting.Describing(t), family.Experts(t.Name) != ""
	switch {
	case g == nil:
		l.note(Fails, "no group of the config describes %q", t.Name)
	case g.Inputs.Dynamic == nil && (isExpert && m.expertsNeedInputs || !isExpert && m.linearNeedsInputs):
		l.note(Fails, "it runs %q in %s only if the config quantizes its inputs too", family.Module(t.Name), t.DType())
	case isExpert && t.Scheme() == block.FP8Tensor && g.Inputs.Strategy != "tensor":
		l.note(Fails, "experts with a scale for each tensor need their inputs declared so too")
	case isExpert && m.expertsNeedOneFormat && l.Quantization.Format != g.Format:
		l.note(Fails, "it takes experts in %v only if no layer has another scheme", t.Scheme())
	case !l.isFirstOfItsGroup(t):
	case isExpert && isAmong(m.expertsDroppedIn, l.Config):
		l.note(Wrong, "its loader for this architecture passes over experts in %s", t.DType())
	case isExpert && m.expertsOnlyIn != "" && !isAmong(m.expertsOnlyIn, l.Config):
		l.note(Fails, "its loader for this architecture does not find experts in %s", t.DType())
	default:
		if chosen := l.groupFor(t); chosen == nil || chosen.Format != g.Format || chosen.Weights.Strategy != g.Weights.Strategy {
			l.note(Fails, "it looks up %q under another name, and finds another scheme", family.Module(t.Name))
		}
	}
}

// isFirstOfItsGroup spares the patterns all but one of a layer's experts.
func (l *serverLoading) isFirstOfItsGroup(t *model.Tensor) bool {
	return l.firstOfGroup[l.Architecture.Group(t.Name)] == nil
}

// otherName returns the name by which the server asks about a layer, if that is not the layer's own, or "".
func (l *serverLoading) otherName(module string) string {
	if l.anyOwn(func(e exception) bool { return e.asksByServerName }) {
		return family.ServerName(module)
	}
	return ""
}

// groupFor returns the group of a compressed-tensors config that the server picks for the layer of t, or nil.
func (l *serverLoading) groupFor(t *model.Tensor) *config.Group {
	module := family.Module(t.Name)
	names := []string{cmp.Or(l.otherName(module), module)}
	if experts := family.Experts(t.Name); experts != "" {
		names = names[:0]
		for _, projection := range l.expertNames(lastWordOfLayer(t.Name)) {
			names = append(names, experts+".0."+projection)
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return !l.targeting.Ignores(name) }) {
		return nil
	}
	if members := l.Architecture.FusedWith(t.Name); members != nil && names[0] == module && l.matchesClassFirst {
		fused := strings.TrimSuffix(module, lastWordOfLayer(t.Name)) + family.FusedName(members[0])
		return cmp.Or(l.targeting.ByName(fused), l.targeting.ByClass(), l.targeting.ByName(module))
	}
	return cmp.Or(l.targeting.ByName(names[0]), l.targeting.ByClass())
}

// loadDense finds the dense weights of a quantized model for which the server would make a quantized layer.
func (l *serverLoading) loadDense(t *model.Tensor) {
	module, experts := family.Module(t.Name), family.Experts(t.Name)
	switch {
	case l.declared == layout.GPTOSS:
		if family.IsStack(t) {
			l.note(l.onStrayName, "it takes the experts of every layer for mxfp4, and %q is dense", t.Name)
		}
	case l.anyOwn(func(e exception) bool { return e.misnames != nil && e.misnames(l.Subject, t) }):
		l.mistake(module, l.declared == layout.CompressedTensors && l.targeting.ByClass() != nil && l.targeting.ByClass().Weights.Bits < 8)
	case l.targeting == nil || !l.isFirstOfItsGroup(t):
	case experts == "" && l.otherName(module) == "" && (!family.IsDecoderProjection(module) || !l.Architecture.MayBeLinear(t)):
	default:
		if g := l.groupFor(t); g != nil {
			l.mistake(cmp.Or(experts, module), g.Weights.Bits < 8)
		}
	}
}

// mistake notes that the server takes a dense layer for quantized. It copies the values into FP8 and leaves the scales
// unset. Packed weights have another name, which it misses.
func (l *serverLoading) mistake(module string, isPacked bool) {
	status := Wrong
	if isPacked {
		status = l.onStrayName
	}
	l.note(status, "it takes %q for quantized, since the config lacks the name that it asks for", module)
}

// join compares a weight with the first of the layer that the server makes of its group.
func (l *serverLoading) join(t *model.Tensor) {
	group := l.Architecture.Group(t.Name)
	first := l.firstOfGroup[group]
	switch {
	case group == "":
	case first == nil:
		l.firstOfGroup[group] = t
	case first.IsQuantized() != t.IsQuantized() || t.IsQuantized() && first.DType() != t.DType():
		l.note(Fails, "it joins %q and %q, which are %s and %s", first.Name, t.Name, first.DType(), t.DType())
	case t.IsQuantized() && family.Experts(t.Name) == "" && haveUnequalGlobalScales(first, t):
		l.note(l.onUnequalGlobalScales, "it keeps one global scale for %q, whose members differ in theirs", group)
	}
}

// haveUnequalGlobalScales is false for an output that is only planned. Its scales cannot be read, and will be equal.
func haveUnequalGlobalScales(a, b *model.Tensor) bool {
	var scales [2]float32
	for i, t := range []*model.Tensor{a, b} {
		if t.Scaled == nil || t.Scaled.Global == nil || model.Read(scales[i:i+1], model.NewPlain(t.Scaled.Global), 0) != nil {
			return false
		}
	}
	return scales[0] != scales[1]
}
