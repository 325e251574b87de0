package plan

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// restack puts the experts that end up dense in stacks, or apart, as transformers looks for them in the output.
// It comes after the patterns, which therefore see the names of the input.
func (p *Plan) restack() {
	switch a := p.Architecture; {
	case !a.NeedsStacks || p.Traits.IsLikeInput || !p.ConvertsAny():
	case a.IsApartOnceQuantized && p.mayDeclare(layout.CompressedTensors):
		p.splitStacks()
	default:
		p.joinExperts(a.Restack())
	}
}

// splitStacks gives each layer of each expert a step, in place of that of a dense stack.
func (p *Plan) splitStacks() {
	steps, stacker := make([]Step, 0, len(p.Steps)), new(model.Stacker)
	for _, s := range p.Steps {
		var members []*model.Tensor
		if !s.IsQuantizing() && !s.copiesCodes() {
			members = p.Architecture.Unstack(stacker, s.Tensor)
		}
		if members == nil {
			members = []*model.Tensor{s.Tensor}
		}
		for _, s.Tensor = range members {
			steps = append(steps, s)
		}
	}
	p.Steps = steps
}

// joinExperts gives each stack a step, in place of those of its members.
func (p *Plan) joinExperts(stacks []family.Restacked) {
	stepOf := make(map[*model.Tensor]int, len(p.Steps))
	for i, s := range p.Steps {
		stepOf[s.Tensor] = i
	}
	for _, stack := range stacks {
		var members []Step
		for _, t := range stack.Members {
			if i, ok := stepOf[t]; ok {
				members = append(members, p.Steps[i])
			}
		}
		if len(members) < len(stack.Members) {
			continue
		}
		if s, ok := p.stepOfStack(stack, members); ok {
			for _, t := range stack.Members {
				p.Steps[stepOf[t]] = Step{}
			}
			p.Steps[stepOf[stack.Members[0]]] = s
		}
	}
	p.Steps = slices.DeleteFunc(p.Steps, func(s Step) bool { return s.Tensor == nil })
}

// mayDeclare reports whether the output's config would declare a layout, as the steps stand.
func (p *Plan) mayDeclare(l *layout.Layout) bool {
	if p.redeclares() {
		return p.Recipe.Layout == l
	}
	return layout.Declared(p.Model.Quantization) == l && slices.ContainsFunc(p.Steps, Step.copiesCodes)
}

// stepOfStack returns the step that does for a stack what the given ones do for its members.
// There is none unless they all end dense, in one format, or all go through one scheme on the way.
func (p *Plan) stepOfStack(stack family.Restacked, members []Step) (s Step, ok bool) {
	s = members[0]
	for _, member := range members {
		if member.copiesCodes() || member.IsQuantizing() && !p.Recipe.Layout.IsDense || endOf(member) != endOf(s) {
			return Step{}, false
		}
		if s.Action == Copied {
			s = member
		}
	}
	if s.Tensor = stack.Tensor; s.IsQuantizing() {
		s.Arrangement = layout.ByExperts(stack.Stacking, false)
	}
	return s, true
}

// endOf returns the target of a step, or the format that it copies.
func endOf(s Step) Target {
	if s.Action == Copied {
		return Target{Format: s.Tensor.Format()}
	}
	return s.Target
}
