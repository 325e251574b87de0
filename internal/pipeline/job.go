// Package pipeline takes a model from its source to its destination:
//
//	source → model → plan → run → destination
//
// Each stage is a package, and none changes what an earlier one has made. A [Job] calls them in turn.
package pipeline

import (
	"context"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/ggufview"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// A Job is a plan and its destination. It is measured or run once.
type Job struct {
	Plan        *plan.Plan
	destination destination.Destination
	pieces      []destination.Piece
	asked       plan.Recipe // before a form was chosen for it
	options     destination.Options

	study      *study      // nil unless the recipe runs the model
	components *components // takes the place of all but the Plan, for a diffusers pipeline

	// The values may rule tensors out, and each plan that results is judged and checked anew. These are the last.
	judged, checked *plan.Plan
	verdicts        runtimes.Verdicts
}

// A Result says what a job did.
type Result struct {
	run.Result // of the steps in this run's share
	Warnings   []warning.Warning
	Verdicts   runtimes.Verdicts
	Directory  *destination.Progress // nil unless the output is one
	Score      *Score                // nil unless it calibrated
	Bits       float64               // for each weight that a budget is for
}

// NewJob plans a conversion, and makes every refusal that needs no data. It writes nothing.
func NewJob(m *model.Model, r plan.Recipe, o destination.Options) (_ *Job, err error) {
	input := m
	isForGGUF := store.ContainerOf(o.Path) == model.GGUF || o.Path == "" && slices.ContainsFunc(r.Targets(), plan.Target.NeedsGGUF)
	if m.IsDirectory() && isForGGUF {
		if m, err = ggufview.Of(m); err != nil {
			return nil, err
		}
	}
	switch {
	case r.RunsModel():
		return newStudyJob(input, m, r, o)
	case m.Container == model.Pipeline:
		return newPipelineJob(m, r, o)
	}
	return newJob(m, r, o)
}

func newJob(m *model.Model, r plan.Recipe, o destination.Options) (*Job, error) {
	j, err := chooseForm(m, r, o)
	if err != nil {
		return nil, err
	}
	j.asked, j.pieces = r, j.destination.Pieces(j.Plan)
	return j, j.check(j.Plan)
}

func (j *Job) check(p *plan.Plan) error {
	if p == j.checked {
		return nil
	}
	if p != j.judged {
		if err := j.judge(p); err != nil {
			return err
		}
	}
	j.checked = p
	if err := j.destination.Check(p); err != nil {
		return err
	}
	return j.checkRuntimes()
}

// share returns the steps of this run's pieces.
func (j *Job) share() (steps []int) {
	for _, piece := range j.pieces {
		if piece.IsOurs {
			steps = append(steps, piece.Steps...)
		}
	}
	return steps
}

// screen starts a run, and returns the plan that is left once the tensors that their values rule out are kept.
func (j *Job) screen(ctx context.Context, o run.Options) (*run.Run, *plan.Plan, error) {
	r := run.New(j.Plan, o)
	p, err := r.Screen(ctx, j.Plan)
	if err == nil {
		err = j.check(p)
	}
	return r, p, err
}

// measure finds the figures of some steps, and of all that decides whether this run's share meets the recipe's MinSNR.
// It returns the plan that keeps those that do not.
func (j *Job) measure(ctx context.Context, r *run.Run, p *plan.Plan, steps []int) (*plan.Plan, error) {
	if p.Recipe.HasBound() {
		steps = p.WithGroups(j.share())
	}
	if err := r.Measure(ctx, p, steps); err != nil {
		return p, err
	}
	p = r.KeepBelowMinSNR(p)
	return p, j.check(p)
}

// Measure does all of the job but write.
func (j *Job) Measure(ctx context.Context, o run.Options) (*Result, error) {
	switch {
	case j.components != nil:
		return j.components.measure(ctx, o)
	case j.study != nil:
		return j.study.do(ctx, o, "", (*Job).Measure)
	}
	r, p, err := j.screen(ctx, o)
	if err == nil {
		p, err = j.measure(ctx, r, p, j.share())
	}
	if err != nil {
		return nil, err
	}
	return j.result(r, p, nil), nil
}

// Run writes the output. If it fails, or ctx ends, it leaves an older output as it was, and nothing else
// but the finished shards of a directory in their staging folder.
func (j *Job) Run(ctx context.Context, o run.Options) (*Result, error) {
	switch {
	case j.components != nil:
		return j.components.run(ctx, o)
	case j.study != nil:
		return j.study.do(ctx, o, j.study.base.options.Path, (*Job).Run)
	}
	r, p, err := j.screen(ctx, o)
	if err != nil {
		return nil, err
	}
	progress := j.destination.Progress()
	if progress == nil {
		progress = new(destination.Progress)
	}
	out, err := j.destination.Create(p)
	if err == nil && !progress.DoneByOthers {
		p, err = j.fill(ctx, r, p, out, progress)
	}
	if err := out.Close(ctx, p, err); err != nil {
		return nil, err
	}
	return j.result(r, p, out.Warnings()), nil
}

// fill writes this run's pieces and, if no others are pending, commits the output. It returns the plan that it followed.
func (j *Job) fill(ctx context.Context, r *run.Run, screened *plan.Plan, out destination.Output, progress *destination.Progress) (*plan.Plan, error) {
	p, err := j.writeShare(ctx, r, screened, out, progress)
	if err != nil {
		return p, err
	}
	if p = j.gather(r, screened, p, out, progress); progress.Pending > 0 {
		return p, nil
	}
	if err := j.check(p); err != nil {
		return p, err
	}
	return p, out.Commit(ctx, p)
}

// writeShare writes this run's pieces, but for those that an earlier one finished. It returns the plan that it followed.
func (j *Job) writeShare(ctx context.Context, r *run.Run, screened *plan.Plan, out destination.Output, progress *destination.Progress) (*plan.Plan, error) {
	var todo, resumedSteps []int
	for i, piece := range j.pieces {
		switch {
		case !piece.IsOurs:
		case r.Restore(piece.Steps, out.Receipt(i), true):
			resumedSteps = append(resumedSteps, piece.Steps...)
			progress.Resumed++
		default:
			todo = append(todo, i)
		}
	}
	p, err := j.measure(ctx, r, screened, resumedSteps)
	if err != nil {
		return p, err
	}
	return p, j.write(ctx, r, p, out, todo, progress)
}

// gather counts the pieces that other parts have yet to finish. If there are none, it returns the plan of the whole output.
func (j *Job) gather(r *run.Run, screened, followed *plan.Plan, out destination.Output, progress *destination.Progress) *plan.Plan {
	hasOthers := false
	for i, piece := range j.pieces {
		if hasOthers = hasOthers || !piece.IsOurs; !piece.IsOurs && !r.Restore(piece.Steps, out.Receipt(i), false) {
			progress.Pending++
		}
	}
	if hasOthers && progress.Pending == 0 { // the config and the index must show what they kept
		return r.KeepBelowMinSNR(screened)
	}
	return followed
}

func (j *Job) write(ctx context.Context, r *run.Run, p *plan.Plan, out destination.Output, pieces []int, progress *destination.Progress) error {
	steps := make([][]int, len(pieces))
	var total int64
	for n, i := range pieces {
		steps[n] = slices.DeleteFunc(slices.Clone(j.pieces[i].Steps), func(step int) bool {
			return p.Traits.MakesOwnCopies && !p.Steps[step].IsConverted()
		})
		total += run.BytesIn(p, steps[n])
	}
	bar := r.Begin("converting", total)
	defer bar.Finish()
	for n, i := range pieces {
		if err := j.writePiece(ctx, r, p, out, i, steps[n], bar); err != nil {
			return err
		}
		progress.Written++
	}
	return nil
}

func (j *Job) writePiece(ctx context.Context, r *run.Run, p *plan.Plan, out destination.Output, piece int, steps []int, bar parallel.Progress) error {
	file, err := out.Open(p, piece)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := r.Write(ctx, p, steps, j.pieces[piece].Shards, file, bar); err != nil {
		return err
	}
	return file.Commit(ctx, func() ([]byte, error) { return r.Receipt(j.pieces[piece].Steps) })
}

func (j *Job) result(r *run.Run, p *plan.Plan, outputWarnings []warning.Warning) *Result {
	result := &Result{Result: run.Result{Plan: p, Steps: j.share(), Figures: r.Figures}, Directory: j.destination.Progress(), Verdicts: j.verdicts}
	if result.Directory != nil && result.Directory.DoneByOthers {
		result.Steps = nil
	}
	result.Warnings = slices.Concat(warning.Each(warning.Input, p.Model.Warnings...), outputWarnings,
		p.Warnings(), j.destination.Warnings(p), result.Result.Warnings())
	return result
}
