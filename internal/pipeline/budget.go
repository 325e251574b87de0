package pipeline

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/pipeline/calibrate"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// ladderFor returns the targets that a budget chooses among, from the narrowest, which --to replaces, to the widest.
func ladderFor(m *model.Model) (ladder []plan.Target) {
	names := []string{"nvfp4", "fp8-channel", "keep"}
	if m.Container == model.GGUF {
		names = []string{"iq4_xs", "q5_k", "q6_k", "q8_0"}
	}
	for _, name := range names {
		t, _ := plan.ParseTarget(name) // they are all known
		ladder = append(ladder, t)
	}
	return ladder
}

// A budget is the choice of targets for --bits or --size.
type budget struct {
	base  *Job
	units []*unit
	plans []*plan.Plan // with every unit on one rung; the first is the base's, or that with some tensors kept
	// weights is how many --bits is for: those that the base quantizes, by the names of their tensors.
	weights   int64
	quantized map[string]bool
}

// A unit is the weights that must have one target.
type unit struct {
	steps    []int // of the base
	patterns []string
	isExpert bool
	options  []option // by size; the first is the base's
}

type option struct {
	target plan.Target
	rung   int
	steps  []int // in the plan of that rung
	bytes  int64
	kl     float64
}

// newBudget finds what each unit of a job's plan may become, and refuses a budget that is too small.
func newBudget(base *Job, p *plan.Plan, n *forward.Network) (*budget, error) {
	work := calibrate.Job{Plan: p, Original: n}
	linear, embedding := work.Linear(), work.Embedding()
	b, byGroup := &budget{base: base, plans: []*plan.Plan{p}, quantized: map[string]bool{}}, map[string]*unit{}
	for _, i := range p.Where(plan.Step.IsQuantizing) {
		t := p.Steps[i].Tensor
		if b.weights, b.quantized[t.Name] = b.weights+t.Len(), true; !linear[i] && i != embedding {
			continue
		}
		group := p.GroupOf(t)
		u := byGroup[group]
		if u == nil || group == "" {
			u = &unit{isExpert: len(t.Shape) > 2 || family.Experts(t.Name) != "", options: []option{{}}}
			b.units, byGroup[group] = append(b.units, u), u
		}
		if pattern := patternFor(t, group != ""); !slices.Contains(u.patterns, pattern) {
			u.patterns = append(u.patterns, pattern)
		}
		u.steps = append(u.steps, i)
		u.options[0] = option{steps: u.steps, bytes: u.options[0].bytes + p.BytesOut(p.Steps[i])}
	}
	if room, err := b.roomIn(base, p); err != nil {
		return nil, err
	} else if room < 0 {
		return nil, b.tooSmall(-room)
	}
	for _, target := range ladderFor(p.Model)[1:] {
		b.addRung(target)
	}
	b.units = slices.DeleteFunc(b.units, func(u *unit) bool { return len(u.options) == 1 })
	return b, nil
}

// patternFor matches a tensor alone or, if it is an expert's and they go together, all the experts of its layer.
func patternFor(t *model.Tensor, isGrouped bool) string {
	name, glob, expression := t.Name, "", "$"
	if experts := family.Experts(t.Name); experts != "" && isGrouped {
		name, glob, expression = experts+".", "*", ""
	}
	if strings.ContainsAny(name, `*?[]{}\:`) {
		return "re:" + regexp.QuoteMeta(name) + expression
	}
	return name + glob
}

// recipeWith returns the base's with rules for some units. The user's own rules come first, and so win.
func (b *budget) recipeWith(r plan.Recipe, choice func(i int) (plan.Target, bool)) plan.Recipe {
	r.Set, r.Bits, r.Size = slices.Clone(r.Set), 0, 0
	for i, u := range b.units {
		for _, pattern := range u.patterns {
			if target, isChosen := choice(i); isChosen {
				r.Set = append(r.Set, plan.Rule{Match: pattern, To: target})
			}
		}
	}
	if !r.Calibrate {
		r.Study, r.Seed = plan.Study{Activations: r.Activations}, 0
	}
	return r
}

// addRung makes a target an option of the units that the layout and the runtimes let have it beside the others.
func (b *budget) addRung(target plan.Target) {
	base := b.base
	accepts := map[bool]bool{}
	for _, isExpert := range []bool{false, true} {
		// A layer has four dense units or fewer, so every fifth shows each of them in the target, beside others that are not.
		isTried, seen := make([]bool, len(b.units)), 0
		for i, u := range b.units {
			if u.isExpert == isExpert {
				isTried[i], seen = seen%5 == 0, seen+1
			}
		}
		if seen > 0 {
			j, err := chooseForm(base.Plan.Model, b.recipeWith(base.asked, func(i int) (plan.Target, bool) { return target, isTried[i] }), destination.Options{Path: base.options.Path})
			accepts[isExpert] = err == nil && j.merit() >= base.merit()
		}
	}
	r := b.recipeWith(base.Plan.Recipe, func(i int) (plan.Target, bool) { return target, accepts[b.units[i].isExpert] })
	p, err := plan.Make(base.Plan.Model, r, base.destination)
	if err != nil {
		return // the layout cannot hold it
	}
	stepOf := map[*model.Tensor]int{}
	for i, s := range p.Steps {
		stepOf[s.Tensor] = i
	}
	for _, u := range b.units {
		o := option{target: target, rung: len(b.plans)}
		for _, i := range u.steps {
			if i, ok := stepOf[base.Plan.Steps[i].Tensor]; ok {
				o.steps, o.bytes = append(o.steps, i), o.bytes+p.BytesOut(p.Steps[i])
			}
		}
		if len(o.steps) == len(u.steps) && o.bytes > u.options[len(u.options)-1].bytes {
			u.options = append(u.options, o)
		}
	}
	b.plans = append(b.plans, p)
}

// roomIn returns how many bytes a job's output is under the budget, if it follows a plan.
func (b *budget) roomIn(j *Job, p *plan.Plan) (int64, error) {
	r := &b.base.Plan.Recipe
	if r.Size > 0 {
		size, err := destination.SizeOf(j.destination, p)
		return r.Size - size, err
	}
	return int64(r.Bits*float64(b.weights)/8) - b.bytesIn(p), nil
}

// bytesIn returns the size in a plan of the weights that --bits is for.
func (b *budget) bytesIn(p *plan.Plan) (size int64) {
	for _, s := range p.Steps {
		if b.quantized[s.Tensor.Name] {
			size += p.BytesOut(s)
		}
	}
	return size
}

func (b *budget) tooSmall(excess int64) error {
	p, kept := b.base.Plan, ""
	if b.plans[0] != p {
		kept = ", since some tensors are too small for it and are kept; --min-snr=-inf converts them too"
	}
	if r := &p.Recipe; r.Size > 0 {
		return &plan.RecipeError{Key: "size", Err: fmt.Errorf("%s: --size %d cannot be met; with %s the least is %d bytes (%s)%s",
			p.Model.Path, r.Size, r.To.Name(), r.Size+excess, humanize.IBytes(uint64(r.Size+excess)), kept)}
	}
	least := p.Recipe.Bits + 8*float64(excess)/float64(b.weights)
	return &plan.RecipeError{Key: "bits", Err: fmt.Errorf("%s: --bits %g cannot be met; with %s and its scales the least is %g",
		p.Model.Path, p.Recipe.Bits, p.Recipe.To.Name(), math.Ceil(1000*least)/1000)}
}

// fit measures the units, and returns the job with the least KL that is within the budget.
func (b *budget) fit(ctx context.Context, work calibrate.Job) (*Job, error) {
	o := b.base.options
	o.Resume = o.Resume && b.base.destination.Progress() != nil // a file resumes only the study
	room, err := b.roomIn(b.base, b.plans[0])
	if err == nil {
		err = b.measure(ctx, work)
	}
	// Each rule makes the config longer, other targets may bring another form, and a tensor may be too small for its own.
	for step := int64(1); err == nil; step *= 2 {
		chosen := allocate(b.units, room)
		r := b.recipeWith(b.base.asked, func(i int) (plan.Target, bool) { return b.units[i].options[chosen[i]].target, chosen[i] > 0 })
		var j *Job
		var p *plan.Plan
		var left int64
		if j, err = newJob(b.base.Plan.Model, r, o); err == nil {
			_, p, err = j.screen(ctx, run.Options{Runner: work.Runner})
		}
		if err == nil {
			left, err = b.roomIn(j, p)
		}
		if err == nil && left >= 0 {
			return j, nil
		}
		if err == nil && slices.Max(append(chosen, 0)) == 0 { // a file that is copied has grown
			return nil, b.tooSmall(-left)
		}
		room += left * step
	}
	return nil, err
}

// measure finds the KL of each option. That of the narrowest takes a run of the model. KL grows as the square of a small
// error, so the others follow from how much less they change the weights.
func (b *budget) measure(ctx context.Context, work calibrate.Job) error {
	var steps [][]int
	for _, u := range b.units {
		steps = append(steps, u.steps)
	}
	if work.Plan = b.plans[0]; work.Embedding() >= 0 {
		var err error
		if work.Plain, err = openResult(ctx, work, nil); err != nil {
			return err
		}
		defer work.Plain.Model.Close()
	}
	harms, err := work.Harms(ctx, steps)
	if err != nil {
		return err
	}
	runs := run.NewSet(b.plans, run.Options{Runner: work.Runner, ReportsTotalLoss: true})
	for rung, p := range b.plans {
		if err := runs[rung].Measure(ctx, p, p.Where(plan.Step.IsQuantizing)); err != nil {
			return err
		}
	}
	noiseOf := func(o option) (noise float64) {
		for _, i := range o.steps {
			if f := runs[o.rung].Figures[i]; f != nil {
				noise += f.Loss.Noise()
			}
		}
		return noise
	}
	for i, u := range b.units {
		for k, o := range u.options {
			if narrowest := noiseOf(u.options[0]); narrowest > 0 {
				u.options[k].kl = harms[i] * noiseOf(o) / narrowest
			}
		}
	}
	return nil
}

// allocate returns an option for each unit. While there is room, it takes the one that saves most KL for its bytes.
// Some unit always stays quantized.
func allocate(units []*unit, room int64) (chosen []int) {
	chosen = make([]int, len(units))
	for quantized := len(units); ; {
		bestUnit, bestOption, bestGain := -1, 0, 0.0
		for i, u := range units {
			now := u.options[chosen[i]]
			for k, o := range u.options {
				if extra := o.bytes - now.bytes; extra > 0 && extra <= room && (o.target.IsScheme() || quantized > 1) {
					if gain := (now.kl - o.kl) / float64(extra); gain > bestGain {
						bestUnit, bestOption, bestGain = i, k, gain
					}
				}
			}
		}
		if bestUnit < 0 {
			return chosen
		}
		options := units[bestUnit].options
		room, chosen[bestUnit] = room-(options[bestOption].bytes-options[chosen[bestUnit]].bytes), bestOption
		if !options[bestOption].target.IsScheme() {
			quantized--
		}
	}
}
