package plan

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// A wish is what the recipe's patterns ask for one tensor.
type wish struct {
	target Target
	whyNot reason.Reason
	rule   int // the index of the rule that takes it, or noRule
	// isNamed is set if a pattern picks it in spite of its role, as --set lm_head=fp8-channel does.
	isNamed bool
}

const noRule = -1

// isOfRest reports whether the tensor is selected, and left to Recipe.To.
func (w wish) isOfRest() bool { return w.rule == noRule && w.whyNot == "" }

// readPatterns returns a wish for each tensor. Skip comes first, then Only, and then the first rule that matches.
func (p *Plan) readPatterns(policy Policy) ([]wish, error) {
	m, r := p.Model, &p.Recipe
	only, err := p.matchAll("only", r.Only)
	if err != nil {
		return nil, err
	}
	skip, err := p.matchAll("skip", r.Skip)
	if err != nil {
		return nil, err
	}
	rules, isWide, err := p.firstRules(policy)
	if err != nil {
		return nil, err
	}

	wishes := make([]wish, len(m.Tensors))
	for i := range wishes {
		w := wish{target: r.To, rule: rules[i], isNamed: len(r.Only) > 0}
		if w.rule != noRule {
			w.target, w.isNamed = r.Set[w.rule].To, w.isNamed || !isWide[w.rule]
		}
		switch {
		case skip[i]:
			w.whyNot = reason.Skipped
		case len(r.Only) > 0 && !only[i]:
			w.whyNot = reason.NotSelected
		case w.target == Target{} && w.rule == noRule:
			w.whyNot = reason.NotSet
		case w.target == Target{}:
			w.whyNot = reason.SetToKeep
		}
		wishes[i] = w
	}
	return wishes, nil
}

func (p *Plan) matchAll(key string, patterns []string) ([]bool, error) {
	all := make([]bool, len(p.Model.Tensors))
	for i, pattern := range patterns {
		matched, err := p.Model.Match("--"+key, pattern)
		if err != nil {
			return nil, &RecipeError{fmt.Sprintf("%s[%d]", key, i), err}
		}
		for t := range all {
			all[t] = all[t] || matched[t]
		}
	}
	return all, nil
}

// isOrdinary reports whether t is a matrix whose role does not keep it from a target.
func (p *Plan) isOrdinary(t *model.Tensor, to Target, policy Policy) bool {
	if len(t.Shape) < 2 || !t.IsFloat() || to == (Target{}) {
		return false
	}
	_, usually := policy.Place(t, to, p.Recipe.Layout, false)
	_, ifNamed := policy.Place(t, to, p.Recipe.Layout, true)
	return usually == ifNamed
}

// firstRules returns the first rule that matches each tensor, by its name or by that of its layer. It also says which
// rules are wide: one that matches an ordinary weight, as *mlp* does, is not meant for the routers beside it.
func (p *Plan) firstRules(policy Policy) (rules []int, isWide []bool, err error) {
	m := p.Model
	rules, isWide = slices.Repeat([]int{noRule}, len(m.Tensors)), make([]bool, len(p.Recipe.Set))
	// A recipe may name every tensor, so names are looked up and not searched for.
	byName := map[string][]int{}
	for i := 0; i < len(m.Tensors) && len(p.Recipe.Set) > 0; i++ {
		name := m.Tensors[i].Name
		if byName[name] = append(byName[name], i); family.IsWeight(name) {
			byName[family.Module(name)] = append(byName[family.Module(name)], i)
		}
	}
	for n, rule := range p.Recipe.Set {
		pattern, err := model.ParsePattern(rule.Match)
		if err != nil {
			return nil, nil, &RecipeError{RuleKey(n, "match"), fmt.Errorf("--set %q: %w", rule.Match, err)}
		}
		matched := byName[rule.Match]
		if !pattern.IsName() {
			matched = nil
			for i, t := range m.Tensors {
				if pattern.Matches(t.Name) || pattern.Matches(family.Module(t.Name)) {
					matched = append(matched, i)
				}
			}
		}
		if len(matched) == 0 {
			return nil, nil, &RecipeError{RuleKey(n, "match"), m.Unmatched("--set", pattern)}
		}
		isWide[n] = slices.ContainsFunc(matched, func(i int) bool { return p.isOrdinary(m.Tensors[i], rule.To, policy) })
		applies := false
		for _, i := range matched {
			if rules[i] == noRule {
				rules[i], applies = n, true
			}
		}
		if !applies {
			p.ruleWarnings = append(p.ruleWarnings,
				warning.New(warning.Recipe, "--set %q has no effect: the first match wins, and earlier rules take all its tensors", rule.Match))
		}
	}
	return rules, isWide, nil
}
