package block_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

func checkMatMul(t *testing.T, rows int, b *block.Matrix, threads ...int) {
	t.Helper()
	a, want := convert[float32](normal(rows*b.Cols)), make([]float32, rows*b.Rows)
	for j := range b.Rows {
		for k := range b.Cols {
			weight := float64(valueAt(b, j*b.Cols+k))
			for i := range rows {
				sum := &want[i*b.Rows+j]
				*sum = float32(soft.FusedToOdd(float64(a[i*b.Cols+k]), weight, float64(*sum)))
			}
		}
	}
	for _, count := range threads {
		got := slices.Repeat([]float32{7}, len(want))
		block.MatMul(got, a, b, count)
		for i := range got {
			if !sameBits(got[i], want[i]) {
				t.Fatalf("on %d threads, (%d, %d) is %x, want %x", count, i/b.Rows, i%b.Rows, got[i], want[i])
			}
		}
	}
}

func TestMatMul(t *testing.T) {
	// Long rows are decoded in pieces, which need not start a block.
	all := append(foreignMatrices(), randomMatrix(18, 1300, block.Shape{Rows: 5, Cols: 100}, e2m1, f16, block.Global{}))
	for _, s := range block.Schemes() {
		all = append(all, randomMatrix(2, 1280, s.Block(), s.ElementFormat(), s.ScaleFormat(block.Options{}), block.Global{}))
	}
	for _, b := range all {
		t.Run(describe(b), func(t *testing.T) { checkMatMul(t, 3, b, 1) })
	}
}

func TestMatMulOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	rows := 100
	if testing.Short() {
		rows = 47 // just enough for a second thread
	}
	checkMatMul(t, rows, randomMatrix(140, 640, block.FP8Block.Block(), e4m3fn, f32, block.Global{}), 0, 1, 2)
}

func TestMatMulOfEmptyMatrices(t *testing.T) {
	for _, shape := range [][3]int{{0, 2, 32}, {2, 0, 32}, {2, 3, 0}, {0, 0, 0}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			checkMatMul(t, shape[0], must(block.Quantize(make([]float32, shape[1]*shape[2]), shape[1], shape[2], block.MXFP4, block.Options{})), 0)
		})
	}
}

func TestMatMulGivesOneNaN(t *testing.T) {
	b := must(block.Quantize([]float32{0, 1, 1, 1}, 2, 2, block.FP8Channel, block.Options{}))
	inf, nan, got := float32(math.Inf(1)), math.Float32frombits(0x7fc00000), make([]float32, 4)
	block.MatMul(got, []float32{inf, 1, math.Float32frombits(0xffc12345), 1}, b, 1)
	if want := []float32{nan, inf, nan, nan}; !slices.EqualFunc(got, want, sameBits) {
		t.Errorf("got %x, want %x", narrow.Cast[uint32](got), narrow.Cast[uint32](want))
	}
}

func TestMatMulRefusesMisuse(t *testing.T) {
	floats := convert[float32](normal(256))
	before, memory := slices.Clone(floats), narrow.Cast[byte](floats)
	// The elements are floats[:16], and the scales floats[100].
	b := must(block.MatrixOf(memory, memory[400:], 2, 32, block.MXFP8, block.Options{}))
	dst, a := floats[20:24], floats[128:192]
	says(t, panicOf(func() { block.MatMul(dst, a, b, -1) }), "-1 threads")
	says(t, panicOf(func() { block.MatMul(dst, a, nil, 1) }), "the matrix is nil")
	says(t, panicOf(func() { block.MatMul(dst[:2], a[:33], b, 1) }), "a 2×32 matrix cannot take 33 values to 2")
	says(t, panicOf(func() { block.MatMul(dst[:3], a, b, 1) }), "cannot take 64 values to 3")
	for _, at := range []int{15, 97, 125} {
		says(t, panicOf(func() { block.MatMul(floats[at:at+4], a, b, 1) }), "overlaps a matrix")
	}
	if !slices.Equal(floats, before) {
		t.Error("a refused call wrote")
	}
}
