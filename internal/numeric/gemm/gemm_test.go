package gemm_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

// atEveryTier changes the tier of the whole process, so no test here is parallel.
func atEveryTier(t *testing.T, test func(*testing.T)) {
	defer func(active simd.Tier) { simd.Active = active }(simd.Active)
	for _, simd.Active = range simd.Available() {
		t.Run(simd.Active.String(), test)
	}
}

// A guarded is a matrix of seeded values with guard bytes between its rows, and an unreadable page at one end.
type guarded struct {
	gemm.View
	array *kerneltest.Array
}

func newGuarded(rows, cols int, r *rand.Rand) guarded {
	stride, fence := cols+r.IntN(4), kerneltest.FenceAfter
	if r.IntN(4) == 0 {
		fence = kerneltest.FenceBefore
	}
	array := kerneltest.NewArray(kerneltest.TypeOf[float32](),
		kerneltest.Layout{Rows: rows, Cols: cols, Stride: 4 * stride, Fence: fence, Seed: r.Uint64()})
	array.Fill(kerneltest.Normal(0, 1))
	return guarded{gemm.View{Data: kerneltest.Slice[float32](array), Rows: rows, Cols: cols, Stride: stride}, array}
}

func dot(a []float32, b func(k int) float32) (sum float32) {
	for k, x := range a {
		sum = float32(soft.FusedToOdd(float64(x), float64(b(k)), float64(sum)))
	}
	return sum
}

// poisoned returns a Packed whose unset elements are NaNs.
func poisoned(rows, cols int) *gemm.Packed {
	nans := make([]float32, rows+gemm.Panel)
	for i := range nans {
		nans[i] = float32(math.NaN())
	}
	var p gemm.Packed
	p.Reset(len(nans), cols)
	p.SetColumns(0, gemm.View{Data: nans, Rows: cols, Cols: len(nans)})
	p.Reset(rows, cols)
	return &p
}

// checkProduct multiplies by a window of a matrix that is set in two parts, by rows or by columns.
func checkProduct(t *testing.T, m, n, k int, r *rand.Rand) {
	t.Helper()
	firstRow, firstCol, byColumns := gemm.Panel*r.IntN(2), 5*r.IntN(2), r.IntN(2) == 0
	packed := poisoned(firstRow+n+r.IntN(3), firstCol+k+r.IntN(3))
	rows, cols, set := firstRow+n, firstCol+k, packed.SetRows
	if byColumns {
		rows, cols, set = cols, rows, packed.SetColumns
	}
	a, b, c := newGuarded(m, k, r), newGuarded(rows, cols, r), newGuarded(m, n, r)
	defer a.array.Close()
	defer b.array.Close()
	defer c.array.Close()
	name := fmt.Sprintf("%d×%d×%d from (%d, %d), by columns %t", m, n, k, firstRow, firstCol, byColumns)

	if err := kerneltest.Watch(func() {
		cut := r.IntN(rows)
		set(cut, b.Band(cut, rows))
		set(0, b.Band(0, cut))
		gemm.Multiply(c.View, a.View, packed, firstRow, firstCol)
	}, a.array, b.array, c.array); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	for i := range m {
		for j, got := range c.Row(i) {
			want := dot(a.Row(i), func(k int) float32 {
				if byColumns {
					return b.Row(firstCol + k)[firstRow+j]
				}
				return b.Row(firstRow + j)[firstCol+k]
			})
			if math.Float32bits(got) != math.Float32bits(want) {
				t.Fatalf("%s: (%d, %d) is %x, want %x", name, i, j, got, want)
			}
		}
	}
}

func TestEveryShapeOfTile(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 2))
		for m := 1; m <= simd.TileRows; m++ {
			for n := 1; n <= gemm.Panel+1; n++ {
				checkProduct(t, m, n, 1+r.IntN(20), r)
			}
		}
	})
}

func TestProductsOfSeveralBlocks(t *testing.T) {
	shapes := [][3]int{{7, 70, 33}, {13, 17, 64}, {20, 130, 16}, {32, 40, 31}, {2, 330, 700}, {1, 2700, 40}, {3, 5, 1700}}
	if !testing.Short() {
		shapes = append(shapes, [3]int{48, 200, 1200})
		for i := range 2 * simd.TileRows {
			shapes = append(shapes, [3]int{1 + i/2, 64 + 5*i, 600})
		}
	}
	atEveryTier(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 4))
		for _, shape := range shapes {
			checkProduct(t, shape[0], shape[1], shape[2], r)
		}
	})
}

// productOf returns the dot product of two vectors, through Multiply.
func productOf(a, b []float32) float32 {
	var packed gemm.Packed
	packed.Reset(1, len(b))
	packed.SetRows(0, gemm.ViewOf(b, 1, len(b)))
	c := []float32{7}
	gemm.Multiply(gemm.ViewOf(c, 1, 1), gemm.ViewOf(a, 1, len(a)), &packed, 0, 0)
	return c[0]
}

// In each case, x×y + z lies so near a tie that rounding to float64 first gives the wrong float32.
func TestSumsAreRoundedOnce(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		for _, c := range [][3]float32{
			{1 + 0x1p-23, 0x1p-24 - 0x1p-47, 1 + 0x1p-23},
			{1 + 0x1p-12, -1 - 0x1p-12, -0x1p-80},
			{0x1p-75 + 0x1p-98, 0x1p-75 - 0x1p-98, 0x1p-127 + 0x1p-149},
		} {
			exact := new(big.Float).SetPrec(500).SetFloat64(float64(c[0]) * float64(c[1]))
			want, _ := exact.Add(exact, big.NewFloat(float64(c[2]))).Float32()
			if inFloat64, _ := exact.Float64(); float32(inFloat64) == want {
				t.Fatalf("%x is no hard case", c)
			}
			if got := productOf([]float32{c[2], c[0]}, []float32{1, c[1]}); got != want {
				t.Errorf("%x gives %x, want %x", c, got, want)
			}
		}
	})
}

func TestSpecialValues(t *testing.T) {
	inf := float32(math.Inf(1))
	atEveryTier(t, func(t *testing.T) {
		for _, c := range []struct {
			a, b []float32
			want string
		}{
			{nil, nil, "0"},
			{[]float32{-1}, []float32{0}, "0"},
			{[]float32{-0x1p-100}, []float32{0x1p-100}, "-0"},
			{[]float32{0x1p-149}, []float32{1}, "1e-45"},
			{[]float32{3e38, 3e38, -3e38}, []float32{1, 1, 1}, "+Inf"},
			{[]float32{inf, 1}, []float32{0, 1}, "NaN"},
		} {
			if got := fmt.Sprint(productOf(c.a, c.b)); got != c.want {
				t.Errorf("%v · %v = %s, want %s", c.a, c.b, got, c.want)
			}
		}
	})
}

func TestMisfitsPanic(t *testing.T) {
	packed, data := poisoned(2*gemm.Panel, 4), make([]float32, 8)
	view := gemm.ViewOf(data, 2, 4)
	for name, call := range map[string]func(){
		"past the rows":    func() { gemm.Multiply(view, view, packed, 2*gemm.Panel, 0) },
		"past the columns": func() { gemm.Multiply(view, view, packed, 0, 1) },
		"within a panel":   func() { gemm.Multiply(view, view, packed, 1, 0) },
		"too few rows":     func() { gemm.Multiply(view, view.Band(0, 1), packed, 0, 0) },
		"too little data":  func() { gemm.Multiply(view, gemm.View{Data: data, Rows: 2, Cols: 4, Stride: 5}, packed, 0, 0) },
		"setting rows":     func() { packed.SetRows(2*gemm.Panel-1, view) },
		"setting columns":  func() { packed.SetColumns(3, view) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			call()
		})
	}
}

func TestNothingIsAllocated(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		packed, a, c := poisoned(21, 21), gemm.ViewOf(make([]float32, 441), 21, 21), gemm.ViewOf(make([]float32, 441), 21, 21)
		if count := testing.AllocsPerRun(3, func() {
			packed.Reset(21, 21)
			packed.SetRows(0, a)
			packed.SetColumns(0, a)
			gemm.Multiply(c, a, packed, 0, 0)
		}); count != 0 {
			t.Errorf("%v allocations", count)
		}
	})
}
