package vectors

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/matmul"
)

// Product describes the vectors for a matrix product, or for dot products of pairs of rows.
type Product struct {
	Dot        bool
	Format, To narrow.Format
	Shape      []int64 // M, N and K, or for Dot the number of rows and K; nil for the usual
	Options    matmul.Options
	Seed       uint64
}

// sizes returns the rows of a and of b, and their length.
func (p Product) sizes() (m, n, k int64, err error) {
	switch shape := p.Shape; {
	case shape == nil && p.Dot:
		return 1024, 1024, 256, nil
	case shape == nil:
		return 128, 128, 256, nil
	case p.Dot:
		if err = checkShape(shape, "ROWSxK", 2); err == nil {
			m, n, k = shape[0], shape[0], shape[1]
		}
	default:
		if err = checkShape(shape, "MxNxK", 3); err == nil {
			m, n, k = shape[0], shape[1], shape[2]
		}
	}
	return m, n, k, err
}

// limit is the largest input with which no sum of k products can overflow, in any order.
// One that did would be Inf in one correct kernel and NaN in another.
func (p Product) limit(k int64) float64 {
	return math.Sqrt(min(p.To.Max(), math.MaxFloat32) / float64(2*k))
}

// inputs makes row i of a and row i of b as a pair, so that their product is the hard case.
func (p Product) inputs(m, n, k int) (a, b narrow.Array) {
	maker := newRowMaker(p.Format, p.limit(int64(k)), p.Seed)
	left, right := make([]float64, 0, m*k), make([]float64, 0, n*k)
	x, y := make([]float64, k), make([]float64, k)
	for i := range max(m, n) {
		kind := hardCase(i) % hardCases
		maker.fill(x, kind)
		maker.fill(y, kind)
		switch kind {
		case cancellation:
			maker.cancelling(x, y)
		case ties:
			maker.tying(x, y, p.To)
		default:
		}
		if i < m {
			left = append(left, x...)
		}
		if i < n {
			right = append(right, y...)
		}
	}
	return maker.array(left), maker.array(right)
}

// cancelling makes three products in four large, and opposite to the one as far from the other end.
func (m *rowMaker) cancelling(x, y []float64) {
	for i := range len(x) / 2 {
		if i%4 != 3 {
			x[i], y[i] = 64*x[i], 64*y[i]
			x[len(x)-1-i], y[len(y)-1-i] = -x[i], y[i]
		}
	}
}

// tying leaves a power of two and an odd number of half steps of the result. A last product may break the tie.
func (m *rowMaker) tying(x, y []float64, to narrow.Format) {
	clear(x)
	clear(y)
	top := min(math.Ilogb(m.limit), 12)
	halfStep := 2*top - to.Layout().FractionBits - 1
	last := len(x) - 1
	x[last], y[last] = m.format.MinPositive()*float64(m.IntN(3)-1), m.format.MinPositive()
	x[last/2], y[last/2] = math.Ldexp(float64(1+2*m.IntN(2)), halfStep/2), math.Ldexp(1, halfStep-halfStep/2)
	x[0], y[0] = math.Ldexp(1, top), math.Ldexp(1, top)
}

func (p Product) multiply(ctx context.Context, a, b narrow.Array, k int, o matmul.Options) (narrow.Array, error) {
	m, n := a.Len()/k, b.Len()/k
	if !p.Dot {
		want := narrow.NewArray(p.To, m*n)
		return want, matmul.Product(ctx, want, matmul.Dense(a, m, k), matmul.Dense(b, n, k), o)
	}
	want, sum := narrow.NewArray(p.To, m), narrow.NewArray(p.To, 1)
	x, y := narrow.NewArray(p.Format, k), narrow.NewArray(p.Format, k) // copies, since a row of FP4 need not start a byte
	for row := range m {
		for i := range k {
			x.SetBits(i, a.Bits(row*k+i))
			y.SetBits(i, b.Bits(row*k+i))
		}
		if err := matmul.Product(ctx, sum, matmul.Dense(x, 1, k), matmul.Dense(y, 1, k), o); err != nil {
			return want, err
		}
		want.SetBits(row, sum.Bits(0))
	}
	return want, nil
}

// Write implements [Job].
func (p Product) Write(ctx context.Context, path string, force bool) (Set, error) {
	m, n, k, err := p.sizes()
	if err != nil {
		return Set{}, err
	}
	if p.limit(k) < p.Format.MinPositive() { // the inputs would all be zeros, which test nothing
		return Set{}, fmt.Errorf("a sum of %d products of even the smallest %v could overflow %v; choose a wider --to, or shorter rows", k, p.Format, p.To)
	}
	a, b := p.inputs(int(m), int(n), int(k))
	want, err := p.multiply(ctx, a, b, int(k), p.Options)
	if err != nil {
		return Set{}, err
	}
	exact, err := p.multiply(ctx, a, b, int(k), matmul.Options{Accumulate: matmul.Exact})
	if err != nil {
		return Set{}, err
	}
	function, holds, shape := "matmul", "a·bᵀ", []int64{m, n}
	if p.Dot {
		function, holds, shape = "dot", "the dot product of each pair of rows", []int64{m}
	}
	var set wholeSet
	set.add("a", "rows of hard cases", a, m, k)
	set.add("b", "their partners", b, n, k)
	set.add("want", fmt.Sprintf("%s, summed by %v", holds, p.Options.Accumulate), want, shape...)
	set.add("want.exact", "the same, rounded once", exact, shape...)
	return set.save(ctx, path, force, map[string]string{
		"function": function, "from": p.Format.String(), "to": p.To.String(), "accumulate": p.Options.Accumulate.String(),
		"promote": strconv.Itoa(p.Options.Promote), "seed": strconv.FormatUint(p.Seed, 10),
	})
}
