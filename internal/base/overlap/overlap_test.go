package overlap_test

import (
	"testing"

	"github.com/narrowfloat/narrow/internal/base/overlap"
)

func TestEveryPairOfRanges(t *testing.T) {
	var memory [6]uint16
	var ranges [][2]int
	for end := range len(memory) + 1 {
		for start := range end + 1 {
			ranges = append(ranges, [2]int{start, end})
		}
	}
	for _, a := range ranges {
		for _, b := range ranges {
			dst, src := overlap.Of(memory[a[0]:a[1]]), overlap.Of(memory[b[0]:b[1]])
			shared, inPlace := max(a[0], b[0]) < min(a[1], b[1]), a[0] == b[0] && a[1] <= b[1]
			if dst.Touches(src) != shared || dst.Clobbers(src) != (shared && !inPlace) {
				t.Errorf("%v and %v: Touches is %t, and Clobbers %t", a, b, dst.Touches(src), dst.Clobbers(src))
			}
		}
	}
}
