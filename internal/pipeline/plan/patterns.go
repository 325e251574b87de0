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
	naming naming
}

// A naming is how surely the user means a tensor, and so which of the reasons to keep it still count.
type naming uint8

const (
	unnamed naming = iota
	// amongOthers is for a tensor that --only matches along with ordinary weights. It is still spared if it is a router or the like.
	amongOthers
	// singledOut is for one whose pattern matches no ordinary weight, as lm_head does not.
	singledOut
)

const noRule = -1

// isOfRest reports whether the tensor is selected, and left to Recipe.To.
func (w wish) isOfRest() bool { return w.rule == noRule && w.whyNot == "" }

// readPatterns returns a wish for each tensor. Skip comes first, then Only, and then the first rule that matches.
func (p *Plan) readPatterns(policy Policy) ([]wish, error) {
	m, r := p.Model, &p.Recipe
	only, err := p.readOnly(policy)
	if err != nil {
		return nil, err
	}
	skip, err := p.readSkip()
	if err != nil {
		return nil, err
	}
	rules, isWide, err := p.firstRules(policy)
	if err != nil {
		return nil, err
	}

	wishes := make([]wish, len(m.Tensors))
	for i := range wishes {
		w := wish{target: r.To, rule: rules[i], naming: only[i]}
		if w.rule != noRule {
			if w.target = r.Set[w.rule].To; !isWide[w.rule] {
				w.naming = singledOut
			}
		}
		switch {
		case skip[i]:
			w.whyNot = reason.Skipped
		case len(r.Only) > 0 && only[i] == unnamed:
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

func (p *Plan) match(key string, i int, pattern string) ([]bool, error) {
	matched, err := p.Model.Match("--"+key, pattern)
	if err != nil {
		return nil, &RecipeError{fmt.Sprintf("%s[%d]", key, i), err}
	}
	return matched, nil
}

func (p *Plan) readSkip() ([]bool, error) {
	all := make([]bool, len(p.Model.Tensors))
	for n, pattern := range p.Recipe.Skip {
		matched, err := p.match("skip", n, pattern)
		if err != nil {
			return nil, err
		}
		for i := range all {
			all[i] = all[i] || matched[i]
		}
	}
	return all, nil
}

func (p *Plan) readOnly(policy Policy) ([]naming, error) {
	all, to := make([]naming, len(p.Model.Tensors)), p.Recipe.Targets()[0]
	for n, pattern := range p.Recipe.Only {
		matched, err := p.match("only", n, pattern)
		if err != nil {
			return nil, err
		}
		how := singledOut
		for i, t := range p.Model.Tensors {
			if how == singledOut && matched[i] && p.isOrdinary(t, to, policy) {
				how = amongOthers
			}
		}
		for i := range all {
			if matched[i] {
				all[i] = max(all[i], how)
			}
		}
	}
	return all, nil
}

// isOrdinary reports whether t is a weight whose role does not keep it from a target.
func (p *Plan) isOrdinary(t *model.Tensor, to Target, policy Policy) bool {
	if !t.IsFloat() || to == (Target{}) {
		return false
	}
	_, usually := policy.Place(t, to, p.Recipe.Layout, false)
	_, ifNamed := policy.Place(t, to, p.Recipe.Layout, true)
	return usually == ifNamed && (len(t.Shape) >= 2 || usually == "")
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
