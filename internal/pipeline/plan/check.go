package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// Check says why what the plan would write is not what its recipe promises, or returns nil.
func (p *Plan) Check() error {
	var convertsNothing error
	if p.Model.Component == "" { // it is enough that some component of a pipeline is converted
		convertsNothing = p.CheckConverts()
	}
	return cmp.Or(convertsNothing, p.CheckGroups(), p.checkNames(), p.checkLoneShard(), p.checkInputScales())
}

// CheckConverts refuses to write a mere copy under a name that promises the target. A copy is fine if it is in the
// target already, or if it is all that a format can give: the tensors are integers, or the patterns leave them out.
func (p *Plan) CheckConverts() error {
	if p.ConvertsAny() || slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Reason == reason.SameFormat }) {
		return nil
	}
	hasScheme, targets := p.Recipe.Layout != nil, NameTargets(p.Recipe.Targets())
	withheld := p.Where(func(s Step) bool {
		return s.Reason != reason.NotSet && (hasScheme || !s.Reason.IsAsked() && s.Reason != reason.NotFloat && s.Reason != reason.ActivationScale)
	})
	if unfit := p.Where(func(s Step) bool { return s.Reason == reason.UnfitComponent }); len(unfit) > 0 {
		withheld = unfit
	}
	switch {
	case len(withheld) > 0:
		return fmt.Errorf("%s: no tensor would be converted to %s; %s", p.Model.Path, targets, p.explainKept(withheld))
	case hasScheme:
		return fmt.Errorf("%s: there are no tensors to convert to %s", p.Model.Path, targets)
	}
	return nil
}

// AcceptLoss is the way past a tensor that would become zeros.
const AcceptLoss = "--min-snr=-inf accepts the loss"

// explainKept gives the reason that holds back most elements of some steps, and a way past it.
func (p *Plan) explainKept(steps []int) string {
	byReason := map[reason.Reason]int64{}
	for _, i := range steps {
		byReason[p.Steps[i].Reason] += p.Steps[i].Tensor.Len()
	}
	chief := slices.MaxFunc(slices.Sorted(maps.Keys(byReason)), func(a, b reason.Reason) int { return cmp.Compare(byReason[a], byReason[b]) })
	text := fmt.Sprintf("the main reason is %q", chief)
	switch chief {
	case reason.PartialBlocks:
		text += ", and --to fp8-channel takes a matrix of any shape"
	case reason.UnknownOrientation, reason.Embedding, reason.Tower, reason.NotWeight, reason.NoOperand:
		text += ", and --only overrides the choice of tensors"
	case reason.NotLinear:
		text += ", so loaders would apply no scales; --to e4m3fn gives FP8 with none"
	case reason.UnfitComponent:
		text += ", and --to e4m3fn gives FP8 with no scales, which diffusers loads"
	case reason.TooSmall:
		text += ", and " + AcceptLoss
	}
	return text
}

// checkNames finds a scale, or a split expert, whose name another tensor has, in whichever shard.
func (p *Plan) checkNames() error {
	if p.Recipe.Layout == nil || p.Traits.IsLikeInput {
		return nil
	}
	writers := make(map[string]Step, len(p.Steps))
	for _, s := range p.Steps {
		for _, h := range p.Headers(s) {
			if other, taken := writers[h.Name]; taken {
				if other.IsConverted() && other.Tensor.Name != h.Name {
					s = other
				}
				return fmt.Errorf("%s: tensor %q would be written as %q, but that name is taken; --skip leaves it dense",
					p.Model.Path, s.Tensor.Name, h.Name)
			}
			writers[h.Name] = s
		}
	}
	return nil
}

var oneOfSeveralShards = lazy.Regexp(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`)

// checkLoneShard refuses NVFP4 for one shard of several if part of a fused group may be in another. The parts
// would get different global scales, of which vLLM keeps one.
func (p *Plan) checkLoneShard() error {
	if l := p.Recipe.Layout; l == nil || !l.Fuses || p.Model.IsDirectory() || !oneOfSeveralShards().MatchString(p.Model.Path) {
		return nil
	}
	present := map[string]int{}
	for _, t := range p.Model.Tensors {
		group, _ := p.Architecture.FusedGroup(t.Name)
		present[group]++
	}
	for _, s := range p.Steps {
		if group, members := p.Architecture.FusedGroup(s.Tensor.Name); s.IsQuantizing() && s.Target.Scheme.HasGlobalScale() && present[group] < members {
			return fmt.Errorf("%s: this shard has only part of %q, whose layers must share one global scale; give the model's directory",
				p.Model.Path, group)
		}
	}
	return nil
}

// CheckReadsBack reads the headers and the config that the plan would write, as `narrow check` will. It refuses an
// output that would be misread, or that has a fault which the input does not.
func (p *Plan) CheckReadsBack() error { return p.readBack.of(p, p.preview) }

// A readBack is the outcome of that check. It is kept because a preview of many tensors takes seconds to make.
type readBack struct {
	once sync.Once
	err  error
}

func (r *readBack) of(p *Plan, preview func() (*model.Model, error)) error {
	r.once.Do(func() {
		var output *model.Model
		if output, r.err = preview(); r.err == nil {
			r.err = p.checkPreview(output)
		}
	})
	return r.err
}

func (p *Plan) checkPreview(output *model.Model) error {
	for _, s := range p.Steps {
		switch was, is := s.Tensor, output.Tensor(s.Tensor.Name); {
		case s.IsConverted() && !s.IsQuantizing() && is != nil && is.IsQuantized():
			return fmt.Errorf("%s: in %v, tensor %q would be read as codes that %q scales; --skip copies it as it is",
				p.Model.Path, s.Target, was.Name, is.Parts()[1].Name)
		case s.Action == Copied && was.IsQuantized() && (is == nil || !is.IsQuantized() || !s.Renamed && !decodesAlike(is, was)):
			return fmt.Errorf("%s: tensor %q cannot be decoded without the model's config, so a single file cannot keep it; "+
				"convert it too, or convert the directory to a directory", p.Model.Path, was.Name)
		}
	}
	faults := faultsOf(output)
	if len(faults) == 0 {
		return nil
	}
	type place struct {
		kind   model.Kind
		tensor string
	}
	inherited := map[place]bool{}
	for _, f := range faultsOf(p.Model) {
		inherited[place{f.Kind, f.Tensor}] = true
	}
	for _, f := range faults {
		if t := p.Model.Tensor(f.Tensor); !inherited[place{f.Kind, f.Tensor}] && (t == nil || t.Refusal == nil) {
			return fmt.Errorf("%s: the output would fail `narrow check`: %s", p.Model.Path, strings.TrimPrefix(f.Error(), ": "))
		}
	}
	return nil
}

// decodesAlike reports whether two tensors with the same parts have the same values.
func decodesAlike(a, b *model.Tensor) bool {
	if a.Scaled == nil || b.Scaled == nil {
		return a.DType() == b.DType()
	}
	return a.Scaled.Grid == b.Scaled.Grid
}

func faultsOf(m *model.Model) []*model.Fault { return append(m.Refusals(), layout.Audit(m)...) }
