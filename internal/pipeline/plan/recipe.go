package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// A Recipe is all that decides the bytes of an output, besides the input. Package convert documents its fields.
type Recipe struct {
	To         Target
	Set        []Rule
	Only, Skip []string
	Layout     *layout.Layout // nil for the destination's own
	ScaleRule  block.ScaleRule
	Rounding   narrow.Rounding
	Seed       uint64
	Overflow   stats.Overflow
	MinSNR     *float64
	For        runtimes.Choice
	Study
	// Form is not the user's to give: it is chosen to suit For.
	Form runtimes.Form
}

// A Rule gives the tensors that a pattern matches a target of their own.
type Rule struct {
	Match string
	To    Target
}

// A RecipeError is a mistake in a recipe, or a way in which it does not fit the model.
type RecipeError struct {
	Key string // as in a recipe's JSON, such as "layout" or "set[2].match"
	Err error
}

func (e *RecipeError) Error() string { return e.Err.Error() }
func (e *RecipeError) Unwrap() error { return e.Err }

// RuleKey returns the Key of a field of the i'th rule.
func RuleKey(i int, field string) string { return fmt.Sprintf("set[%d].%s", i, field) }

// Targets returns the distinct targets, that of To first. "keep" is none.
func (r *Recipe) Targets() (targets []Target) {
	add := func(t Target) {
		if t != (Target{}) && !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	add(r.To)
	for _, rule := range r.Set {
		add(rule.To)
	}
	return targets
}

// KeyOf returns the Key of the first place that names a target.
func (r *Recipe) KeyOf(t Target) string {
	if i := slices.IndexFunc(r.Set, func(rule Rule) bool { return rule.To == t }); i >= 0 && r.To != t {
		return RuleKey(i, "to")
	}
	return "to"
}

// HasBound reports whether tensors must be measured before it is known which are converted.
func (r *Recipe) HasBound() bool { return r.MinSNR != nil && !math.IsInf(*r.MinSNR, -1) }

// Resolve checks all that does not depend on a model, and returns the recipe with a rule in every scheme that has a choice.
func (r Recipe) Resolve() (Recipe, error) {
	if key, err := r.validate(); err != nil {
		return r, &RecipeError{key, err}
	}
	r.To, r.Set = r.withRule(r.To), slices.Clone(r.Set)
	for i := range r.Set {
		r.Set[i].To = r.withRule(r.Set[i].To)
	}
	r.ScaleRule = 0
	return r, nil
}

// WithDefaultRule returns t with the scale rule that a conversion uses if none is named.
func (t Target) WithDefaultRule() Target { return new(Recipe).withRule(t) }

// withRule gives a scheme that has a choice, and names none, the rule of the recipe or else its default.
func (r *Recipe) withRule(t Target) Target {
	switch rules := t.Scheme.ScaleRules(); {
	case t.Rule != 0 || len(rules) == 0:
	case slices.Contains(rules, r.ScaleRule):
		t.Rule = r.ScaleRule
	case t.Scheme == block.NVFP4: // the one scheme whose KL is clearly less for it
		t.Rule = block.ScaleSearch
	default:
		t.Rule = rules[0]
	}
	return t
}

func (r *Recipe) validate() (key string, err error) {
	targets := r.Targets()
	schemes := slices.DeleteFunc(slices.Clone(targets), Target.IsFormat)
	inBlocks := slices.IndexFunc(targets, Target.NeedsGGUF)
	if key, err := r.validateStudy(targets); err != nil {
		return key, err
	}
	switch {
	case len(targets) == 0 && r.HasBudget(): // the destination has a target for it
		return "", nil
	case len(targets) == 0:
		return "to", errors.New("missing --to TARGET, such as --to bf16, --to e4m3fn or --to nvfp4")
	case r.Rounding > narrow.Stochastic:
		return "rounding", fmt.Errorf("unknown rounding %d", r.Rounding)
	case r.Rounding != narrow.ToNearestEven && inBlocks >= 0:
		return "rounding", fmt.Errorf("--rounding is not for %v, which searches for the least error", targets[inBlocks])
	case r.Seed != 0 && r.Rounding != narrow.Stochastic && !r.RunsModel():
		return "seed", errors.New("--seed needs --rounding stochastic, or --calibrate")
	case r.MinSNR != nil && math.IsNaN(*r.MinSNR):
		return "min_snr", errors.New("--min-snr is NaN; want a number of decibels, such as 30")
	case r.Overflow != stats.Auto && !slices.ContainsFunc(targets, Target.IsFormat):
		return "overflow", fmt.Errorf("--overflow is for plain formats; %v scales values into range, and refuses NaN and Inf", schemes[0].Name())
	case len(schemes) == 0 && r.Layout != nil:
		return "layout", fmt.Errorf("--layout is for a scheme, such as mxfp4, and %v is a plain format", targets[0])
	case len(schemes) == 0 && r.ScaleRule != 0:
		return "scale_rule", fmt.Errorf("--scale-rule is for a scheme, such as mxfp4, and %v is a plain format", targets[0])
	}
	return "scale_rule", r.validateScaleRule(targets)
}

// validateScaleRule requires that the rule applies to some scheme.
func (r *Recipe) validateScaleRule(targets []Target) (err error) {
	for _, t := range slices.Backward(targets) {
		if r.ScaleRule == 0 || !t.IsScheme() {
			continue
		}
		refusal := block.Options{ScaleRule: r.ScaleRule}.Validate(t.Scheme)
		if t.Codec != nil {
			refusal = errNoRule(t)
		}
		if refusal == nil && t.Rule != 0 && t.Rule != r.ScaleRule {
			refusal = fmt.Errorf("%v names its own rule", t)
		}
		if refusal == nil {
			return nil
		}
		err = fmt.Errorf("--scale-rule: %w", refusal)
	}
	return err
}

// NameTargets spells the targets for a message: "fp8-channel or nvfp4".
func NameTargets(targets []Target) string {
	var names []string
	for _, t := range targets {
		if !slices.Contains(names, t.Name()) {
			names = append(names, t.Name())
		}
	}
	return english.WordSeries(names, "or")
}
