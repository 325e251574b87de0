package vec_test

import (
	"math"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
	"github.com/narrowfloat/narrow/vec"
)

// atEveryTier changes the tier of the whole process, so no test here is parallel.
func atEveryTier(t *testing.T, test func(*testing.T)) {
	defer func(active simd.Tier) { simd.Active = active }(simd.Active)
	for _, simd.Active = range simd.Available() {
		t.Run(simd.Active.String(), test)
	}
}

// lengths go round the sizes of the blocks and the stages of the kernels.
var lengths = []int{0, 1, 2, 31, 32, 33, 63, 64, 65, 127, 255, 256, 257, 1024, 1061, 1400}

func single[T narrow.Float](x T) float32 { return float32(narrow.Float64(x)) }

// documentedSum adds terms in the order that Dot promises.
func documentedSum(n int, term func(i int) float32) float32 {
	var sums [32]float32
	for i := range n {
		sums[i%32] += term(i)
	}
	for half := 16; half > 0; half /= 2 {
		for i := range half {
			sums[i] += sums[half+i]
		}
	}
	if math.IsNaN(float64(sums[0])) {
		return narrow.From[float32](math.NaN())
	}
	return sums[0]
}

func testReductions[T narrow.Float](t *testing.T) {
	dot := kerneltest.Binary(
		func(dst []float32, a, b []T) { dst[0], dst[1], dst[2] = vec.Dot(a, b), vec.Sum(a), vec.AbsMax(a) },
		func(dst []float32, a, b []T) {
			dst[0] = documentedSum(len(a), func(i int) float32 { return float32(single(a[i]) * single(b[i])) })
			dst[1] = documentedSum(len(a), func(i int) float32 { return single(a[i]) })
			peak := 0.0
			for _, x := range a {
				peak = max(peak, math.Abs(narrow.Float64(x)))
			}
			dst[2] = documentedSum(1, func(int) float32 { return float32(peak) })
		})
	dot.Out.Shape, dot.Lengths, dot.Quick, dot.Seed, dot.Tolerance.NaNBits = kerneltest.Fixed(3), lengths, true, 1, true
	kerneltest.Check(t, dot)

	for _, rows := range []int{0, 3, 9} {
		k := kerneltest.Binary(vec.MatVec[T], func(dst []float32, w []T, x []float32) {
			for r := range dst {
				dst[r] = documentedSum(len(x), func(i int) float32 { return float32(single(w[r*len(x)+i]) * x[i]) })
			}
		})
		k.Out.Shape = kerneltest.Fixed(rows)
		k.In[0].Shape = func(_, cols int) (int, int) { return 1, rows * cols }
		k.Lengths, k.Quick, k.Seed, k.Tolerance.NaNBits = lengths, true, 1, true
		kerneltest.Check(t, k)
	}
}

func TestReductionsKeepTheirOrder(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		t.Run("bf16", testReductions[narrow.BF16])
		t.Run("e4m3fn", testReductions[narrow.E4M3FN])
		if testing.Short() {
			return
		}
		t.Run("f16", testReductions[narrow.F16])
		t.Run("e5m2fnuz", testReductions[narrow.E5M2FNUZ])
		t.Run("e8m0", testReductions[narrow.E8M0])
		t.Run("e2m1", testReductions[narrow.E2M1])
		t.Run("f32", testReductions[float32])
		t.Run("f64", testReductions[float64])
	})
}

func TestRowsLongerThanOneKernelCall(t *testing.T) {
	const rows, cols = 5, 140_001
	w, x := make([]narrow.BF16, rows*cols), make([]float32, cols)
	var want [rows]float32
	for i := range w {
		w[i], x[i%cols] = narrow.From[narrow.BF16](float64(i%7)), float32(i%cols%3)
		want[i/cols] += float32(i % 7 * (i % cols % 3)) // small integers, exact in any order
	}
	atEveryTier(t, func(t *testing.T) {
		var got [rows]float32
		if vec.MatVec(got[:], w, x); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestReductionsDoNotAllocate(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		allocations := testing.AllocsPerRun(2, func() {
			var w [1100]narrow.E4M3FN
			var x [220]float32
			var y [5]float32
			vec.MatVec(y[:], w[:], x[:])
			y[0] = vec.Dot(w[:], w[:]) + vec.Dot(x[:], x[:]) + vec.Sum(w[:]) + vec.AbsMax(w[:])
		})
		if allocations != 0 {
			t.Errorf("%g allocations", allocations)
		}
	})
}
