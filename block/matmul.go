package block

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// MatMul sets dst to a × bᵀ, where a is rows of b.Cols elements. So dst has a row for each row of a,
// and a column for each row of b, as when a linear layer with the weight b takes the inputs a.
//
// The values of b are the float32s that [Dequantize] gives, and a is used as it is. Each sum starts at +0,
// and its products are added in order, each with one rounding, as by a fused multiply-add. The bits are the same
// on every CPU and on any number of threads, but the last ones may differ from those of [MatVec].
//
// It uses at most the given number of threads, or all cores if that is 0. It decodes b a piece at a time,
// in under 1 MiB of memory for each thread. It panics if threads is negative, if b is not valid,
// if the lengths do not fit, or if a or b overlaps dst.
func MatMul(dst, a []float32, b *Matrix, threads int) {
	b.mustBeValid()
	if threads < 0 {
		panic(fmt.Sprintf("block: MatMul cannot run on %d threads", threads))
	}
	rows := len(a) / max(b.Cols, 1)
	if b.Cols == 0 {
		rows = len(dst) / max(b.Rows, 1)
	}
	if rows*b.Cols != len(a) || int64(rows)*int64(b.Rows) != int64(len(dst)) {
		panic(fmt.Sprintf("block: a %d×%d matrix cannot take %d values to %d", b.Rows, b.Cols, len(a), len(dst)))
	}
	if out := overlap.Of(dst); b.touches(out) || out.Touches(overlap.Of(a)) {
		panic("block: the destination of MatMul overlaps a matrix")
	}
	gemm.Product(gemm.ViewOf(dst, rows, b.Rows), gemm.ViewOf(a, rows, b.Cols), threads, func() gemm.Decoder {
		var r reader
		r.open(b)
		return func(room gemm.View, row, col int) gemm.View {
			for i := range room.Rows {
				start := (row+i)*b.Cols + col
				r.decode(simd.Floats(room.Row(i)), start, start+room.Cols, false)
			}
			return room
		}
	})
}
