package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/forward"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/calibrate"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// A study runs the model before an ordinary job converts it: to fit the targets to a budget, to calibrate, or both.
type study struct {
	base    *Job // under a budget, it has the narrowest target everywhere
	network *forward.Network
	corpus  *calibrate.Corpus
	budget  *budget // or nil
	cost    calibrate.Cost
	key     string
}

// A Score says what a calibration came to, on text that it did not see.
type Score struct {
	Calibrated, Plain *score.Result
	// IsPlainWritten is set if calibration lost.
	IsPlainWritten        bool
	Tokens, ResumedLayers int
	// These name the weights that are rounded plainly: those that no token reached, and those of no linear layer.
	Unseen, Others []string
}

// newStudyJob plans the conversion of m, which is the input or a view of it.
func newStudyJob(input, m *model.Model, r plan.Recipe, o destination.Options) (*Job, error) {
	if o.Parts > 0 {
		return nil, errors.New("--part cannot go with --calibrate, --bits or --size, since each layer depends on those before it; --resume can")
	}
	s := new(study)
	var err error
	if s.network, err = forward.Open(m); err != nil {
		return nil, fmt.Errorf("%w; --calibrate, --bits and --size must run it", err)
	}
	if s.corpus, err = calibrate.NewCorpus(s.network, &r); err != nil {
		return nil, err
	}
	if r.TextDigest = s.corpus.Digest(); r.HasBudget() && r.To == (plan.Target{}) {
		r.To = ladderFor(m)[0]
	}
	if s.base, err = newJob(m, r, o); err != nil {
		return nil, err
	}
	p, trials := s.base.Plan, 0
	if r.Calibrate && !p.Traits.HasConfig && !p.Traits.IsLikeInput {
		return nil, fmt.Errorf("%s: --calibrate runs its result, and tensors alone do not run; write a directory from a directory, or a .gguf file in one of its types",
			cmp.Or(o.Path, m.Path))
	}
	if err := checkLinear(p, calibrate.Job{Plan: p, Original: s.network}.Linear()); err != nil {
		return nil, err
	}
	if r.HasBudget() {
		if s.budget, err = newBudget(s.base, p, s.network); err != nil {
			return nil, err
		}
		trials = len(s.budget.units)
	}
	if s.cost, err = calibrate.CostOf(p, s.network, s.corpus, trials, o.Workers); err != nil {
		return nil, err
	}
	s.key, err = destination.KeyOf(p, input)
	return &Job{Plan: p, study: s}, err
}

// checkLinear refuses a plan whose weights the forward pass does not reach.
func checkLinear(p *plan.Plan, linear map[int]bool) error {
	if len(linear) == 0 {
		return fmt.Errorf("%s: no linear layer would be quantized, so running the model would show nothing", p.Model.Path)
	}
	for i, s := range p.Steps {
		if s.IsQuantizing() && !linear[i] && p.Weight(s, 0).HasInputScale {
			return s.Tensor.Errorf("narrow does not measure its inputs, so it cannot have static activations; --skip leaves it dense")
		}
	}
	return nil
}

// Cost returns that of running the model, or nil if the job does not.
func (j *Job) Cost() *calibrate.Cost {
	if j.study == nil {
		return nil
	}
	return &j.study.cost
}

// do studies the model, and has a job that follows from that finish. It keeps its work beside the output, if there is one.
func (s *study) do(ctx context.Context, o run.Options, output string, finish func(*Job, context.Context, run.Options) (*Result, error)) (result *Result, err error) {
	j := s.base
	if output != "" && destination.IsDone(j.destination, j.Plan) {
		return finish(j, ctx, o)
	}
	if err := s.screenBudget(ctx, o); err != nil {
		return nil, err
	}
	work := calibrate.Job{Runner: o.Runner, Original: s.network}
	if work.Folder, err = calibrate.OpenFolder(output, s.key, j.options.Resume); err != nil {
		return nil, err
	}
	defer func() {
		if err == nil {
			result.Warnings = append(result.Warnings, work.Folder.Warnings()...)
		}
		if err == nil && s.budget != nil {
			result.Bits = 8 * float64(s.budget.bytesIn(result.Plan)) / float64(s.budget.weights)
		}
		err = work.Folder.Close(err)
	}()

	var heldOut forward.Text
	if work.Text, heldOut, err = s.corpus.Texts(ctx, s.network, o.Runner, work.Folder); err != nil {
		return nil, err
	}
	if s.budget != nil {
		if j, err = s.budget.fit(ctx, work); err != nil {
			return nil, err
		}
	}
	if !j.Plan.Recipe.Calibrate {
		return finish(j, ctx, o)
	}
	if _, work.Plan, err = j.screen(ctx, o); err != nil {
		return nil, err
	}
	var scored *Score
	if o.Calibration, scored, err = calibrateAndScore(ctx, work, heldOut); err != nil {
		return nil, err
	}
	if result, err = finish(j, ctx, o); err != nil {
		return nil, err
	}
	result.Score, result.Warnings = scored, slices.Concat(result.Warnings, scored.warnings())
	return result, nil
}

// screenBudget allows for the tensors that their values rule out, and that so keep their size.
func (s *study) screenBudget(ctx context.Context, o run.Options) error {
	if s.budget == nil {
		return nil
	}
	_, p, err := s.base.screen(ctx, o)
	if err == nil && p != s.base.Plan {
		s.budget, err = newBudget(s.base, p, s.network)
	}
	return err
}

// onlyInputPeaks is a calibration whose codes are not used.
type onlyInputPeaks struct{ run.Calibration }

func (onlyInputPeaks) Tiles(*layout.Weight) run.TileReader { return nil }

// openResult returns what a job's plan would write, with a calibration or with none.
func openResult(ctx context.Context, work calibrate.Job, c run.Calibration) (*forward.Network, error) {
	m, err := simulate(ctx, work.Plan, work.Workers, c)
	if err != nil {
		return nil, err
	}
	return forward.Open(m)
}

// calibrateAndScore returns the better of calibration and plain rounding.
func calibrateAndScore(ctx context.Context, work calibrate.Job, heldOut forward.Text) (better run.Calibration, s *Score, err error) {
	if work.Plain, err = openResult(ctx, work, nil); err != nil {
		return nil, nil, err
	}
	codes, err := work.Run(ctx)
	if err := cmp.Or(err, work.Plain.Model.Close()); err != nil {
		return nil, nil, err
	}
	debug.FreeOSMemory() // or that of scoring would come on top
	reference, err := score.NewReferenceOn(ctx, work.Original, score.Options{Runner: work.Runner}, heldOut)
	scoreOf := func(c run.Calibration, name string) (result *score.Result) {
		var n *forward.Network
		if err == nil {
			n, err = openResult(ctx, work, c)
		}
		if err == nil {
			result, err = reference.Score(n, name)
			_ = n.Model.Close() // it only frees memory
		}
		return result
	}
	s = &Score{Tokens: len(work.Text.IDs), ResumedLayers: codes.ResumedLayers, Unseen: codes.Unseen(), Others: codes.Others()}
	if s.Calibrated, s.Plain = scoreOf(codes, "the result"), scoreOf(onlyInputPeaks{codes}, "plain rounding"); err != nil {
		return nil, nil, err
	}
	if s.IsPlainWritten = s.Plain.KL <= s.Calibrated.KL; s.IsPlainWritten {
		return onlyInputPeaks{codes}, s, nil
	}
	return codes, s, nil
}

func (s *Score) warnings() []warning.Warning {
	switch {
	case s.IsPlainWritten:
		return []warning.Warning{warning.New(warning.Calibration, "calibration did no better than plain rounding, so that is written; more --tokens, or other text, may help")}
	case len(s.Unseen) > 0:
		return []warning.Warning{warning.New(warning.Calibration, "reached by no token, and so rounded plainly: %s; more --tokens, or other text, may reach them",
			spell.AndOthers(s.Unseen[0], len(s.Unseen)-1, "other weight"))}
	}
	return nil
}
