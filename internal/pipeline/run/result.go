package run

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// A Result is what a run found in some steps of a plan. Each of those that is converted has figures.
type Result struct {
	Plan    *plan.Plan
	Steps   []int
	Figures map[int]*Figures
}

// Total returns the loss of the converted tensors together.
func (r Result) Total() (total stats.Loss) {
	for _, i := range r.Steps {
		if r.Plan.Steps[i].IsConverted() {
			total.Add(r.Figures[i].Loss)
		}
	}
	return total
}

// A count is how many values of some kind the converted tensors have.
type count struct {
	values, tensors int64
	worst           string // the tensor with most
}

func (r Result) count(of func(plan.Step, *Figures) int64) (c count) {
	var most int64
	for _, i := range r.Steps {
		s := r.Plan.Steps[i]
		if !s.IsConverted() {
			continue
		}
		if n := of(s, r.Figures[i]); n > 0 {
			if c.values, c.tensors = c.values+n, c.tensors+1; n > most {
				most, c.worst = n, s.Tensor.Name
			}
		}
	}
	return c
}

// String gives `39 values in "w" and 2 other tensors`.
func (c count) String() string {
	return fmt.Sprintf("%s in %s", spell.Count(c.values, "value"), spell.AndOthers(c.worst, int(c.tensors-1), "other tensor"))
}

// Warnings tells of the values that a user would not want to miss, in one line for each kind.
func (r Result) Warnings() (warnings []warning.Warning) {
	if c := r.count(func(_ plan.Step, f *Figures) int64 { return f.Vanished }); c.values > 0 {
		where, remedy := "in GGUF", "mxfp4 has the range, and --min-snr keeps such tensors"
		if r.Plan.Recipe.Form.UnitExpertScale {
			where, remedy = "for experts, since transformers would ignore it", "--for vllm gives them one, and mxfp4 needs none"
		}
		warnings = append(warnings, warning.New(warning.Underflow, "nvfp4 has no global scale %s, so %s too small for its block scales became zero, "+
			"most of all in %q; %s", where, spell.Count(c.values, "weight"), c.worst, remedy))
	}
	for _, target := range r.Plan.Targets() {
		c := r.count(func(s plan.Step, f *Figures) int64 {
			if s.Target != target {
				return 0
			}
			return f.Loss.Overflow
		})
		switch {
		case c.values == 0:
		case target.IsScheme():
			warnings = append(warnings, warning.New(warning.Overflow,
				"out of range for %s without a global scale, and clamped to ±%d: %v; see --skip", target.Name(), nvLargest, c))
		case r.Plan.Recipe.Overflow == stats.Auto:
			warnings = append(warnings, warning.New(warning.Overflow,
				"out of range for %v and clamped to %s: %v; see --overflow", target, limitOf(target.Format), c))
		}
	}
	if c := r.count(func(_ plan.Step, f *Figures) int64 { return f.Loss.NaN }); c.values > 0 {
		warnings = append(warnings, warning.New(warning.NaN, "NaN in the input: %v", c))
	}
	if c := r.count(func(_ plan.Step, f *Figures) int64 { return f.Loss.Inf }); c.values > 0 {
		warnings = append(warnings, warning.New(warning.Inf, "Inf in the input: %v", c))
	}
	return warnings
}
