package spell

import "testing"

func TestPosition(t *testing.T) {
	for want, shape := range map[string][]int64{"337": {512}, "337 [5, 17]": {8, 64}, "337 [3, 0, 3, 7]": {4, 1, 10, 10}} {
		if got := Position(shape, 337); got != want {
			t.Errorf("Position(%v, 337) = %q, want %q", shape, got, want)
		}
	}
}
