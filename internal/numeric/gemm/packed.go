package gemm

import "github.com/narrowfloat/narrow/internal/numeric/simd"

// Panel is the number of rows of a Packed that lie together.
const Panel = simd.MaxTileCols

// A Packed is the right-hand matrix B of some products, with a row for each output, in the order that the kernels read.
// The zero value is empty. Different rows, or different columns, may be set at once.
type Packed struct {
	tier       simd.Tier
	rows, cols int
	// data is a strip after another. A strip is as many rows as the tier's tile is wide, column by column.
	data []float32
}

// Reset makes room for a matrix, in the same memory if that is enough. Its elements are then unspecified.
func (p *Packed) Reset(rows, cols int) {
	size := (rows + Panel - 1) / Panel * Panel * cols
	if size > cap(p.data) {
		p.data = simd.AlignedFloats(size)
	}
	p.tier, p.rows, p.cols, p.data = simd.Active, rows, cols, p.data[:size]
}

// from returns the data from one element on.
func (p *Packed) from(row, col int) []float32 {
	width := p.tier.TileCols()
	inStrip := row & (width - 1)
	return p.data[(row-inStrip)*p.cols+col*width+inStrip:]
}

// mustHold panics unless a window lies within p.
func (p *Packed) mustHold(firstRow, firstCol, rows, cols int) {
	if firstRow < 0 || firstCol < 0 || firstRow+rows > p.rows || firstCol+cols > p.cols {
		panic("gemm: the window lies outside the packed matrix")
	}
}

// SetRows sets the rows from the given one on.
func (p *Packed) SetRows(first int, rows View) {
	p.mustHold(first, 0, rows.Rows, rows.Cols)
	// A strip is filled a stretch at a time, so that the stretch stays in the cache until all its rows have come.
	const stretch = 256
	width := p.tier.TileCols()
	for i, count := 0, 0; i < rows.Rows; i += count {
		count = min(rows.Rows-i, width-(first+i)&(width-1))
		for k := 0; k < rows.Cols; k += stretch {
			p.tier.Transpose(p.from(first+i, k), width, rows.Data[i*rows.Stride+k:], rows.Stride, count, min(stretch, rows.Cols-k))
		}
	}
}

// SetColumns sets the columns from the given one on, each from a row of the view.
func (p *Packed) SetColumns(first int, columns View) {
	p.mustHold(0, first, columns.Cols, columns.Rows)
	// Taking a few columns at a time keeps both the reading and the writing nearly in order.
	const stretch = 16
	width := p.tier.TileCols()
	for from := 0; from < columns.Rows; from += stretch {
		for j := 0; j < columns.Cols; j += width {
			strip, count := p.from(j, first+from), min(width, columns.Cols-j)
			p.tier.CopyRows(strip, columns.Data[from*columns.Stride+j:], columns.Stride, min(stretch, columns.Rows-from), count)
		}
	}
}
