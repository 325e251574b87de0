package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// components is the work on a diffusers pipeline: a job for each of its models, which all write into one folder.
type components struct {
	model  *model.Model
	jobs   []*Job
	output *destination.Pipeline

	// Each job has one of these. A plan is replaced whenever the values rule tensors out.
	runs  []*run.Run
	plans []*plan.Plan
}

func newPipelineJob(m *model.Model, r plan.Recipe, o destination.Options) (*Job, error) {
	if store.ContainerOf(o.Path) != "" {
		return nil, fmt.Errorf("%s: a diffusers pipeline is several models, so it converts to a directory; for one file, give the folder of one component", m.Path)
	}
	if err := plan.CheckPatterns(m, r); err != nil {
		return nil, err
	}
	c := &components{model: m}
	var destinations []destination.Destination
	for _, component := range m.Components {
		j, err := chooseComponentForm(component, r, o)
		if err != nil {
			return nil, err
		}
		c.jobs, c.plans, destinations = append(c.jobs, j), append(c.plans, j.Plan), append(destinations, j.destination)
	}
	c.output = destination.NewPipeline(m, o, destinations)
	for _, j := range c.jobs {
		j.asked, j.pieces = r, j.destination.Pieces(j.Plan)
	}
	return &Job{Plan: plan.Join(m, c.plans), components: c}, c.check()
}

// chooseComponentForm leaves a component dense if no form of it would run, so that the others can still be quantized.
func chooseComponentForm(m *model.Model, r plan.Recipe, o destination.Options) (*Job, error) {
	j, err := chooseForm(m, r, o)
	if err != nil || j.merit() >= 0 {
		return j, err
	}
	r.Form = runtimes.Form{KeepsDense: []func(*model.Tensor) reason.Reason{func(*model.Tensor) reason.Reason { return reason.UnfitComponent }}}
	return planJob(m, r, o)
}

func (c *components) check() error {
	for i, j := range c.jobs {
		if err := j.check(c.plans[i]); err != nil {
			return err
		}
	}
	if err := plan.Join(c.model, c.plans).CheckConverts(); err != nil {
		return err
	}
	return c.output.Check(c.plans)
}

// each replaces the plan of every job in turn with what a stage makes of it.
func (c *components) each(stage func(j *Job, r *run.Run, p *plan.Plan) (*plan.Plan, error)) (err error) {
	for i, j := range c.jobs {
		if c.plans[i], err = stage(j, c.runs[i], c.plans[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *components) screen(ctx context.Context, o run.Options) error {
	for i, j := range c.jobs {
		r, p, err := j.screen(ctx, o)
		if err != nil {
			return err
		}
		c.runs, c.plans[i] = append(c.runs, r), p
	}
	return c.check()
}

func (c *components) measure(ctx context.Context, o run.Options) (*Result, error) {
	err := c.screen(ctx, o)
	if err == nil {
		err = c.each(func(j *Job, r *run.Run, p *plan.Plan) (*plan.Plan, error) { return j.measure(ctx, r, p, j.share()) })
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return nil, err
	}
	return c.result(), nil
}

func (c *components) run(ctx context.Context, o run.Options) (*Result, error) {
	if err := c.screen(ctx, o); err != nil {
		return nil, err
	}
	err := c.output.Open(c.plans)
	if err == nil && !c.output.Progress().DoneByOthers {
		err = c.fill(ctx)
	}
	if err := c.output.Close(ctx, c.plans, err); err != nil {
		return nil, err
	}
	return c.result(), nil
}

// fill writes all of this run's share before it looks for the others', so that the last part to finish sees them all.
func (c *components) fill(ctx context.Context) error {
	progress, screened, outputs := c.output.Progress(), map[*Job]*plan.Plan{}, map[*Job]destination.Output{}
	err := c.each(func(j *Job, r *run.Run, p *plan.Plan) (_ *plan.Plan, err error) {
		if outputs[j], err = j.destination.Create(p); err != nil {
			return p, err
		}
		screened[j] = p
		return j.writeShare(ctx, r, p, outputs[j], progress)
	})
	if err == nil {
		err = c.each(func(j *Job, r *run.Run, p *plan.Plan) (*plan.Plan, error) {
			return j.gather(r, screened[j], p, outputs[j], progress), nil
		})
	}
	if err != nil || progress.Pending > 0 {
		return err
	}
	if err := c.check(); err != nil {
		return err
	}
	return c.output.Commit(ctx, c.plans)
}

func (c *components) result() *Result {
	whole := plan.Join(c.model, c.plans)
	result := &Result{Result: run.Result{Plan: whole, Figures: map[int]*run.Figures{}}, Directory: c.output.Progress()}
	var loaderWarnings []warning.Warning
	first := 0 // of a component's steps in the whole
	for n, j := range c.jobs {
		for _, i := range j.share() {
			if !result.Directory.DoneByOthers {
				result.Steps, result.Figures[first+i] = append(result.Steps, first+i), c.runs[n].Figures[i]
			}
		}
		first += len(c.plans[n].Steps)
		result.Verdicts = result.Verdicts.WithComponent(j.Plan.Model, j.verdicts)
		loaderWarnings = append(loaderWarnings, j.destination.Warnings(c.plans[n])...)
	}
	result.Warnings = slices.Concat(warning.Each(warning.Input, c.model.Warnings...), c.output.Warnings(),
		whole.Warnings(), slices.Compact(loaderWarnings), result.Result.Warnings())
	return result
}
