package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A wish is what the recipe's patterns ask for one tensor.
type wish struct {
	target Target
	whyNot reason.Reason
	rule   int // the index of the rule that takes it, or noRule
	naming naming
}

const noRule = -1

// isOfRest reports whether the tensor is selected, and left to Recipe.To.
func (w wish) isOfRest() bool { return w.rule == noRule && w.whyNot == "" }

// A naming is how surely the user means a tensor, and so which of the reasons to keep it still count.
type naming uint8

const (
	unnamed naming = iota
	// amongOthers overrides a doubt, such as that about a tower, but not the role of a router, an embedding or the like.
	amongOthers
	// singledOut is for a pattern that matches only tensors in such roles, as lm_head does.
	singledOut
)

// A patternReader turns the patterns of a recipe into a wish for each tensor.
type patternReader struct {
	*Plan
	policy   Policy
	selector *model.Selector
	wishes   []wish
}

// readPatterns returns a wish for each tensor. Skip comes first, then Only, and then the first rule that matches.
func (p *Plan) readPatterns(policy Policy) ([]wish, error) {
	r := patternReader{p, policy, p.Model.Selector(), slices.Repeat([]wish{{target: p.Recipe.To, rule: noRule}}, len(p.Model.Tensors))}
	for _, read := range []func() error{r.readOnly, r.readSkip, r.readRules} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	for i, w := range r.wishes {
		switch {
		case w.whyNot != "" || w.target != Target{}:
		case w.rule == noRule:
			r.wishes[i].whyNot = reason.NotSet
		default:
			r.wishes[i].whyNot = reason.SetToKeep
		}
	}
	return r.wishes, nil
}

// each calls take with the tensors that each pattern of a list matches.
func (r patternReader) each(key string, patterns []string, take func(matched []int)) error {
	for n, pattern := range patterns {
		matched, err := r.selector.SelectSome("--"+key, pattern)
		if err != nil {
			return &RecipeError{fmt.Sprintf("%s[%d]", key, n), err}
		}
		take(matched)
	}
	return nil
}

func (r patternReader) readOnly() error {
	to := r.Recipe.Targets()[0]
	err := r.each("only", r.Recipe.Only, func(matched []int) {
		how := max(r.namingOf(matched, to), amongOthers)
		for _, i := range matched {
			r.wishes[i].naming = max(r.wishes[i].naming, how)
		}
	})
	for i, w := range r.wishes {
		if len(r.Recipe.Only) > 0 && w.naming == unnamed {
			r.wishes[i].whyNot = reason.NotSelected
		}
	}
	return err
}

func (r patternReader) readSkip() error {
	return r.each("skip", r.Recipe.Skip, func(matched []int) {
		for _, i := range matched {
			r.wishes[i].whyNot = reason.Skipped
		}
	})
}

func (r patternReader) readRules() error {
	for n, rule := range r.Recipe.Set {
		matched, err := r.matchRule(n, rule)
		if err != nil {
			return err
		}
		how := r.namingOf(matched, rule.To)
		for _, i := range matched {
			if w := &r.wishes[i]; w.rule == noRule {
				w.rule, w.target, w.naming = n, rule.To, max(w.naming, how)
			}
		}
	}
	return nil
}

func (r patternReader) matchRule(n int, rule Rule) ([]int, error) {
	pattern, err := model.ParsePattern(rule.Match)
	if err != nil {
		return nil, &RecipeError{RuleKey(n, "match"), fmt.Errorf("--set %q: %w", rule.Match, err)}
	}
	matched := r.selector.Select(pattern, true)
	if len(matched) == 0 && r.Model.Component == "" {
		return nil, &RecipeError{RuleKey(n, "match"), r.Model.Unmatched("--set", pattern)}
	}
	return matched, nil
}

// namingOf judges a pattern by all that it matches. One that takes an ordinary weight, as *mlp* does, means no more than that.
func (r patternReader) namingOf(matched []int, to Target) naming {
	how := singledOut
	for _, i := range matched {
		t := r.Model.Tensors[i]
		if !t.IsFloat() || to == (Target{}) {
			continue
		}
		_, usually := r.policy.Place(t, to, r.Recipe.Layout, false)
		_, ifNamed := r.policy.Place(t, to, r.Recipe.Layout, true)
		switch {
		case usually == "", usually == ifNamed && len(t.Shape) >= 2:
			return unnamed
		case usually != ifNamed && !usually.NeedsOwnPattern():
			how = amongOthers
		}
	}
	return how
}

// A ruleEffect says whether a rule changes anything and, if it takes tensors that are kept, why the first is.
type ruleEffect struct {
	works  bool
	whyNot reason.Reason
}

func (p *Plan) effectsOfRules(wishes []wish) []ruleEffect {
	effects := make([]ruleEffect, len(p.Recipe.Set))
	for i, w := range wishes {
		if s := p.Steps[i]; w.rule != noRule {
			e := &effects[w.rule]
			e.works = e.works || s.IsConverted() || s.Reason == reason.SameFormat || w.target == Target{}
			e.whyNot = cmp.Or(e.whyNot, s.Reason)
		}
	}
	return effects
}

// idleRules warns of each rule that changes nothing.
func (p *Plan) idleRules() (warnings []warning.Warning) {
	for n, rule := range p.Recipe.Set {
		switch effect := p.ruleEffects[n]; {
		case effect.works:
		case effect.whyNot == "":
			warnings = append(warnings, warning.New(warning.Recipe, "--set %q has no effect: the first match wins, and earlier rules take all its tensors", rule.Match))
		default:
			warnings = append(warnings, warning.New(warning.Recipe, "--set %q has no effect: all its tensors are kept, the first as %q", rule.Match, effect.whyNot))
		}
	}
	return warnings
}
