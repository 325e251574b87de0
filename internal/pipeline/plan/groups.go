package plan

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/model/reason"
)

// GroupOf names the weights that loaders need in one scheme with t: its fused group, or the experts of its layer.
// It returns "" for a tensor that stands alone.
func (p *Plan) GroupOf(t *model.Tensor) string {
	isMatrix := t.IsFloat() && len(t.Shape) >= 2 && t.Len() > 0
	if p.Traits.IsLikeInput || !isMatrix || !family.IsWeight(t.Name) && !family.IsStack(t) {
		return ""
	}
	return p.Architecture.Group(t.Name)
}

// keepGroups keeps the members of the given groups that pass a test.
func (p *Plan) keepGroups(broken map[string]bool, test func(Step) bool) {
	if delete(broken, ""); len(broken) == 0 {
		return
	}
	for i, s := range p.Steps {
		if test(s) && broken[p.GroupOf(s.Tensor)] {
			p.Steps[i] = p.kept(s.Tensor, reason.Fused)
		}
	}
}

// decodeGroupsWhole decodes the rest of a group of which the output's layout can hold only some.
func (p *Plan) decodeGroupsWhole() {
	decoded := map[string]Target{}
	for _, s := range p.Steps {
		if s.Action == Decoded && p.redeclares() {
			decoded[p.GroupOf(s.Tensor)] = s.Target
		}
	}
	if delete(decoded, ""); len(decoded) == 0 {
		return
	}
	for i, s := range p.Steps {
		if target, ok := decoded[p.GroupOf(s.Tensor)]; ok && s.copiesCodes() {
			p.Steps[i] = Step{Tensor: s.Tensor, Action: Decoded, Reason: s.Reason, Target: target}
		}
	}
}

// WithGroups returns the given steps, and all that must be measured with them to know which are kept.
func (p *Plan) WithGroups(steps []int) []int {
	hasActivationScales := slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Reason == reason.ActivationScale })
	if p.Model.IsQuantized() && (!p.redeclares() || hasActivationScales) {
		return p.All() // an activation scale in any shard stays if one quantized tensor does
	}
	tensors, groups := map[*model.Tensor]bool{}, map[string]bool{}
	for _, i := range steps {
		tensors[p.Steps[i].Tensor], groups[p.GroupOf(p.Steps[i].Tensor)] = true, true
	}
	delete(groups, "")
	return p.Where(func(s Step) bool { return tensors[s.Tensor] || groups[p.GroupOf(s.Tensor)] })
}

// storage says how a step leaves its tensor, as far as a loader that fuses it can tell: in some scheme, or dense.
// Two tensors in one scheme still differ if only one is quantized anew, since their global scales or configs would.
func (p *Plan) storage(s Step) string {
	switch {
	case s.IsQuantizing() && p.Recipe.Layout.Fuses:
		return "would be " + s.Target.Name()
	case s.Action == Copied && layout.IsFused(s.Tensor):
		return "would stay " + s.Tensor.DType()
	}
	return "would be dense"
}

// CheckGroups returns a [*RecipeError] if the recipe splits a group.
func (p *Plan) CheckGroups() error {
	firsts := map[string]Step{}
	for _, s := range p.Steps {
		group := p.GroupOf(s.Tensor)
		first, seen := firsts[group]
		if !seen {
			firsts[group] = s
			continue
		}
		// A group that the input had split, and that is copied whole, is not the recipe's doing.
		if group == "" || first.Action == Copied && s.Action == Copied || p.storage(first) == p.storage(s) {
			continue
		}
		return &RecipeError{p.keyOfSplit(first, s), fmt.Errorf(
			"%s: the patterns split %q, which loaders such as vLLM fuse: %q %s, and %q %s; give the whole group one target",
			p.Model.Path, group, first.Tensor.Name, p.storage(first), s.Tensor.Name, p.storage(s))}
	}
	return nil
}

// keyOfSplit returns the key of the first pattern that tells two tensors apart.
func (p *Plan) keyOfSplit(a, b Step) string {
	splits := func(text string) bool {
		pattern, _ := model.ParsePattern(text) // it has been used already
		matches := func(s Step) bool {
			return pattern.Matches(s.Tensor.Name) || pattern.Matches(family.Module(s.Tensor.Name))
		}
		return matches(a) != matches(b)
	}
	for i, pattern := range p.Recipe.Skip {
		if splits(pattern) {
			return fmt.Sprintf("skip[%d]", i)
		}
	}
	for i, rule := range p.Recipe.Set {
		if splits(rule.Match) {
			return RuleKey(i, "match")
		}
	}
	return "only"
}
