// Package convert converts and quantizes whole models, and says what was lost. It is all that `narrow convert` does.
//
// A [Recipe] says what each tensor should become. [NewPlan] fits it to a model, and [Plan.Run] writes the result:
//
//	plan, err := convert.NewPlan("my-model", "my-model-nvfp4", convert.Recipe{To: "nvfp4"}, convert.Options{})
//	if err != nil {
//		return err
//	}
//	result, err := plan.Run(ctx)
//
// The input is a Hugging Face model directory, a diffusers pipeline, or any file that package tensorfile opens.
// In a pipeline, a tensor's name starts with its component, as in "unet/conv_in.weight". Memory does not grow
// with the size of the tensors, and the output is the same on every CPU.
//
// An input such as "hf://ORG/NAME[@REVISION][/FILE]" is read from the Hugging Face Hub, or from the cache of its standard
// client, whose environment variables apply. Nothing of it is stored, and all the runs of a plan read one commit.
//
// # Errors
//
// A mistake in the recipe is a [*RecipeError], and a value that its target cannot hold is a [*ValueError]. The error
// for a missing input or folder is [fs.ErrNotExist], and that for an output which is in the way is [fs.ErrExist].
// That for a raw input without [Options.InputFormat] is tensorfile.ErrNeedsFormat, and a run whose context ends returns its cause.
// Messages call a field by the command's flag: --min-snr is [Recipe.MinSNR], and --force is [Options.Force].
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/source"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline"
	"github.com/narrowfloat/narrow/internal/pipeline/calibrate"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// A Plan says what will become of each tensor of one input. It never changes, and holds no file open.
// It is safe for concurrent use, but its runs take turns. Only [NewPlan] makes one.
//
// Each run after the first reads the input anew, and fails if the tensors' names, types or shapes have changed.
type Plan struct {
	in, out string
	recipe  plan.Recipe
	source  *recipeSource
	options Options
	opener  source.Opener

	plan *plan.Plan
	cost *calibrate.Cost
	// turn is emptied for the time of a run. A job serves one, so the first finds a job here, and each later one nil.
	turn chan *pipeline.Job
}

// NewPlan reads the headers of in, fills in every default, and makes every refusal that needs no values.
// It writes nothing.
//
// The extension of out picks the container. A directory gives a directory, unless out has such an extension.
// GGUF comes from GGUF or from the directory of a language model, and ONNX only from ONNX.
// If out is "", the plan can be measured but not run.
func NewPlan(in, out string, r Recipe, o Options) (*Plan, error) {
	return NewPlanContext(context.Background(), in, out, r, o)
}

// NewPlanContext is [NewPlan] with a limit on the wait for an input on the Hub. The context has no say in the plan's runs.
func NewPlanContext(ctx context.Context, in, out string, r Recipe, o Options) (*Plan, error) {
	p := &Plan{in: in, out: out, source: r.sourceIfUnchanged(), options: o.clone(), opener: source.Opener{FS: o.FS}}
	var err error
	if p.recipe, err = r.parse(); err == nil {
		err = o.check(out, &p.recipe)
	}
	if err != nil {
		return nil, p.source.publicError(err)
	}
	job, err := p.newJob(ctx, o)
	if err != nil {
		return nil, p.source.publicError(err)
	}
	p.plan, p.cost = job.Plan, job.Cost()
	p.plan.Model.Release()
	p.turn = make(chan *pipeline.Job, 1)
	p.turn <- job
	return p, nil
}

func (p *Plan) newJob(ctx context.Context, options Options) (*pipeline.Job, error) {
	o := store.OpenOptions{Format: p.options.InputFormat, Shape: p.options.InputShape, ForNarrowing: true}
	for _, t := range p.recipe.Targets() {
		o.ForNarrowing = o.ForNarrowing && t.Format != narrow.FormatOf[float64]()
	}
	m, err := p.opener.Open(ctx, p.in, o)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = m.Close() })
	job, err := pipeline.NewJob(m, p.recipe, options.destination(p.out))
	stop()
	err = cmp.Or(context.Cause(ctx), m.Unchanged(), err)
	if err == nil && p.plan != nil && job.Plan.Digest() != p.plan.Digest() {
		err = fmt.Errorf("%s: the input has changed since the plan was made", p.in)
	}
	if err != nil {
		_ = m.Close() // it was only read
		return nil, err
	}
	return job, nil
}

// Recipe returns the plan's recipe with the defaults filled in, so that it gives the same bytes even if they change.
// A budget is still one there; [Result.Recipe] has the choice that it led to.
func (p *Plan) Recipe() Recipe { return p.recipeOf(p.plan) }

func (p *Plan) recipeOf(made *plan.Plan) Recipe {
	r := recipeOf(&made.Recipe)
	if p.recipe.Layout == nil && made.Recipe.Layout == layout.Dense {
		r.Layout = "" // it was only taken so that the scheme could be measured
	}
	return r
}

// Steps returns a step for each tensor, in the order of the input. A run may keep more tensors than these do, once it
// has seen their values: those below [Recipe.MinSNR], and those so small that they would become all zeros.
// Under a budget, these are the steps with the narrowest target.
func (p *Plan) Steps() []Step {
	steps := make([]Step, len(p.plan.Steps))
	for i, s := range p.plan.Steps {
		steps[i] = stepOf(p.plan, s)
	}
	return steps
}

// String returns a line for the settings and one for each step. Its form may change.
func (p *Plan) String() string { return p.plan.String() }

// Measure returns the result that [Plan.Run] would, and writes nothing.
func (p *Plan) Measure(ctx context.Context) (*Result, error) {
	o := p.options
	o.Force = true // the output of an earlier run is not in the way
	return p.do(ctx, o, (*pipeline.Job).Measure)
}

// Run writes the output, which appears only once it is complete. If it fails, or ctx ends, it leaves an older
// output as it was. It leaves nothing else, but for the finished shards of a directory and the
// calibrated layers, which [Options.Resume] uses.
func (p *Plan) Run(ctx context.Context) (*Result, error) {
	if p.out == "" {
		return nil, errors.New("the plan has no output, so it can only be measured")
	}
	return p.do(ctx, p.options, (*pipeline.Job).Run)
}

type jobMethod func(*pipeline.Job, context.Context, run.Options) (*pipeline.Result, error)

func (p *Plan) do(ctx context.Context, o Options, work jobMethod) (*Result, error) {
	err := context.Cause(ctx)
	if err != nil {
		return nil, err
	}
	var job *pipeline.Job
	select {
	case job = <-p.turn:
		defer func() { p.turn <- nil }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if job == nil {
		if job, err = p.newJob(ctx, o); err != nil {
			return nil, p.source.publicError(err)
		}
	}
	closeInput := sync.OnceFunc(func() { _ = job.Plan.Model.Close() })
	defer closeInput()
	// Closing ends a long read, such as the first of an array in Fortran order.
	defer context.AfterFunc(ctx, closeInput)()

	result, err := work(job, ctx, p.options.run())
	if err != nil {
		public := cmp.Or(context.Cause(ctx), p.source.publicError(err))
		if kept, ok := errors.AsType[*calibrate.KeptError](err); ok && !errors.Is(public, err) {
			public = &calibrate.KeptError{Err: public, Path: kept.Path}
		}
		return nil, public
	}
	r := resultOf(result, p.options.NoStats)
	r.Recipe = p.recipeOf(result.Plan)
	return r, nil
}
