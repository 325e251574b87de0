package gptq

import (
	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A Rounder is the memory in which one thread rounds a band of rows. Rows do not affect one another.
// It holds them transposed, with a row for each place in the Hessian's order, so that vectors run across the band.
type Rounder struct {
	values, sums []float32
	known        gemm.Packed
	trial        trial
}

// gather returns the columns of a band in the Hessian's order.
func (r *Rounder) gather(h *Hessian, rows gemm.View) gemm.View {
	natural, ordered := gemm.Resize(&r.sums, rows.Cols, rows.Rows), gemm.Resize(&r.values, rows.Cols, rows.Rows)
	gemm.Transpose(natural, rows)
	for i, column := range h.order {
		copy(ordered.Row(i), natural.Row(column))
	}
	return ordered
}

// Aim moves a band of weights part of the way to those that best give some wanted outputs y from the inputs x.
// Cross is the band's columns of the sum of x yᵀ. Going all the way would fit the noise of the text too.
func (r *Rounder) Aim(h *Hessian, rows, cross gemm.View, share float32) {
	weights := r.gather(h, rows)
	// The damping pulls toward the weights as they are: best = (cross + λ·weights)(H + λI)⁻¹.
	best := gemm.Resize(&r.sums, rows.Cols, rows.Rows)
	for i, column := range h.order {
		activation.Scale(best.Row(i), weights.Row(i), h.damping)
		vec.Add(best.Row(i), best.Row(i), cross.Row(column))
	}
	r.solve(h, best)
	vec.Sub(best.Data, best.Data, weights.Data)
	activation.Scale(best.Data, best.Data, share)
	vec.Add(weights.Data, weights.Data, best.Data)
	for i, column := range h.order {
		copy(best.Row(column), weights.Row(i))
	}
	gemm.Transpose(rows, best)
}

// solve multiplies the columns of b by (R Rᵀ)⁻¹: first by R⁻¹ from the bottom up, then by R⁻ᵀ from the top down.
func (r *Rounder) solve(h *Hessian, b gemm.View) {
	n := b.Rows
	r.known.Reset(b.Cols, n)
	substitute := func(first, knownFrom, knownTo int, inverse gemm.View) {
		end := min(first+span, n)
		part := b.Band(first, end)
		values := part.Data[:part.Rows*part.Cols]
		gemm.Add(part, h.factor.Band(first, end).Columns(knownFrom, knownTo), &r.known, 0, knownFrom)
		r.known.SetColumns(first, part)
		gemm.Multiply(part, inverse.Band(first, end).Columns(0, end-first), &r.known, 0, first)
		vec.Neg(values, values) // so that the products which follow subtract
		r.known.SetColumns(first, part)
		vec.Neg(values, values)
	}
	for first := (n - 1) / span * span; first >= 0; first -= span {
		substitute(first, min(first+span, n), n, h.inverseR)
	}
	for first := 0; first < n; first += span {
		substitute(first, 0, first, h.inverseRT)
	}
}

// Round puts a band of weights on a grid.
//
// The error of a row is ‖(v − q) R‖², whose j'th term has only the columns up to j. So each group in turn has
// ideal values, under which its terms would vanish whatever came before, and is rounded toward those.
func (r *Rounder) Round(h *Hessian, rows gemm.View, grid Grid) {
	values, n := r.gather(h, rows), rows.Cols
	r.known.Reset(rows.Rows, n) // the errors v − q
	for first := 0; first < n; first += span {
		end := min(first+span, n)
		carried := gemm.Resize(&r.sums, end-first, rows.Rows)
		gemm.Multiply(carried, h.factor.Band(first, end).Columns(0, first), &r.known, 0, 0)
		for from := first; from < end; from += grid.GroupLen() {
			to := min(from+grid.GroupLen(), end)
			ideal, group := carried.Band(from-first, to-first), values.Band(from, to)
			gemm.Add(ideal, h.factor.Band(from, to).Columns(first, from), &r.known, 0, first)
			r.known.SetColumns(from, ideal)
			gemm.Multiply(ideal, h.inverseRT.Band(from, to).Columns(from-first, to-first), &r.known, 0, from)
			for j := range ideal.Rows {
				vec.Add(ideal.Row(j), ideal.Row(j), group.Row(j))
			}
			r.trial.round(ideal, h.factor.Band(from, to).Columns(from, to), h.order[from:to], grid)
			for j := range ideal.Rows {
				vec.Sub(group.Row(j), group.Row(j), ideal.Row(j))
			}
			r.known.SetColumns(from, group)
		}
	}
}
