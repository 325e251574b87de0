package gptq

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/vec"
)

// span is how many columns are taken at a time, in factoring, solving and rounding. Every group of columns divides it.
const span = 128

// The damping is a share of the mean of H's diagonal: the first of these, and the second for each input that a token has to stand for.
const leastDamping, scarcityDamping = 0.1, 0.5

// A Hessian is H + λI = R Rᵀ, with R upper triangular and the columns in the order in which they are rounded.
// The damping λ stands for the inputs that the text did not show: the fewer its tokens, the more there is of it.
type Hessian struct {
	order   []int // the column of the weights at each place
	damping float32
	// factor has R above its diagonal and Rᵀ below, since a product reads a matrix along its rows.
	factor gemm.View
	// These have the inverse of each span×span square on the diagonal, in the square's rows.
	inverseR, inverseRT gemm.View
}

// The errors of NewHessian.
var (
	ErrNoInput   = errors.New("its inputs are all zero")
	ErrNotFinite = errors.New("its inputs are too large to square in float32")
)

// NewHessian factors m.Own in its own memory. Columns that share a scale stay together, for groups of each of the given lengths.
func NewHessian(team Team, m *Moments, groupLens []int) (*Hessian, error) {
	a, diagonal, trace := m.Own, make([]float32, m.Own.Rows), 0.0
	for i := range diagonal {
		diagonal[i] = a.Row(i)[i]
		trace += float64(diagonal[i])
	}
	switch {
	case trace == 0:
		return nil, ErrNoInput
	case !(trace <= math.MaxFloat32/16):
		return nil, ErrNotFinite
	}
	n := len(diagonal)
	h := &Hessian{order: orderOf(diagonal, groupLens), factor: a, inverseR: newView(n, span), inverseRT: newView(n, span)}
	h.damping = float32(max((leastDamping+scarcityDamping*float64(n)/float64(m.Tokens))*trace/float64(n), 0x1p-100))
	mirror(team, a, true)
	h.permute(team)
	for ; h.damping <= math.MaxFloat32/16; h.damping *= 4 {
		for i, column := range h.order {
			a.Row(i)[i] = diagonal[column] + h.damping
		}
		if h.decompose(team) {
			mirror(team, a, true)
			return h, nil
		}
		mirror(team, a, false) // rounding errors have outweighed the damping, and the lower triangle still has H
	}
	return nil, ErrNotFinite
}

func newView(rows, cols int) gemm.View { return gemm.ViewOf(make([]float32, rows*cols), rows, cols) }

// orderOf puts the columns with the largest inputs first, while most others can still make up for their errors.
func orderOf(diagonal []float32, groupLens []int) []int {
	order := make([]int, len(diagonal))
	for i := range order {
		order[i] = i
	}
	// Each round sorts runs of one length within those of the next, by their first and so their largest column.
	lens := slices.Compact(slices.Sorted(slices.Values(append([]int{1}, groupLens...))))
	for i, length := range lens {
		within := len(order)
		if i+1 < len(lens) {
			within = lens[i+1]
		}
		for part := range slices.Chunk(order, within) {
			whole := part[:len(part)/length*length] // a short run stays at the end
			runs := slices.Collect(slices.Chunk(slices.Clone(whole), length))
			slices.SortStableFunc(runs, func(a, b []int) int { return cmp.Compare(diagonal[b[0]], diagonal[a[0]]) })
			copy(whole, slices.Concat(runs...))
		}
	}
	return order
}

// mirror copies one triangle of a square to the other.
func mirror(team Team, a gemm.View, isDownward bool) {
	eachSpan(team, a.Rows, gemm.Panel, func(top, bottom, _ int) {
		for i := top; i < bottom; i++ {
			for j := top; j < i; j++ {
				if isDownward {
					a.Row(i)[j] = a.Row(j)[i]
				} else {
					a.Row(j)[i] = a.Row(i)[j]
				}
			}
		}
		for left := 0; left < top; left += gemm.Panel {
			to, from := a.Band(top, bottom).Columns(left, left+gemm.Panel), a.Band(left, left+gemm.Panel).Columns(top, bottom)
			if !isDownward {
				to, from = from, to
			}
			gemm.Transpose(to, from)
		}
	})
}

// permute puts the rows and columns in order, in place: the widest matrix is the largest thing in memory.
func (h *Hessian) permute(team Team) {
	a := h.factor
	eachSpan(team, a.Rows, 256, func(top, bottom, _ int) {
		old := make([]float32, a.Cols)
		for i := top; i < bottom; i++ {
			row := a.Row(i)
			copy(old, row)
			for j, column := range h.order {
				row[j] = old[column]
			}
		}
	})
	first, isMoved := make([]float32, a.Cols), make([]bool, a.Rows)
	for start := range a.Rows {
		copy(first, a.Row(start))
		for i := start; !isMoved[i]; i = h.order[i] {
			if isMoved[i] = true; h.order[i] == start {
				copy(a.Row(i), first)
			} else {
				copy(a.Row(i), a.Row(h.order[i]))
			}
		}
	}
}

// decompose is Cholesky's method from the last column to the first. It writes only the upper triangle.
func (h *Hessian) decompose(team Team) (ok bool) {
	a, n := h.factor, h.factor.Rows
	var later, inverse gemm.Packed
	var negated, square []float32
	panels := make([][]float32, team.Threads())
	for first := (n - 1) / span * span; first >= 0; first -= span {
		end := min(first+span, n)
		width := end - first
		// rest gives some rows of these columns, less what the later columns of R account for.
		rest := func(buffer *[]float32, top, bottom int) gemm.View {
			panel := gemm.Resize(buffer, bottom-top, width)
			gemm.Copy(panel, a.Band(top, bottom).Columns(first, end))
			gemm.Add(panel, a.Band(top, bottom).Columns(end, n), &later, 0, 0)
			return panel
		}
		rows := gemm.Resize(&negated, width, n-end)
		for i := range width {
			vec.Neg(rows.Row(i), a.Row(first + i)[end:])
		}
		later.Reset(width, n-end)
		later.SetRows(0, rows)
		if !h.decomposeSquare(rest(&square, first, end), first) {
			return false
		}
		inverse.Reset(width, width)
		inverse.SetRows(0, h.inverseR.Band(first, end).Columns(0, width))
		eachSpan(team, first, 96, func(top, bottom, thread int) {
			gemm.Multiply(a.Band(top, bottom).Columns(first, end), rest(&panels[thread], top, bottom), &inverse, 0, 0)
		})
	}
	return true
}

// decomposeSquare factors and inverts a square on the diagonal, in float64.
func (h *Hessian) decomposeSquare(square gemm.View, first int) (ok bool) {
	n := square.Rows
	r, column := make([]float64, n*n), make([]float64, n)
	for j := n - 1; j >= 0; j-- {
		for i := j; i >= 0; i-- {
			rest := float64(square.Row(i)[j]) - dot(r[i*n+j+1:(i+1)*n], r[j*n+j+1:(j+1)*n])
			switch {
			case i < j:
				r[i*n+j] = rest / r[j*n+j]
			case rest >= float64(h.damping)/2: // in exact arithmetic, no pivot is below the damping
				r[i*n+j] = math.Sqrt(rest)
			default:
				return false
			}
			h.factor.Row(first + i)[first+j] = float32(r[i*n+j])
		}
	}
	for j := range n {
		column[j] = 1 / r[j*n+j]
		for i := j - 1; i >= 0; i-- {
			column[i] = -dot(r[i*n+i+1:i*n+j+1], column[i+1:j+1]) / r[i*n+i]
		}
		for i, x := range column[:j+1] {
			h.inverseR.Row(first + i)[j], h.inverseRT.Row(first + j)[i] = float32(x), float32(x)
		}
	}
	return true
}

func dot(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += float64(x * b[i])
	}
	return sum
}
