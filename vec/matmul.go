package vec

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// MatMul sets dst to a × bᵀ, where a and b are rows of cols elements. So dst has a row for each row of a,
// and a column for each row of b, as when a linear layer with the weight b takes the inputs a.
//
// Elements of b become float32, which rounds only a float64. Each sum starts at +0, and its products are added
// in order, each with one rounding, as by a fused multiply-add. The bits are the same on every CPU and on any
// number of threads, but the last ones may differ from those of [MatVec].
//
// It uses at most the given number of threads, or all cores if that is 0, and under 1 MiB of memory for each.
// It panics if threads is negative, if the lengths do not fit, or if a or b overlaps dst.
func MatMul[T narrow.Float](dst, a []float32, b []T, cols, threads int) {
	if threads < 0 {
		panic(fmt.Sprintf("vec: MatMul cannot run on %d threads", threads))
	}
	if cols == 0 && len(a) == 0 && len(b) == 0 {
		clear(dst) // empty sums, in any shape
		return
	}
	if cols <= 0 || len(a)%cols != 0 || len(b)%cols != 0 {
		panic(fmt.Sprintf("vec: matrices of %d and %d elements cannot both have rows of %d", len(a), len(b), cols))
	}
	m, n := len(a)/cols, len(b)/cols
	if int64(m)*int64(n) != int64(len(dst)) {
		panic(fmt.Sprintf("vec: the destination has %d elements, but the product is %d×%d", len(dst), m, n))
	}
	if out := overlap.Of(dst); out.Touches(overlap.Of(a)) || out.Touches(overlap.Of(b)) {
		panic("vec: the destination of MatMul overlaps a matrix")
	}
	decode := func(room gemm.View, row, col int) gemm.View {
		if floats, isFloat32 := any(b).([]float32); isFloat32 {
			return gemm.ViewOf(floats, n, cols).Band(row, row+room.Rows).Columns(col, col+room.Cols)
		}
		for i := range room.Rows {
			narrow.Convert(room.Row(i), b[(row+i)*cols+col:][:room.Cols], narrow.Mode{})
		}
		return room
	}
	gemm.Product(gemm.ViewOf(dst, m, n), gemm.ViewOf(a, m, cols), threads, func() gemm.Decoder { return decode })
}
