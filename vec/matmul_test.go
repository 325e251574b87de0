package vec_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
	"github.com/narrowfloat/narrow/vec"
)

func testMatMul[T narrow.Float](t *testing.T) {
	const m, n = 2, 17
	k := kerneltest.Binary(
		func(dst, a []float32, b []T) { vec.MatMul(dst, a, b, len(a)/m, 0) },
		func(dst, a []float32, b []T) {
			cols := len(a) / m
			for i := range dst {
				var sum float32
				for k, x := range a[i/n*cols:][:cols] {
					sum = float32(soft.FusedToOdd(float64(x), float64(single(b[i%n*cols+k])), float64(sum)))
				}
				if dst[i] = sum; sum != sum {
					dst[i] = narrow.From[float32](math.NaN())
				}
			}
		})
	k.Out.Shape = kerneltest.Fixed(m * n)
	k.In[0].Shape = func(_, cols int) (int, int) { return 1, m * cols }
	k.In[1].Shape = func(_, cols int) (int, int) { return 1, n * cols }
	k.Lengths, k.Quick, k.Seed, k.Tolerance.NaNBits = []int{0, 1, 2, 33}, true, 1, true
	kerneltest.Check(t, k)

	// Special values would make every long sum a NaN.
	k.Lengths, k.In[0].Fill, k.In[1].Fill = []int{601}, kerneltest.Normal(0, 1), kerneltest.Normal(0, 1)
	kerneltest.Check(t, k)
}

func TestMatMulKeepsItsOrder(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		t.Run("bf16", testMatMul[narrow.BF16])
		t.Run("f32", testMatMul[float32])
		if testing.Short() {
			return
		}
		t.Run("f16", testMatMul[narrow.F16])
		t.Run("e4m3fn", testMatMul[narrow.E4M3FN])
		t.Run("e2m1", testMatMul[narrow.E2M1])
		t.Run("f64", testMatMul[float64])
	})
}

// The shapes are divided among threads by columns, by rows, and both ways.
func TestMatMulOnAnyNumberOfThreads(t *testing.T) {
	if testing.Short() {
		t.Skip("a product must be large to get threads")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	for _, shape := range [][3]int{{9, 1601, 601}, {500, 30, 601}, {200, 130, 601}} {
		m, n, cols := shape[0], shape[1], shape[2]
		a, b, want := make([]float32, m*cols), make([]narrow.BF16, n*cols), make([]float32, m*n)
		for i := range a {
			a[i] = float32(i % 509)
		}
		for i := range b {
			b[i] = narrow.From[narrow.BF16](float64(i%23 - 11))
		}
		for i := range want {
			for k, x := range a[i/n*cols:][:cols] {
				want[i] += x * b[i%n*cols+k].Float32() // small integers, exact in any order
			}
		}
		for _, threads := range []int{0, 1, 2, 3, math.MaxInt} {
			got := slices.Repeat([]float32{7}, m*n)
			if vec.MatMul(got, a, b, cols, threads); !slices.Equal(got, want) {
				t.Errorf("%v on %d threads is wrong", shape, threads)
			}
		}
	}
}

func TestMatMulRefusesMisuse(t *testing.T) {
	memory := []float32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}
	before, dst, a, b := slices.Clone(memory), memory[:4], memory[4:8], memory[8:12]
	for _, c := range []struct {
		call func()
		want string
	}{
		{func() { vec.MatMul(dst, a, b, 2, -1) }, "-1 threads"},
		{func() { vec.MatMul(dst, a, b, 0, 1) }, "rows of 0"},
		{func() { vec.MatMul(dst, a, b, -2, 1) }, "rows of -2"},
		{func() { vec.MatMul(dst, a, memory[8:13], 2, 1) }, "4 and 5 elements"},
		{func() { vec.MatMul(dst, a[:3], b, 2, 1) }, "3 and 4 elements"},
		{func() { vec.MatMul(dst, a, memory[8:], 2, 1) }, "the product is 2×3"},
		{func() { vec.MatMul(memory[1:5], a, b, 2, 1) }, "overlaps"},
		{func() { vec.MatMul(b, a, b, 2, 1) }, "overlaps"},
	} {
		t.Run(c.want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, c.want) || !slices.Equal(memory, before) {
					t.Errorf("the panic is %q, and nothing should be written", got)
				}
			}()
			c.call()
		})
	}
}

func TestMatMulOfNoRows(t *testing.T) {
	row := []float32{1, 2}
	vec.MatMul(nil, nil, row, 2, 0)
	vec.MatMul[narrow.F16](nil, row, nil, 2, 0)
	if vec.MatMul[float32](row, nil, nil, 0, 0); !slices.Equal(row, []float32{0, 0}) {
		t.Errorf("empty sums are %v", row)
	}
}
