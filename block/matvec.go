package block

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/simd"
)

// MatVec sets dst[r] to the sum over c of m's value at (r, c) times x[c].
func MatVec(dst []float32, m *Matrix, x []float32) {
	m.mustBeValid()
	if len(dst) != m.Rows || len(x) != m.Cols {
		panic(fmt.Sprintf("block: a %d×%d matrix cannot take %d values to %d", m.Rows, m.Cols, len(x), len(dst)))
	}
	var r reader
	r.open(m)
	var buffer [1024]float32
	for row := range dst {
		var sum float32
		for col := 0; col < m.Cols; {
			i := row*m.Cols + col
			n, factors := r.run(i, i+min(m.Cols-col, len(buffer)))
			simd.Active.Dequantize(r.codec, simd.Floats(buffer[:]), r.elements.From(i).Bytes, n, &factors, false)
			for j, w := range buffer[:n] {
				sum += float32(w * x[col+j])
			}
			col += n
		}
		dst[row] = sum
	}
}
