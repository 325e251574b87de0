// Package gemm multiplies matrices of float32s. Each sum starts at zero, is fused, and runs in order of k,
// so it has the same bits on every tier and however the work is divided.
package gemm

import (
	"math"
	"slices"
)

// Panel is the number of rows of a Packed that lie together.
const Panel = 64

// A Packed is the right-hand matrix B of some products, with a row for each output, in the order that the kernels read.
// The zero value is empty. Different rows, or different columns, may be set at once.
type Packed struct {
	rows, cols int
	data       []float32
}

// Reset makes room for a matrix, in the same memory if that is enough. Its elements are then unspecified.
func (p *Packed) Reset(rows, cols int) {
	p.rows, p.cols, p.data = rows, cols, slices.Grow(p.data[:0], rows*cols)[:rows*cols]
}

// SetRows sets the rows from the given one on.
func (p *Packed) SetRows(first int, rows View) {
	for i := range rows.Rows {
		copy(p.data[(first+i)*p.cols:], rows.Row(i))
	}
}

// SetColumns sets the columns from the given one on, each from a row of the view.
func (p *Packed) SetColumns(first int, columns View) {
	for i := range columns.Rows {
		for j, x := range columns.Row(i) {
			p.data[j*p.cols+first+i] = x
		}
	}
}

// Multiply sets c[i][j] to the sum over k of a[i][k] × b[firstRow+j][firstCol+k], on the calling goroutine.
// firstRow is a multiple of Panel. The elements of b outside that window need not have been set.
func Multiply(c, a View, b *Packed, firstRow, firstCol int) {
	for i := range c.Rows {
		for j := range c.Cols {
			var sum float32
			weights := b.data[(firstRow+j)*b.cols+firstCol:]
			for k, x := range a.Row(i) {
				sum = float32(math.FMA(float64(x), float64(weights[k]), float64(sum)))
			}
			c.Row(i)[j] = sum
		}
	}
}
