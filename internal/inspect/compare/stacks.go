package compare

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/family"
)

// stackedLike takes the selected tensors of two models, and returns those of the first with its experts in stacks
// wherever the second has one selected. Quantizing takes stacks apart, and this pairs the result with its original.
func stackedLike(tensors []*model.Tensor, m *model.Model, others []*model.Tensor, other *model.Model) []*model.Tensor {
	stacks := family.RestackLike(m, other)
	if len(stacks) == 0 {
		return tensors
	}
	isSelected, isStacked := map[string]bool{}, map[*model.Tensor]bool{}
	for _, t := range others {
		isSelected[t.Name] = true
	}
	tensors = slices.Clone(tensors)
	for _, stack := range stacks {
		if !isSelected[stack.Name] {
			continue
		}
		tensors = append(tensors, stack.Tensor)
		for _, t := range stack.Members {
			isStacked[t] = true
		}
	}
	return slices.DeleteFunc(tensors, func(t *model.Tensor) bool { return isStacked[t] })
}
