// Package sweep tries many targets on the weights of one model, to help choose among them.
//
// It makes a plan for each and measures that, so its figures are those that a conversion would report.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// Every target is tried on a batch of tensors before any goes on, so that only the first reads it from the disk.
const (
	batchBytes   = 128 << 20
	batchTensors = 1024
)

// Options say what to try.
type Options struct {
	parallel.Runner
	Targets    []plan.Target  // if none, the usual ones that the layout can hold
	Layout     *layout.Layout // if nil, that of GGUF or ONNX or else compressed-tensors, or dense for a scheme that it cannot hold
	Only, Skip []string
	Details    bool // keep all that is found in each tensor
	// Score, unless it is nil, has each result run on this text, and puts the outcomes in the order of their KL.
	Score *score.Source
}

// An Outcome is what one target would do.
type Outcome struct {
	Target  plan.Target
	Steps   []plan.Step   // for each tensor of the model
	SNRs    []float64     // likewise
	Details []Detail      // likewise, if they were asked for
	Loss    stats.Loss    // of the converted tensors
	Score   *score.Result // nil unless it was asked for

	Worst    *model.Tensor // the converted tensor with the lowest SNR, or nil if there is none
	WorstSNR float64

	Tensors        int64 // that are converted
	ConvertedBytes int64 // that those take
	BytesOut       int64 // of all the tensors
}

// A Detail is the rest of what is found in one tensor. There is one for each target, so it is kept small.
type Detail struct {
	MaxError            float64
	Overflow, Underflow int64
	BytesOut            int64
	Magnitudes          *stats.Histogram // the same for every target, so all but one have nil
}

// Bits returns the size of a converted element, with its share of the scales.
func (o *Outcome) Bits() float64 { return 8 * float64(o.ConvertedBytes) / float64(o.Loss.Elements) }

// rank puts last a target that converts nothing, whose KL of 0 is no merit.
func (o *Outcome) rank() float64 {
	if o.Tensors == 0 {
		return math.Inf(1)
	}
	return o.Score.KL
}

// A trial is an Outcome in the making.
type trial struct {
	*Outcome
	plan *plan.Plan
	run  *run.Run
}

// Run returns an Outcome for each target, and warnings. It fails if no target would convert anything.
func Run(ctx context.Context, m *model.Model, o Options) ([]Outcome, []warning.Warning, error) {
	if len(o.Targets) == 0 {
		o.Targets = slices.DeleteFunc(usual(), func(t plan.Target) bool { return !o.allows(t) })
	}
	outcomes := make([]Outcome, len(o.Targets))
	trials, err := o.prepare(ctx, m, outcomes)
	if err != nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(trials, func(t trial) bool { return t.plan.ConvertsAny() }) {
		return nil, nil, nothingToConvert(trials[0].plan)
	}
	if o.Score != nil { // first, since it has refusals of its own
		if err := o.score(ctx, m, trials); err != nil {
			return nil, nil, err
		}
	}
	if err := o.measure(ctx, m, trials); err != nil {
		return nil, nil, err
	}
	if o.Score != nil {
		slices.SortStableFunc(outcomes, func(a, b Outcome) int { return cmp.Compare(a.rank(), b.rank()) })
	}
	for _, t := range trials {
		if err := t.plan.CheckGroups(); err != nil {
			return outcomes, []warning.Warning{warning.New(warning.Loader, "convert would refuse this: %v", err)}, nil
		}
	}
	return outcomes, nil, nil
}

func (o *Options) allows(t plan.Target) bool {
	return o.Layout == nil || !t.IsScheme() || t.IsHeldBy(o.Layout)
}

// prepare plans a trial of each target.
func (o *Options) prepare(ctx context.Context, m *model.Model, outcomes []Outcome) ([]trial, error) {
	if i := slices.IndexFunc(o.Targets, func(t plan.Target) bool { return !o.allows(t) }); i >= 0 {
		return nil, fmt.Errorf("the %v layout cannot hold %v", o.Layout, o.Targets[i].Name())
	}
	if i := slices.IndexFunc(o.Targets, plan.Target.NeedsGGUF); i >= 0 && m.GGUF == nil {
		return nil, fmt.Errorf("%s: only GGUF holds %v; give a .gguf file or a model directory", m.Path, o.Targets[i])
	}
	var recipes []plan.Recipe
	for _, t := range o.Targets { // one at a time, since choosing a form takes as much memory as a conversion
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		recipes = append(recipes, o.recipeOf(m, t))
	}
	var plans []*plan.Plan
	// Planning for a model of many tensors takes seconds, so the workers share that too.
	err := parallel.Walk(ctx, o.Workers, []parallel.Extent{{Len: int64(len(o.Targets)), Step: 1}},
		func(c parallel.Chunk, _ *parallel.Scratch) (*plan.Plan, error) {
			return newPlan(m, recipes[c.Start])
		},
		func(_ parallel.Chunk, p *plan.Plan) { plans = append(plans, p) })
	if err != nil {
		return nil, err
	}
	trials := make([]trial, len(plans))
	for i, r := range run.NewSet(plans, run.Options{Runner: o.Runner, ReportsTotalLoss: true}) {
		if plans[i], err = r.Screen(ctx, plans[i]); err != nil {
			return nil, err
		}
		outcomes[i] = Outcome{Target: o.Targets[i], Steps: plans[i].Steps, SNRs: make([]float64, len(m.Tensors))}
		if o.Details {
			outcomes[i].Details = make([]Detail, len(m.Tensors))
		}
		trials[i] = trial{&outcomes[i], plans[i], r}
	}
	widest := slices.MaxFunc(trials, func(a, b trial) int { return cmp.Compare(a.bytesIn(), b.bytesIn()) })
	widest.run.Histograms = o.Details
	return trials, nil
}

func (t trial) bytesIn() int64 { return run.BytesIn(t.plan, t.plan.Where(plan.Step.IsConverted)) }

func (o *Options) measure(ctx context.Context, m *model.Model, trials []trial) error {
	var total int64
	for _, t := range trials {
		total += t.bytesIn()
	}
	progress := sharedProgress{o.Begin("measuring", total/int64(len(trials))), int64(len(trials))}
	defer progress.Finish()
	for next := 0; next < len(m.Tensors); {
		var batch []int
		for size := int64(0); next < len(m.Tensors) && size < batchBytes && len(batch) < batchTensors; next++ {
			batch, size = append(batch, next), size+m.Tensors[next].StoredSize()
		}
		for _, t := range trials {
			if err := t.run.Write(ctx, t.plan, t.run.Unmeasured(t.plan, batch), nil, nil, progress); err != nil {
				return err
			}
			for _, i := range batch {
				if err := t.include(i, o.Details); err != nil {
					return err
				}
			}
			clear(t.run.Figures)
		}
	}
	return nil
}

// include adds a step that has been measured to the outcome.
func (t trial) include(step int, withDetail bool) error {
	s := t.plan.Steps[step]
	size, found := bytesOut(t.plan, s), new(run.Figures)
	if s.IsConverted() {
		found = t.run.Figures[step]
	}
	loss := found.Loss
	// A scheme has refused these already. A format would keep them, and leave them out of its SNR.
	if loss.NaN+loss.Inf > 0 {
		return fmt.Errorf("%s: tensor %q holds NaN or Inf; `narrow check` says where, and --skip leaves it out", t.plan.Model.Path, s.Tensor.Name)
	}
	snr := loss.SNR()
	t.SNRs[step] = snr
	if withDetail {
		t.Details[step] = Detail{MaxError: loss.MaxError, Overflow: loss.Overflow, Underflow: loss.Underflow, BytesOut: size}
		if t.run.Histograms {
			t.Details[step].Magnitudes = new(found.Magnitudes)
		}
	}
	if t.BytesOut += size; !s.IsConverted() {
		return nil
	}
	t.Tensors++
	t.ConvertedBytes += size
	if t.Loss.Add(loss); t.Worst == nil || snr < t.WorstSNR {
		t.Worst, t.WorstSNR = s.Tensor, snr
	}
	return nil
}

// sharedProgress counts each byte once, though several trials read it.
type sharedProgress struct {
	parallel.Progress
	trials int64
}

func (p sharedProgress) Advance(bytes int64) { p.Progress.Advance(bytes / p.trials) }

// nothingToConvert explains by the largest tensor.
func nothingToConvert(p *plan.Plan) error {
	if len(p.Steps) == 0 {
		return fmt.Errorf("%s: there are no tensors", p.Model.Path)
	}
	largest := slices.MaxFunc(p.Steps, func(a, b plan.Step) int { return cmp.Compare(a.Tensor.StoredSize(), b.Tensor.StoredSize()) })
	return fmt.Errorf("%s: no target would convert any tensor; the largest, %q, is kept (%s); --only and --layout dense widen the choice",
		p.Model.Path, largest.Tensor.Name, largest.Reason)
}
