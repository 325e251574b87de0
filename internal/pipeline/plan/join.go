package plan

import (
	"cmp"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/model"
)

// An origin is a step of a component's plan.
type origin struct {
	plan *Plan
	step int
}

// Join returns the plans of a pipeline's components as one, with the tensors under their full names.
// It is for reports, and for what holds only of the whole; the components' own plans are the ones to run.
func Join(m *model.Model, components []*Plan) *Plan {
	p := &Plan{Model: m, Recipe: components[0].Recipe, Traits: components[0].Traits, origins: map[*model.Tensor]origin{}}
	p.ruleEffects = make([]ruleEffect, len(p.Recipe.Set))
	for _, c := range components {
		if slices.ContainsFunc(c.Steps, Step.IsQuantizing) {
			p.Recipe.Layout = c.Recipe.Layout // a runtime may have chosen it for this component alone
		}
		for i, s := range c.Steps {
			s.Tensor = c.Model.InPipeline(s.Tensor)
			p.Steps, p.origins[s.Tensor] = append(p.Steps, s), origin{c, i}
		}
		for n, effect := range c.ruleEffects {
			all := &p.ruleEffects[n]
			all.works, all.whyNot = all.works || effect.works, cmp.Or(all.whyNot, effect.whyNot)
		}
	}
	p.digest = sync.OnceValue(p.computeDigest)
	return p
}

// CheckPatterns refuses a pattern that matches no tensor of a pipeline. One component alone need not have a match.
func CheckPatterns(m *model.Model, r Recipe) error {
	reader := patternReader{Plan: &Plan{Model: m}, selector: m.Selector()}
	ignore := func([]int) {}
	if err := cmp.Or(reader.each("only", r.Only, ignore), reader.each("skip", r.Skip, ignore)); err != nil {
		return err
	}
	for n, rule := range r.Set {
		if _, err := reader.matchRule(n, rule); err != nil {
			return err
		}
	}
	return nil
}
