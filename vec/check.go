package vec

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/overlap"
)

const overlapsSource = "vec: the destination overlaps a source; to work in place, it must start at the same address and be no wider"

// checkUnary panics unless dst can take a result for each element of src.
func checkUnary[D, S any](dst []D, src []S) {
	haveRoom(len(dst), len(src))
	if overlap.Of(dst[:len(src)]).Clobbers(overlap.Of(src)) {
		panic(overlapsSource)
	}
}

// checkBinary panics unless dst can take a result for each pair of x and y.
func checkBinary[D, X, Y any](dst []D, x []X, y []Y) {
	sameLength(len(x), len(y))
	haveRoom(len(dst), len(x))
	if out := overlap.Of(dst[:len(x)]); out.Clobbers(overlap.Of(x)) || out.Clobbers(overlap.Of(y)) {
		panic(overlapsSource)
	}
}

// checkTwoResults panics unless first and second can each keep a result for each element of src.
func checkTwoResults[A, B, S any](first []A, second []B, src []S) {
	checkUnary(first, src)
	checkUnary(second, src)
	if overlap.Of(first[:len(src)]).Touches(overlap.Of(second[:len(src)])) {
		panic("vec: the two destinations overlap")
	}
}

func haveRoom(room, n int) {
	if room < n {
		panic(fmt.Sprintf("vec: the destination holds %d elements, but the source has %d", room, n))
	}
}

func sameLength(a, b int) {
	if a != b {
		panic(fmt.Sprintf("vec: the sources have %d and %d elements", a, b))
	}
}
