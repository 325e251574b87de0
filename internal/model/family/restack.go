package family

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
)

// A Restacked is a stack that is made of experts which the model has apart.
type Restacked struct {
	*model.Tensor
	Stacking Stacking
	Members  []*model.Tensor
}

// Restack returns the stacks that the dense model would have in place of the experts that are apart, and those of
// their biases. It returns none unless the model NeedsStacks.
func (a *Architecture) Restack() (stacks []Restacked) {
	if !a.NeedsStacks {
		return nil
	}
	kinds, stacker := a.kinds, new(model.Stacker)
	if kinds == nil {
		kinds = usualStacks
	}
	for _, experts := range expertsApart(a.model) {
		for i := range kinds {
			kind, stacking := &kinds[i], a.Stacking
			name := strings.TrimSuffix(experts.module, "experts") + kind.leaf
			if first := a.model.Tensor(stacking.member(experts.numberedUnder, 0, kind.members[0]) + ".weight"); first != nil && a.isEitherWay && len(first.Shape) == 2 {
				// transformers takes a square stack for one of its own.
				if hidden, inner := kind.sizes(first.Shape[0], first.Shape[1]); hidden == inner || hidden == 2*inner {
					stacking = OutputsFirst
				}
			}
			stacks = append(stacks, experts.stack(stacker, name, kind, stacking)...)
		}
	}
	return stacks
}

// RestackLike returns the stacks that another model has and m has apart, each as the other model lays it out.
func RestackLike(m, other *model.Model) (stacks []Restacked) {
	var a *Architecture
	var byModule map[string]*apart
	stacker := new(model.Stacker)
	for _, t := range other.Tensors {
		if !IsStack(t) || m.Tensor(t.Name) != nil {
			continue
		}
		if a == nil {
			a, byModule = Of(other), map[string]*apart{}
			for _, experts := range expertsApart(m) {
				byModule[experts.module] = experts
			}
		}
		if experts, stacking := byModule[Experts(t.Name)], a.StackingOf(t); experts != nil && stacking != UnknownStacking {
			stacks = append(stacks, experts.stack(stacker, t.Name, kindOf(t.Name), stacking)...)
		}
	}
	return stacks
}

// An apart is the experts of one layer, where each has its own tensors.
type apart struct {
	model         *model.Model
	module        string
	numberedUnder string // the module itself, or the list that llm-compressor adds within it for gpt-oss
	count         int    // one more than the highest number
}

func expertsApart(m *model.Model) (layers []*apart) {
	byModule := map[string]*apart{}
	for _, t := range m.Tensors {
		under, number, ok := NumberedExpert(t.Name)
		if !ok {
			continue
		}
		if byModule[under] == nil {
			byModule[under] = &apart{model: m, module: Experts(t.Name), numberedUnder: under}
			layers = append(layers, byModule[under])
		}
		byModule[under].count = max(byModule[under].count, number+1)
	}
	return layers
}

// stack returns the stack of one kind of weight, and that of the biases, each only if every expert has its share.
func (e *apart) stack(stacker *model.Stacker, name string, kind *stackKind, s Stacking) (stacks []Restacked) {
	order := model.StackOrder{PerExpert: len(kind.members), IsTransposed: s.IsTransposed(), IsInterleaved: s == Interleaved}
	for _, part := range []struct {
		stack, member string
		rank          int
	}{{name, ".weight", 2}, {name + "_bias", ".bias", 1}} {
		members := e.members(kind, s, part.member)
		if members == nil || len(members[0].Shape) != part.rank || e.model.Tensor(part.stack) != nil {
			continue
		}
		if t := stacker.Stack(part.stack, members, order); t != nil {
			stacks = append(stacks, Restacked{t, s, members})
		}
	}
	return stacks
}

// members returns nil if one is missing.
func (e *apart) members(kind *stackKind, s Stacking, ending string) (members []*model.Tensor) {
	for expert := range e.count {
		for _, layer := range kind.members {
			t := e.model.Tensor(s.member(e.numberedUnder, expert, layer) + ending)
			if t == nil {
				return nil
			}
			members = append(members, t)
		}
	}
	return members
}
