package binding

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/inspect/audit"
	"github.com/narrowfloat/narrow/internal/inspect/sweep"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/internal/ui/task"
)

type convertRequest struct {
	common
	Input      path            `json:"input"`
	Output     path            `json:"output"`
	Recipe     json.RawMessage `json:"recipe"`
	RecipeFile path            `json:"recipe_file"`
	DryRun     bool            `json:"dry_run"`
	Force      bool            `json:"force"`
	Resume     bool            `json:"resume"`
	NoSync     bool            `json:"no_sync"`
	NoStats    bool            `json:"no_stats"`
}

func (r *convertRequest) recipe() (recipe convert.Recipe, err error) {
	if r.RecipeFile != nil {
		return convert.ReadRecipe(string(r.RecipeFile))
	}
	err = recipe.UnmarshalJSON(r.Recipe)
	if mistake, ok := errors.AsType[*convert.RecipeError](err); ok {
		err = mistake.Err // its line is of a text that the user never saw
	}
	return recipe, err
}

func convertJob(j *Job, r convertRequest) (result, error) {
	start := time.Now()
	recipe, err := r.recipe()
	if err != nil {
		return nil, err
	}
	c := report.Conversion{Input: string(r.Input), Output: string(r.Output), DryRun: r.DryRun, SIMD: simd.Active.String()}
	c.Options = convert.Options{
		Workers: int(r.Threads), Progress: j.setProgress, Force: r.Force || r.DryRun, Resume: r.Resume, NoSync: r.NoSync, NoStats: r.NoStats,
	}
	plan, err := convert.NewPlanContext(j.ctx, c.Input, c.Output, recipe, c.Options)
	if err != nil {
		return nil, err
	}
	if estimate := plan.Estimate(); estimate != nil {
		j.setNote(report.EstimateText(estimate))
	}
	work := plan.Run
	if r.DryRun {
		work = plan.Measure
	}
	if c.Result, err = work(j.ctx); err != nil {
		return nil, err
	}
	c.Recipe, c.Elapsed = c.Result.Recipe, time.Since(start)
	for _, w := range c.Result.Warnings {
		j.warnings = append(j.warnings, warning.Warning{Code: warning.Code(w.Code), Message: w.Message})
	}
	j.extra = map[string]any{"recipe": c.Recipe}
	return c, nil
}

type checkRequest struct {
	common
	Input path          `json:"input"`
	Fits  narrow.Format `json:"fits"`
	For   []string      `json:"for"`
}

func checkJob(j *Job, r checkRequest) (result, error) {
	choice, err := runtimes.ParseChoice(r.For)
	if err != nil {
		return nil, err
	}
	m, warnings, err := task.AcceptDamage(j.opener.Open(j.ctx, string(r.Input), store.OpenOptions{}))
	if err != nil {
		return nil, err
	}
	j.own(m, warnings)
	found, err := audit.Model(j.ctx, m, audit.Options{Runner: j.runner(r.Threads), Fits: r.Fits, For: choice})
	return report.Audit{Result: found}, err
}

// textRequest says what text a model is run on.
type textRequest struct {
	Text     path   `json:"text"`
	TokenIDs path   `json:"token_ids"`
	Tokens   int    `json:"tokens"`
	Seed     uint64 `json:"seed"`
}

func (r textRequest) source() score.Source {
	return score.Source{TextPath: string(r.Text), IDsPath: string(r.TokenIDs), Tokens: r.Tokens, Seed: r.Seed}
}

type scoreRequest struct {
	common
	textRequest
	Model    path `json:"model"`
	Original path `json:"original"`
	ByLayer  bool `json:"by_layer"`
}

func scoreJob(j *Job, r scoreRequest) (result, error) {
	m, err := j.open(r.Model, store.OpenOptions{})
	if err != nil {
		return nil, err
	}
	original, err := j.open(r.Original, store.OpenOptions{})
	if err != nil {
		return nil, err
	}
	return task.Score(j.ctx, m, original, score.Options{Runner: j.runner(r.Threads), Source: r.source()}, r.ByLayer)
}

type sweepRequest struct {
	common
	textRequest
	Input  path     `json:"input"`
	To     []string `json:"to"`
	Only   []string `json:"only"`
	Skip   []string `json:"skip"`
	Layout string   `json:"layout"`
	Score  bool     `json:"score"`
}

func (r *sweepRequest) options() (o sweep.Options, err error) {
	o.Only, o.Skip = r.Only, r.Skip
	for _, text := range r.To {
		target, err := sweep.ParseTarget(text)
		if err != nil {
			return o, err
		}
		if !slices.Contains(o.Targets, target) {
			o.Targets = append(o.Targets, target)
		}
	}
	if source := r.source(); r.Score {
		o.Score = &source
	} else if source != (score.Source{}) {
		return o, errors.New("text, token_ids, tokens and seed are for score=True")
	}
	if r.Layout != "" {
		o.Layout, err = layout.Parse(r.Layout)
	}
	return o, err
}

func sweepJob(j *Job, r sweepRequest) (result, error) {
	o, err := r.options()
	if err != nil {
		return nil, err
	}
	m, err := j.open(r.Input, store.OpenOptions{})
	if err != nil {
		return nil, err
	}
	o.Runner = j.runner(r.Threads)
	outcomes, warnings, err := sweep.Run(j.ctx, m, o)
	j.warnings = append(j.warnings, warnings...)
	return report.Sweep{Model: m, Outcomes: outcomes, Warnings: j.warnings}, err
}
