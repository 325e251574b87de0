package product

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

// A stack is a tensor seen as matrices: its batch dimensions, and then the last two. A vector is one row.
type stack struct {
	batch      []int64
	rows, cols int64
}

func stackOf(shape []int64) stack {
	last := len(shape) - 1
	if last == 0 {
		return stack{rows: 1, cols: shape[0]}
	}
	return stack{shape[:last-1], shape[last-1], shape[last]}
}

// broadcast returns the shape that two shapes stretch to under NumPy's rule, if there is one.
func broadcast(a, b []int64) (shape []int64, ok bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape = append([]int64{}, a...)
	tail := shape[len(a)-len(b):]
	for i, size := range b {
		switch {
		case tail[i] == 1:
			tail[i] = size
		case size != 1 && size != tail[i]:
			return nil, false
		}
	}
	return shape, true
}

// placeIn returns the index, in a tensor of the shape own, of element i of the shape that it is stretched to.
func placeIn(own, stretched []int64, i int) int {
	place, stride := 0, 1
	for axis, size := range slices.Backward(stretched[len(stretched)-len(own):]) {
		place += i % int(size) % int(own[axis]) * stride
		i, stride = i/int(size), stride*int(own[axis])
	}
	return place
}

func count(shape []int64) int { return int(container.Product(shape)) }
