// Package gemm multiplies matrices of float32s. Each sum starts at zero, is fused, and runs in order of k,
// so it has the same bits on every tier and however the work is divided. Only the bits of a NaN may differ.
package gemm

import "github.com/narrowfloat/narrow/internal/numeric/simd"

// B is taken a block at a time. A block and the next one fit in the second-level cache,
// and the rows of A that a tile reads fit in the first.
const (
	blockDepth  = 576
	blockFloats = 2 * Panel * blockDepth
)

// lineFloats is the number of elements in a cache line.
const lineFloats = 16

// Multiply sets c[i][j] to the sum over k of a[i][k] × b[firstRow+j][firstCol+k], on the calling goroutine.
// firstRow is a multiple of Panel. The elements of b outside that window need not have been set.
func Multiply(c, a View, b *Packed, firstRow, firstCol int) {
	multiply(c, a, b, firstRow, firstCol, false)
}

// Add is Multiply with each sum started from the value that c has.
func Add(c, a View, b *Packed, firstRow, firstCol int) {
	if a.Cols > 0 {
		multiply(c, a, b, firstRow, firstCol, true)
	}
}

// multiply starts each sum from c if resume is set.
func multiply(c, a View, b *Packed, firstRow, firstCol int, resume bool) {
	if c.Rows == 0 || c.Cols == 0 {
		return
	}
	if a.Cols == 0 {
		for i := range c.Rows {
			clear(c.Row(i))
		}
		return
	}
	// The kernels check no bounds.
	b.mustHold(firstRow, firstCol, c.Cols, a.Cols)
	if firstRow%Panel != 0 || a.Rows < c.Rows || !c.isWhole() || !a.isWhole() {
		panic("gemm: the matrices do not fit together")
	}

	depth := evenShare(a.Cols, blockDepth, lineFloats)
	width := blockFloats / depth / Panel * Panel
	for j := 0; j < c.Cols; j += width {
		for k := 0; k < a.Cols; k += depth {
			block := b.from(firstRow+j, firstCol+k)
			next := block
			if k+depth < a.Cols {
				next = b.from(firstRow+j, firstCol+k+depth)
			} else if j+width < c.Cols {
				next = b.from(firstRow+j+width, firstCol)
			}
			b.multiplyBlock(c.Columns(j, min(j+width, c.Cols)), a.Columns(k, min(k+depth, a.Cols)), block, next, resume || k > 0)
		}
	}
}

// evenShare returns the size of the fewest like parts of total that are within limit. It and limit are multiples of unit.
func evenShare(total, limit, unit int) int {
	return ceilDiv(ceilDiv(total, ceilDiv(total, limit)), unit) * unit
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// multiplyBlock takes a few rows of a at a time across a block of p. Each such pass fetches a share of the next block.
func (p *Packed) multiplyBlock(c, a View, block, next []float32, resume bool) {
	width, passes := p.tier.TileCols(), ceilDiv(c.Rows, simd.TileRows)
	tile := simd.Tile{CStride: c.Stride, AStride: a.Stride, Depth: a.Cols, Resume: resume, AheadStep: min(ceilDiv(256, passes), 64)}
	share := a.Cols * width * tile.AheadStep / 256
	for i, pass := 0, 0; i < c.Rows; i, pass = i+tile.Rows, pass+1 {
		// The last rows are shared out evenly, because a tile of one or two is slow.
		if tile.Rows = simd.TileRows; c.Rows-i < 3*simd.TileRows {
			tile.Rows = ceilDiv(c.Rows-i, passes-pass)
		}
		tile.A = a.Data[i*a.Stride:]
		for j := 0; j < c.Cols; j += width {
			tile.C, tile.B, tile.Cols = c.Data[i*c.Stride+j:], block[j*p.cols:], min(width, c.Cols-j)
			tile.Ahead = &next[min(j*p.cols+pass*share, len(next)-1)]
			p.tier.MultiplyTile(&tile)
		}
	}
}
