package gptq

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/gemm"
)

// backwards is a team that does the tasks in the least likely order, and spreads them over its threads.
type backwards int

func (b backwards) Threads() int { return int(b) }

func (b backwards) Each(tasks int, work func(task, thread int) error) {
	for task := tasks - 1; task >= 0; task-- {
		_ = work(task, task%int(b)) // nothing here fails
	}
}

func randomView(dice *rand.Rand, rows, cols int) gemm.View {
	v := newView(rows, cols)
	for i := range v.Data {
		v.Data[i] = float32(dice.NormFloat64())
	}
	return v
}

// correlated gives inputs of unequal sizes, each of which is much like the one before.
func correlated(dice *rand.Rand, tokens, inputs int) gemm.View {
	x := randomView(dice, tokens, inputs)
	for t := range tokens {
		for i, row := 1, x.Row(t); i < inputs; i++ {
			row[i] += 0.8 * row[i-1]
		}
		for i := range inputs {
			x.Row(t)[i] *= float32(1 + i*7%5)
		}
	}
	return x
}

// products returns xᵀy in float64.
func products(x, y gemm.View) [][]float64 {
	sums := make([][]float64, x.Cols)
	for i := range sums {
		sums[i] = make([]float64, y.Cols)
		for t := range x.Rows {
			for j, value := range y.Row(t) {
				sums[i][j] += float64(x.Row(t)[i]) * float64(value)
			}
		}
	}
	return sums
}

// dampedInverse returns the inverse of xᵀx + λI, by Gauss and Jordan.
func dampedInverse(x gemm.View, damping float32) [][]float64 {
	a := products(x, x)
	for i := range a {
		a[i][i] += float64(damping)
	}
	for p := range a {
		pivot := a[p][p]
		a[p][p] = 1
		for j := range a {
			a[p][j] /= pivot
		}
		for i := range a {
			if factor := a[i][p]; i != p {
				a[i][p] = 0
				for j := range a {
					a[i][j] -= factor * a[p][j]
				}
			}
		}
	}
	return a
}

func hessianOf(t *testing.T, team Team, x, y gemm.View, groupLens ...int) (*Hessian, *Moments) {
	t.Helper()
	m := new(Moments)
	m.Reset(x.Cols, y.Cols)
	for from := 0; from < x.Rows; from += 100 {
		to := min(from+100, x.Rows)
		m.Add(team, x.Band(from, to), y.Band(from, to))
	}
	h, err := NewHessian(team, m, groupLens)
	if err != nil {
		t.Fatal(err)
	}
	return h, m
}

// A testGrid has the levels -4 to 3, under some fixed scalings.
type testGrid struct {
	scalings []Scaling
	values   gemm.View
}

func nearestLevel(x float64) float64 { return min(max(math.RoundToEven(x), -4), 3) }

func (testGrid) GroupLen() int { return 16 }

func (g testGrid) Scalings(dst []Scaling, _, _ int, _ []float32) []Scaling {
	return append(dst, g.scalings...)
}

func (testGrid) Snap(values []float32) {
	for i, x := range values {
		values[i] = float32(nearestLevel(float64(x)))
	}
}

func (g testGrid) Set(row, group int, s Scaling, levels []float32) {
	for i, level := range levels {
		g.values.Row(row)[16*group+i] = s.Scale*level + s.Offset
	}
}

// surgeon is the textbook form, which shares nothing with the package's: after each weight is rounded, the others move
// along its column of H⁻¹, and that column is eliminated. It tries each scaling on a copy.
func surgeon(weights []float32, inverse [][]float64, order []int, scalings []Scaling) []float32 {
	// The elimination is the same under every scaling, so its columns are found first.
	a, columns := make([][]float64, len(inverse)), make([][]float64, len(inverse))
	for i := range a {
		a[i] = slices.Clone(inverse[i])
	}
	for _, p := range order {
		columns[p] = slices.Clone(a[p])
		for i := range a {
			for j := range a {
				a[i][j] -= columns[p][i] * columns[p][j] / columns[p][p]
			}
		}
	}
	w, rounded := make([]float64, len(weights)), make([]float32, len(weights))
	for i, x := range weights {
		w[i] = float64(x)
	}
	for group := range slices.Chunk(order, 16) {
		best, least := w, math.Inf(1)
		for _, s := range scalings {
			trial, loss := slices.Clone(w), 0.0
			for _, p := range group {
				miss := trial[p] - (float64(s.Scale)*nearestLevel((trial[p]-float64(s.Offset))/float64(s.Scale)) + float64(s.Offset))
				loss += miss * miss / columns[p][p]
				for i := range trial {
					trial[i] -= miss * columns[p][i] / columns[p][p]
				}
			}
			if loss < least {
				best, least = trial, loss
			}
		}
		w = best
	}
	for i, x := range w {
		rounded[i] = float32(math.Round(8*x) / 8) // which undoes the last bits that later eliminations have moved
	}
	return rounded
}

// The width spans two chunks, and ends in a short group.
const inputs = 150

func TestRoundAgreesWithTheTextbook(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	x, weights := correlated(dice, 250, inputs), randomView(dice, 3, inputs)
	grid := testGrid{[]Scaling{{Scale: 0.5}, {Scale: 0.625, Offset: 0.25}, {Scale: -0.75}, {}}, newView(weights.Rows, inputs)}
	h, _ := hessianOf(t, backwards(3), x, newView(x.Rows, 0), 16)
	new(Rounder).Round(h, weights, grid)
	inverse := dampedInverse(x, h.damping)
	for row := range weights.Rows {
		if got, want := grid.values.Row(row), surgeon(weights.Row(row), inverse, h.order, grid.scalings[:3]); !slices.Equal(got, want) {
			t.Errorf("row %d is\n%v, not\n%v", row, got, want)
		}
	}
}

func TestAimGoesTowardTheRidgeSolution(t *testing.T) {
	dice := rand.New(rand.NewPCG(3, 4))
	x, y, weights := correlated(dice, 250, inputs), randomView(dice, 250, 5), randomView(dice, 5, inputs)
	h, m := hessianOf(t, backwards(2), x, y, 16, 32)
	moved := gemm.ViewOf(slices.Clone(weights.Data), 5, inputs)
	new(Rounder).Aim(h, moved, m.Cross, 0.25)
	inverse, cross := dampedInverse(x, h.damping), products(x, y)
	for row := range weights.Rows {
		for i, old := range weights.Row(row) {
			best := 0.0
			for j, w := range weights.Row(row) {
				best += inverse[i][j] * (cross[j][row] + float64(h.damping)*float64(w))
			}
			if want := 0.75*float64(old) + 0.25*best; math.Abs(float64(moved.Row(row)[i])-want) > 1e-4 {
				t.Fatalf("row %d, column %d is %g, not %g", row, i, moved.Row(row)[i], want)
			}
		}
	}
}

func TestOrderKeepsGroupsWhole(t *testing.T) {
	got := orderOf([]float32{1, 2, 4, 3, 0, 9, 5, 5, 7, 8, 99}, []int{4, 2, 4})
	if want := []int{5, 4, 6, 7, 2, 3, 1, 0, 9, 8, 10}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDampingGrowsUntilTheFactorExists(t *testing.T) {
	// No inputs give this, whose eigenvalues are 3 and -1; rounding errors could give its like.
	m := &Moments{Tokens: 1000, Own: gemm.ViewOf([]float32{1, 2, 0, 1}, 2, 2)}
	h, err := NewHessian(backwards(1), m, []int{16})
	if err != nil {
		t.Fatal(err)
	}
	r := h.factor.Data
	if corner, product := r[0]*r[0]+r[1]*r[1], r[1]*r[3]; h.damping <= 1 || math.Abs(float64(corner-1-h.damping))+math.Abs(float64(product-2)) > 1e-5 {
		t.Errorf("a damping of %g gives the factor %v", h.damping, r)
	}
}

func TestInputsThatSayNothingAreRefused(t *testing.T) {
	for value, want := range map[float32]error{0: ErrNoInput, 1e30: ErrNotFinite} {
		var m Moments
		m.Reset(2, 0)
		m.Add(backwards(1), gemm.ViewOf([]float32{value, value}, 1, 2), newView(1, 0))
		if _, err := NewHessian(backwards(1), &m, []int{16}); !errors.Is(err, want) {
			t.Errorf("inputs of %g give %v", value, err)
		}
	}
}
