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
			name := strings.TrimSuffix(experts.module, "experts") + kinds[i].leaf
			stacks = append(stacks, experts.stack(stacker, name, &kinds[i], a.stackingFor(experts))...)
		}
	}
	return stacks
}

// stackingFor returns that of published checkpoints, unless transformers would misread it. Where it tells the two
// orientations apart by their shapes, it takes a square stack to have the outputs first.
func (a *Architecture) stackingFor(e *apart) Stacking {
	down := a.model.Tensor(a.Stacking.member(e.numberedUnder, 0, DownStack) + ".weight")
	if !a.isEitherWay || down == nil || len(down.Shape) != 2 {
		return a.Stacking
	}
	if hidden, inner := down.Shape[0], down.Shape[1]; hidden == inner || hidden == 2*inner {
		return OutputsFirst
	}
	return a.Stacking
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

// Unstack returns the dense experts of a stack, under the names that they have apart, or nil if t is no such stack.
func (a *Architecture) Unstack(stacker *model.Stacker, t *model.Tensor) []*model.Tensor {
	s := a.StackingOf(t)
	if s == UnknownStacking || s == Interleaved {
		return nil
	}
	return stacker.Unstack(t, s.order(kindOf(t.Name)), func(expert, i int) string { return s.Member(t.Name, expert, i) + ".weight" })
}

func (s Stacking) order(kind *stackKind) model.StackOrder {
	return model.StackOrder{PerExpert: len(kind.members), IsTransposed: s.IsTransposed(), IsInterleaved: s == Interleaved}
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
	for _, part := range []struct {
		stack, member string
		rank          int
	}{{name, ".weight", 2}, {name + "_bias", ".bias", 1}} {
		members := e.members(kind, s, part.member)
		if members == nil || len(members[0].Shape) != part.rank || e.model.Tensor(part.stack) != nil {
			continue
		}
		if t := stacker.Stack(part.stack, members, s.order(kind)); t != nil {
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
