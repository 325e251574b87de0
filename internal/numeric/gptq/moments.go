// Package gptq rounds a layer's weights so that its outputs change least, rather than the weights themselves.
//
// With H the sum of x xᵀ over the layer's inputs x, the error that a row of weights v suffers by becoming q is
// (v − q) H (v − q)ᵀ. [Moments] adds up H, [NewHessian] factors it, and a [Rounder] then rounds one column after
// another, each time moving the later ones to make up for the error so far.
//
// All is in float32, and every sum has a fixed order, so the results are the same on every tier and any number of threads.
package gptq

import (
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A Team is some threads. Its Each does every task, and tells each which thread it is on.
type Team interface {
	Threads() int
	Each(tasks int, work func(task, thread int) error)
}

// Moments are sums over tokens of the products of a layer's inputs x, with themselves and with some values y
// that they should explain. The zero value needs a Reset.
type Moments struct {
	Tokens int
	// Own is the sum of x xᵀ. Only its upper triangle is kept.
	Own gemm.View
	// Cross is the sum of x yᵀ.
	Cross gemm.View

	columns []float32 // of a batch of x, each in a row
	packed  gemm.Packed
	tiles   [][]float32 // one for each thread
}

// Reset starts the sums anew, for x and y of the given lengths.
func (m *Moments) Reset(inputs, targets int) {
	m.Tokens, m.Own, m.Cross = 0, gemm.Resize(&m.Own.Data, inputs, inputs), gemm.Resize(&m.Cross.Data, inputs, targets)
	clear(m.Own.Data)
	clear(m.Cross.Data)
}

// Add takes in a batch of tokens, with a row for each. A batch is summed alone first, so that many lose no precision.
func (m *Moments) Add(team Team, x, y gemm.View) {
	if len(m.tiles) != team.Threads() {
		m.tiles = make([][]float32, team.Threads())
	}
	columns := gemm.Resize(&m.columns, x.Cols, x.Rows)
	eachSpan(team, x.Cols, gemm.Panel, func(from, to, _ int) { gemm.Transpose(columns.Band(from, to), x.Columns(from, to)) })
	m.addProduct(team, m.Own, columns, x, true)
	m.addProduct(team, m.Cross, columns, y, false)
	m.Tokens += x.Rows
}

func (m *Moments) addProduct(team Team, sum, left, right gemm.View, isSymmetric bool) {
	const height, width = 384, gemm.Panel
	m.packed.Reset(right.Cols, right.Rows)
	eachSpan(team, right.Rows, 64, func(from, to, _ int) { m.packed.SetColumns(from, right.Band(from, to)) })
	across := (sum.Cols + width - 1) / width
	team.Each((sum.Rows+height-1)/height*across, func(task, thread int) error {
		top, first := task/across*height, task%across*width
		bottom, end := min(top+height, sum.Rows), min(first+width, sum.Cols)
		if isSymmetric {
			bottom = min(bottom, end)
		}
		if top >= bottom {
			return nil
		}
		tile := gemm.Resize(&m.tiles[thread], bottom-top, end-first)
		gemm.Multiply(tile, left.Band(top, bottom), &m.packed, first, 0)
		for i := range tile.Rows {
			row := sum.Row(top + i)[first:end]
			vec.Add(row, row, tile.Row(i))
		}
		return nil
	})
}

// eachSpan cuts the range from 0 to n into spans of at most step, and shares them out.
func eachSpan(team Team, n, step int, work func(from, to, thread int)) {
	team.Each((n+step-1)/step, func(task, thread int) error {
		work(task*step, min((task+1)*step, n), thread)
		return nil
	})
}
