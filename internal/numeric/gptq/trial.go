package gptq

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// A Scaling takes the levels of a group to its values: Scale × level + Offset. Bits is how it is stored.
type Scaling struct {
	Scale, Offset float32
	Bits          uint32
}

// A Grid is the values that a band of rows may take, and the place where those that are chosen go.
// Columns are counted as the weights have them.
type Grid interface {
	// GroupLen returns how many columns share a scaling. It divides 128. Only the last group may be shorter.
	GroupLen() int
	// Scalings appends those worth trying for the values of one group. Their number is always the same.
	Scalings(dst []Scaling, row, group int, values []float32) []Scaling
	// Snap replaces each value by the nearest level.
	Snap(values []float32)
	Set(row, group int, s Scaling, levels []float32)
}

// A trial rounds a group under all its scalings at once. It has a lane for each scaling and row, with the rows innermost.
type trial struct {
	scalings                   []Scaling // by row
	vectors, levels, row, pull []float32
	misses                     gemm.Packed
}

// round replaces the ideal values of a group, which have a row for each column, by those of each row's best scaling.
// Factor is the group's square of Rᵀ.
func (t *trial) round(ideal, factor gemm.View, columns []int, grid Grid) {
	group, rows := columns[0]/grid.GroupLen(), ideal.Cols
	start, ofRow := group*grid.GroupLen(), gemm.Resize(&t.row, 1, len(columns)).Data
	t.scalings = t.scalings[:0]
	for row := range rows {
		for j, column := range columns {
			ofRow[column-start] = ideal.Data[j*ideal.Stride+row]
		}
		t.scalings = grid.Scalings(t.scalings, row, group, ofRow)
	}
	tries := len(t.scalings) / rows
	levels, losses := t.tryAll(ideal, factor, tries, grid)
	for row := range rows {
		best := 0
		for try := 1; try < tries; try++ {
			if losses[try*rows+row] < losses[best*rows+row] {
				best = try
			}
		}
		s := t.scalings[row*tries+best]
		for j, column := range columns {
			level := levels.Data[j*levels.Stride+best*rows+row]
			ofRow[column-start], ideal.Data[j*ideal.Stride+row] = level, float32(s.Scale*level)+s.Offset
		}
		grid.Set(row, group, s, ofRow)
	}
}

func (t *trial) tryAll(ideal, factor gemm.View, tries int, grid Grid) (levels gemm.View, losses []float32) {
	rows, lanes := ideal.Cols, tries*ideal.Cols
	v := gemm.Resize(&t.vectors, 7, lanes)
	scales, inverses, offsets, losses, wanted, aim, got := v.Row(0), v.Row(1), v.Row(2), v.Row(3), v.Row(4), v.Row(5), v.Row(6)
	for row := range rows {
		for try, s := range t.scalings[row*tries:][:tries] {
			scales[try*rows+row], offsets[try*rows+row] = s.Scale, s.Offset
		}
	}
	const largestInverse = 0x1p100 // so that a scale of zero gives no NaN
	vec.Recip(inverses, scales)
	for i, x := range inverses {
		if x > largestInverse || x < -largestInverse {
			inverses[i] = largestInverse
		}
	}
	hasOffsets := slices.ContainsFunc(offsets, func(x float32) bool { return x != 0 })
	clear(losses)
	levels = gemm.Resize(&t.levels, ideal.Rows, lanes)
	t.misses.Reset(lanes, ideal.Rows)
	for j := range ideal.Rows {
		for try := range tries {
			copy(wanted[try*rows:], ideal.Row(j))
		}
		if hasOffsets {
			vec.Sub(wanted, wanted, offsets)
		}
		// The aim makes up for the misses of the columns before.
		weight, pull := factor.Row(j)[j], gemm.Resize(&t.pull, 1, j)
		activation.Scale(pull.Data, factor.Row(j)[:j], 1/weight)
		copy(aim, wanted)
		gemm.Add(gemm.ViewOf(aim, 1, lanes), pull, &t.misses, 0, 0)

		vec.Mul(levels.Row(j), aim, inverses)
		grid.Snap(levels.Row(j))
		vec.Mul(got, levels.Row(j), scales)
		vec.Sub(wanted, wanted, got)
		t.misses.SetColumns(j, gemm.ViewOf(wanted, 1, lanes))
		vec.Sub(aim, aim, got)
		activation.Scale(aim, aim, weight)
		vec.FMA(losses, aim, aim, losses)
	}
	return levels, losses
}
