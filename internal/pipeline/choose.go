package pipeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/pipeline/destination"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// chooseForm plans a recipe in each form that some runtime needs, and returns the job that suits the runtimes best.
// Of two that suit them alike, it takes the earlier and so the plainer.
func chooseForm(m *model.Model, r plan.Recipe, o destination.Options) (best *Job, err error) {
	forms := formsFor(m, r, o.Path)
	if len(r.For.Runtimes) > 0 {
		slices.Reverse(forms) // what was asked for is wanted even where narrow cannot judge the result
	}
	for _, r.Form = range forms {
		j, refusal := planJob(m, r, o)
		if refusal == nil && (best == nil || j.merit() > best.merit()) {
			best = j
		}
		if r.Form.IsPlain() {
			err = refusal
		}
		if best != nil && len(best.verdicts.With(runtimes.Loads)) == len(best.verdicts) {
			break
		}
	}
	if best == nil {
		return nil, err
	}
	return best, nil
}

// Choose returns a recipe with the form, and any layout, that a conversion of a directory to a directory would have.
// One that cannot be planned stays as it is.
func Choose(m *model.Model, r plan.Recipe) plan.Recipe {
	if len(formsFor(m, r, "")) == 1 {
		return r
	}
	if j, err := chooseForm(m, r, destination.Options{}); err == nil {
		r.Layout, r.Form = j.Plan.Recipe.Layout, j.Plan.Recipe.Form
	}
	return r
}

func formsFor(m *model.Model, r plan.Recipe, out string) []runtimes.Form {
	return runtimes.FormsFor(runtimes.Request{
		Input: runtimes.NewSubject(m, r.For), Schemes: plan.SchemesOf(r.Targets()), Layout: r.Layout,
		ToDirectory: m.IsDirectory() && store.ContainerOf(out) == "", IsCalibrated: r.Calibrate,
	})
}

// planJob makes the refusals that depend neither on the runtimes nor on what is at the destination.
func planJob(m *model.Model, r plan.Recipe, o destination.Options) (*Job, error) {
	if schemes := plan.SchemesOf(r.Targets()); r.Layout == nil && r.Form.Layout != nil && len(schemes) > 0 && r.Form.Layout.Holds(schemes...) {
		r.Layout = r.Form.Layout
	}
	d, err := destination.For(m, &r, o)
	if err != nil {
		return nil, err
	}
	p, err := plan.Make(m, r, d)
	if err != nil {
		return nil, err
	}
	j := &Job{Plan: p, destination: d, options: o}
	return j, j.judge(p)
}

func (j *Job) judge(p *plan.Plan) error {
	if err := p.Check(); err != nil {
		return err
	}
	subject, err := p.Subject(j.options.Path)
	if j.verdicts, j.judged = nil, p; subject != nil {
		j.verdicts = runtimes.Judge(subject)
	}
	return err
}

// merit counts the runtimes that matter and load the output. It is negative if the output may not be written.
func (j *Job) merit() (count int) {
	choice := j.Plan.Recipe.For
	if objections := j.verdicts.Objections(choice); len(objections) > 0 {
		return -len(objections)
	}
	for _, v := range j.verdicts.With(runtimes.Loads) {
		if len(choice.Runtimes) == 0 || slices.Contains(choice.Names(), v.Runtime) {
			count++
		}
	}
	return count
}

// checkRuntimes refuses an output that the runtimes object to, and says what would work. Measuring alone is never refused.
func (j *Job) checkRuntimes() error {
	p := j.Plan
	objections := j.verdicts.Objections(p.Recipe.For)
	if len(objections) == 0 || j.options.Path == "" {
		return nil
	}
	var remedies []string
	if names := j.runtimesThatLoad(); len(names) > 0 {
		remedies = append(remedies, fmt.Sprintf("--for %s writes a form that loads there", english.WordSeries(names, "or")))
	}
	if names := j.targetsThatLoad(); len(names) > 0 {
		remedies = append(remedies, fmt.Sprintf("--to %s would work", english.WordSeries(names, "or")))
	}
	remedies = append(remedies, "--for none writes it all the same")
	lead := "the output is not written, since "
	if objections[0].Status == runtimes.Fails && len(objections) > 1 && len(p.Recipe.For.Runtimes) == 0 {
		lead = "no runtime is known to run the output; "
	}
	return &plan.RecipeError{Key: "for", Err: fmt.Errorf("%s: %s%v; %s", p.Model.Path, lead, objections[0], strings.Join(remedies, "; "))}
}

// wouldLoad reports whether another recipe would be written, and is known to load.
func (j *Job) wouldLoad(r plan.Recipe) bool {
	other, err := chooseForm(j.Plan.Model, r, j.options)
	return err == nil && other.merit() > 0
}

func (j *Job) runtimesThatLoad() (names []string) {
	for _, runtime := range runtimes.All() {
		r := j.asked
		r.For = runtimes.Choice{Runtimes: []*runtimes.Runtime{runtime}}
		// What the values have ruled out since the plan was made holds for the runtime that objects.
		objects := slices.ContainsFunc(j.verdicts, func(v runtimes.Verdict) bool { return v.Runtime == runtime.Name && v.Status != runtimes.Loads })
		isJudged := slices.ContainsFunc(j.verdicts, func(v runtimes.Verdict) bool { return v.Runtime == runtime.Name })
		if isJudged && (j.judged == j.Plan || !objects) && j.wouldLoad(r) {
			names = append(names, runtime.Name)
		}
	}
	return names
}

// usualSchemes are those that runtimes have kernels for.
var usualSchemes = []block.Scheme{block.FP8Channel, block.FP8Block, block.FP8Tensor, block.MXFP8, block.Q8_0, block.NVFP4, block.MXFP4}

// targetsThatLoad returns up to two, those nearest in width to the recipe's narrowest.
func (j *Job) targetsThatLoad() (names []string) {
	asked := j.asked.Targets()
	width := math.MaxInt
	for _, t := range asked {
		width = min(width, t.Width())
	}
	targets := []plan.Target{}
	for _, s := range usualSchemes {
		targets = append(targets, plan.Target{Scheme: s})
	}
	distance := func(t plan.Target) int { return max(t.Width()-width, width-t.Width()) }
	slices.SortStableFunc(targets, func(a, b plan.Target) int { return cmp.Compare(distance(a), distance(b)) })
	var dropped []string // the flags that are not tried
	if len(j.asked.Set) > 0 {
		dropped = append(dropped, "--set")
	}
	if j.asked.Layout != nil {
		dropped = append(dropped, "--layout")
	}
	for _, t := range targets {
		r := plan.Recipe{To: t, Only: j.asked.Only, Skip: j.asked.Skip, For: j.asked.For}
		isAsked := len(asked) == 1 && asked[0].Scheme == t.Scheme && len(dropped) == 0
		if len(names) < 2 && !isAsked && j.wouldLoad(r) {
			names = append(names, t.Name())
		}
	}
	if len(dropped) > 0 && len(names) > 0 {
		names[len(names)-1] += ", without " + english.WordSeries(dropped, "or") + ","
	}
	return names
}
