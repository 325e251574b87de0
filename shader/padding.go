package shader

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// checkPadding refuses a tensor that has a number for each scalar of a buffer and none for the gaps between them,
// as rows of three have for an array of vec3. Some of its numbers would land in those gaps.
func (p *Program) checkPadding(b Binding, t Tensor) (err error) {
	for _, r := range p.views(b) {
		if !r.Used || t.DType == "" || soleType(r.Members) != t.DType {
			return nil
		}
		size := int64(sizeOf(t.DType))
		switch count := int64(len(t.Data)) / size; {
		case lacksRowPadding(r, t.Shape, size):
			err = fmt.Errorf("binding %v has rows of %d numbers, but the shader's are %d apart; pad each row to that length",
				b, t.Shape[len(t.Shape)-1], r.Members[0].Strides[0]/size)
		case count*size < r.Size && spreads(wholeOf(r), count, size):
			err = fmt.Errorf("binding %v has %d numbers, but with its padding the block takes %d; pad them to its offsets and strides",
				b, count, r.Size/size)
		default:
			return nil
		}
	}
	return err
}

// lacksRowPadding reports whether a block is an array with gaps, and the last axis of a shape is one element less its gaps.
func lacksRowPadding(r ir.Resource, shape []int64, size int64) bool {
	if len(shape) < 2 || len(r.Members) != 1 || len(r.Members[0].Shape) == 0 {
		return false
	}
	array, row := r.Members[0], shape[len(shape)-1]
	count, _ := measure(elementOf(array, 0), size)
	return row > 1 && row == count && row*size < array.Strides[0]
}

// spreads reports whether a member has just so many scalars, with gaps between them.
func spreads(m ir.Member, scalars, size int64) bool {
	count, end := measure(m, size)
	return count == scalars && end > count*size
}

// measure returns the number of scalars in a member, all of one size, and where the last of them ends.
func measure(m ir.Member, size int64) (count, end int64) {
	if m.Type != "struct" {
		count, end = 1, size
	}
	for _, field := range m.Members {
		n, last := measure(field, size)
		count, end = count+n, max(end, last)
	}
	for axis, n := range m.Shape {
		count, end = count*n, end+(n-1)*m.Strides[axis]
	}
	return count, m.Offset + end
}
