package block

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// MatVec sets dst[r] to the sum over c of m's value at (r, c) times x[c], without decoding m to memory.
//
// The values are the float32s that [Dequantize] gives, and x is used as it is. The product in column c
// is added to partial sum c%32 with one rounding, as by a fused multiply-add. Then the upper half of
// those sums is added to the lower until one is left. The bits are the same on every CPU.
//
// It panics unless m is valid and has len(dst) rows of len(x), and neither overlaps dst.
// It allocates only to fill a pool of buffers.
func MatVec(dst []float32, m *Matrix, x []float32) {
	m.mustBeValid()
	if len(dst) != m.Rows || len(x) != m.Cols {
		panic(fmt.Sprintf("block: a %d×%d matrix cannot take %d values to %d", m.Rows, m.Cols, len(x), len(dst)))
	}
	if out := overlap.Of(dst); m.touches(out) || out.Touches(overlap.Of(x)) {
		panic("block: the destination of MatVec overlaps the matrix or the vector")
	}
	done := 0
	if m.Scheme() == MXFP4 && m.Global.Op == GlobalNone && MXFP4.Fits(int64(m.Cols)) {
		done = simd.Active.MatVecMXFP4(dst, m.Elements.Bytes(), m.Scales.Bytes(), x)
	}
	var r reader
	r.open(m)
	for row := done; row < len(dst); row++ {
		var sums simd.Products
		dst[row] = 0
		for col := 0; col < m.Cols; {
			i := row*m.Cols + col
			n, factors := r.run(i, (row+1)*m.Cols)
			dst[row] = simd.Active.AddProducts(&sums, col, r.codec, r.elements.From(i).Bytes, &factors, x[col:col+n])
			col += n
		}
	}
}
