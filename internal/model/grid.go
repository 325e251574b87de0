package model

import (
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/config"
)

// A Grid says which elements share a scale. The elements, as they are stored, are a stack of matrices, each cut
// into blocks of which those at the bottom and right edges may be partial. The scales follow in the same order.
type Grid struct {
	Rows, Cols int64 // of one matrix
	Block      Block
}

// A Block is the rows and columns that share a scale.
type Block = config.Block

// BlockOf returns the block of a scheme. A size of 0 stands for the whole dimension.
func BlockOf(s block.Scheme) Block {
	return Block{Rows: int64(s.Block().Rows), Cols: int64(s.Block().Cols)}
}

// scales returns the shape of the scales of one matrix.
func (g Grid) scales() (down, across int64) {
	return container.CeilDiv(g.Rows, g.Block.Rows), container.CeilDiv(g.Cols, g.Block.Cols)
}

// Tiled returns the grid that cuts the last two dimensions into blocks, and the shape that its scales have.
func Tiled(shape []int64, b Block) (g Grid, scales []int64) {
	scales = slices.Clone(shape)
	g = Grid{Rows: 1, Cols: 1, Block: b}
	last := len(shape) - 1
	if last >= 0 {
		g.Cols, scales[last] = shape[last], container.CeilDiv(shape[last], b.Cols)
	}
	if last >= 1 {
		g.Rows, scales[last-1] = shape[last-1], container.CeilDiv(shape[last-1], b.Rows)
		if g.Rows%b.Rows == 0 { // then the stack is as good as one matrix
			g.Rows = container.Product(shape[:last])
		}
	}
	return g, scales
}

// PerColumn returns the grid in which each matrix of a stack has a scale for every column of so many rows.
func PerColumn(shape []int64, height int64) Grid {
	last := len(shape) - 1
	return Grid{Rows: shape[last-1], Cols: shape[last], Block: Block{Rows: max(height, 1), Cols: 1}}
}

// PerSlice returns the grid that has one scale for each index of the first n dimensions.
func PerSlice(shape []int64, n int) Grid {
	cols := container.Product(shape[n:])
	return Grid{Rows: container.Product(shape[:n]), Cols: cols, Block: Block{Rows: 1, Cols: max(cols, 1)}}
}

// A piece is a run of elements that package block can take as one matrix.
type piece struct {
	rows, cols         int
	block              block.Shape
	firstScale, scales int64
	matrix             int64 // of the stack
}

// piece returns the longest piece that starts at the given element and has no more than n.
func (g Grid) piece(start, n int64) piece {
	matrix, row, col := start/g.Cols/g.Rows, start/g.Cols%g.Rows, start%g.Cols
	rows, cols := int64(1), min(n, g.Cols-col)
	if cols == g.Cols {
		rows = min(n/cols, g.Rows-row)
	}
	// A piece that starts inside a block ends with it.
	if inside := row % g.Block.Rows; inside != 0 {
		rows = min(rows, g.Block.Rows-inside)
	}
	if inside := col % g.Block.Cols; inside != 0 {
		cols = min(cols, g.Block.Cols-inside)
	}
	down, across := g.scales()
	return piece{
		rows: int(rows), cols: int(cols), matrix: matrix,
		block:      block.Shape{Rows: int(min(g.Block.Rows, rows)), Cols: int(min(g.Block.Cols, cols))},
		firstScale: (matrix*down+row/g.Block.Rows)*across + col/g.Block.Cols,
		scales:     container.CeilDiv(rows, g.Block.Rows) * container.CeilDiv(cols, g.Block.Cols),
	}
}
