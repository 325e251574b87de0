package block_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// says checks an error or the message of a panic.
func says(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %q, want %q", fmt.Sprint(got), want)
	}
}

func TestOverlapIsRefusedBeforeAnyWrite(t *testing.T) {
	floats := convert[float32](normal(256))
	memory, none := narrow.Cast[byte](floats), block.Options{}
	before := bytes.Clone(memory)
	// The elements are floats[:16], and the scales floats[100].
	m := must(block.MatrixOf(memory, memory[400:], 2, 32, block.MXFP8, none))
	x := floats[200:232]
	for _, at := range []int{0, 15, 99} {
		says(t, panicOf(func() { block.Dequantize(floats[at:], m) }), "overlaps the matrix")
		says(t, panicOf(func() { block.MatVec(floats[at:at+2], m, x) }), "overlaps the matrix")
		says(t, block.QuantizeInto(m, floats[at:at+64], none), "overlap the matrix")
	}
	says(t, panicOf(func() { block.MatVec(x[:2], m, x) }), "or the vector")
	says(t, block.QuantizeInto(must(block.MatrixOf(memory, memory[63:], 2, 32, block.MXFP8, none)), floats[128:192], none), "overlap its scales")
	if !bytes.Equal(memory, before) {
		t.Error("a refused call wrote")
	}
	block.Dequantize(floats[16:], m) // the scales lie past the 64 values that it writes
}

func TestResetKeepsElementsAndScalesApart(t *testing.T) {
	memory, values := make([]byte, 256), slices.Repeat([]float32{1, -2, 3, 448}, 16)
	m := must(block.MatrixOf(memory[:32], memory[32:], 1, 32, block.MXFP8, block.Options{}))
	if err := m.Reset(2, 32, block.MXFP8, block.Options{}); err != nil {
		t.Fatal(err)
	}
	if err := block.QuantizeInto(m, values, block.Options{}); err != nil || !slices.Equal(decode[float32](m), values) {
		t.Errorf("got %v and the error %v, want %v", decode[float32](m), err, values)
	}
}

func TestNilMatrixIsAnError(t *testing.T) {
	var m *block.Matrix
	for _, err := range []error{
		block.QuantizeInto(m, []float32{1}, block.Options{}), m.Reset(1, 32, block.MXFP4, block.Options{}), m.Validate(), m.CheckScales(),
	} {
		says(t, err, "the matrix is nil")
	}
}

func TestHugeMatrixIsAnError(t *testing.T) {
	m := quantize(t, make([]float32, 32), 1, recipe{Scheme: block.MXFP4})
	for _, rows := range []int{math.MaxInt / 4, min(1<<40, math.MaxInt/4)} {
		says(t, m.Reset(rows, 1, block.FP8Channel, block.Options{}), "bytes of memory, and the limit is")
		_, err := block.Quantize([]float32{}, rows, 0, block.FP8Channel, block.Options{}) // no values, but a scale for each row
		says(t, err, "bytes of memory, and the limit is")
	}
	if m.Rows != 1 || m.Scheme() != block.MXFP4 {
		t.Errorf("the matrix has become %d×%d in %v", m.Rows, m.Cols, m.Scheme())
	}
}

func TestGlobalScaleMustBeGiven(t *testing.T) {
	// Sixteen times 6, under a scale of 2.
	m := must(block.MatrixOf(bytes.Repeat([]byte{0x77}, 8), []byte{0x40}, 1, 16, block.NVFP4, block.Options{}))
	var reset block.Matrix
	if err := reset.Reset(1, 16, block.NVFP4, block.Options{}); err != nil {
		t.Fatal(err)
	}
	for _, unset := range []*block.Matrix{m, m.Band(0, 1), &reset} {
		says(t, unset.Validate(), "the global scale is not set")
		says(t, unset.CheckScales(), "the global scale is not set")
		says(t, panicOf(func() { decode[float32](unset) }), "the global scale is not set")
		says(t, panicOf(func() { block.MatVec(make([]float32, 1), unset, make([]float32, 16)) }), "the global scale is not set")
	}
	m.Global = block.Global{Scale: 4}
	says(t, m.Validate(), "the global scale 4 has no operation")
	for g, want := range map[block.Global]float32{{}: 12, {Op: block.GlobalMultiply, Scale: 4}: 48, {Op: block.GlobalDivide, Scale: 4}: 3} {
		if m.Global = g; decode[float32](m)[15] != want {
			t.Errorf("under %+v: got %v, want %g", g, decode[float32](m), want)
		}
	}
}

func TestBandMayNotSpoilOtherRows(t *testing.T) {
	const rows, cols = 200, 16
	ones := slices.Repeat([]float32{1}, rows*cols)
	into := func(band *block.Matrix, value float32) error {
		return block.QuantizeInto(band, slices.Repeat([]float32{value}, band.Rows*cols), block.Options{})
	}
	tiles := quantize(t, ones, rows, recipe{Scheme: block.FP8Block})
	for _, band := range []*block.Matrix{tiles.Band(0, 100), tiles.Band(130, 200), tiles.Band(0, 130).Band(128, 130)} {
		says(t, into(band, 100), "must hold whole blocks of 128 rows")
	}
	if !slices.Equal(decode[float32](tiles), ones) {
		t.Error("a refused band wrote")
	}
	for _, s := range []block.Scheme{block.FP8Tensor, block.NVFP4} {
		m := quantize(t, ones, rows, recipe{Scheme: s})
		says(t, into(m.Band(0, 100), 100), "Options.AbsMax")
		if err := into(m.Band(0, rows), 100); err != nil {
			t.Errorf("%v: a band of all the rows: %v", s, err)
		}
		zeros := quantize(t, make([]float32, rows*cols), rows, recipe{Scheme: s})
		if err := into(zeros.Band(0, 100), 0); err != nil {
			t.Errorf("%v: a band of a matrix of zeros: %v", s, err)
		}
	}
}

func TestF16ScalesDoNotClip(t *testing.T) {
	for s, largest := range map[block.Scheme]float32{
		block.Q8_0: 65504 * 127, block.FP8Tensor: 65504 * 448, block.FP8Channel: 65504 * 448, block.FP8Block: 65504 * 448,
	} {
		x, o := make([]float32, 64), block.Options{ScaleFormat: f16}
		x[40] = -largest
		if got := decode[float32](quantize(t, x, 2, recipe{s, o}))[40]; got != -largest {
			t.Errorf("%v: %g became %g", s, -largest, got)
		}
		x[40] = -1e8
		_, err := block.Quantize(x, 2, 32, s, o)
		says(t, err, fmt.Sprintf("1e+08 is too large for %v with f16 scales, which holds up to %.0f", s, largest))
	}
}

func TestLargestF16StaysFiniteInQ8(t *testing.T) {
	x := make([]narrow.F16, 32)
	x[0] = narrow.From[narrow.F16](-65504)
	// 127 × 515.5 is 65468.5, whose nearest f16 is 65472.
	if got := decode[narrow.F16](quantize(t, x, 1, recipe{Scheme: block.Q8_0}))[0]; got.Float64() != -65472 {
		t.Errorf("-65504 became %v, want -65472", got)
	}
}
