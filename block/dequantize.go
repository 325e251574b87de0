package block

import (
	"fmt"
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Dequantize sets dst to the values of m, row by row. Each is the float32 that
// [Matrix] describes, converted to T as by [narrow.Convert] in the zero Mode.
// A NaN scale gives NaNs; [Matrix.CheckScales] finds one beforehand.
//
// It panics if m is not valid, or if dst is too short or overlaps m. It does not allocate.
func Dequantize[T narrow.Float](dst []T, m *Matrix) {
	m.mustBeValid()
	n := m.Rows * m.Cols
	if len(dst) < n {
		panic(fmt.Sprintf("block: destination holds %d elements, but the matrix has %d", len(dst), n))
	}
	if m.touches(overlap.Of(dst[:n])) {
		panic("block: the destination of Dequantize overlaps the matrix")
	}
	out := operandOf(dst[:n])
	var r reader
	r.open(m)
	stream := simd.Streams(len(out.Bytes))
	r.decode(out, 0, n, stream)
	if stream {
		simd.Active.Fence()
	}
}

// A scaleReader gives the factors that multiply the elements: the scales, with the global scale applied.
type scaleReader struct {
	scales simd.Operand
	global Global
	byCode [256]float32 // for scales of one byte
}

func (r *scaleReader) open(m *Matrix) {
	r.scales, r.global = simd.Operand{Format: m.scaleFormat(), Bytes: m.Scales.Bytes()}, m.Global
	if r.hasTable() {
		r.byCode = *simd.CodecOf(r.scales.Format).Values()
		r.applyGlobal(r.byCode[:])
	}
}

func (r *scaleReader) hasTable() bool { return r.scales.Format.StorageWidth() == 8 }

// read fills factors from the scales that start at the given index.
func (r *scaleReader) read(factors []float32, index int) {
	simd.Active.Convert(simd.Floats(factors), r.scales.From(index), len(factors), soft.Mode{})
	r.applyGlobal(factors)
}

func (r *scaleReader) applyGlobal(scales []float32) {
	if r.global.Op != GlobalNone {
		for i, scale := range scales {
			scales[i] = r.global.apply(scale)
		}
	}
}

// A reader cuts a matrix into runs of elements that one call of a kernel can take.
type reader struct {
	scaleReader
	codec    *simd.Codec
	elements simd.Operand

	cols, across  int // elements and scales in a row
	height, width int // of a block
	shift         uint

	window     [512]float32 // holds the factors from index first to end-1
	first, end int
}

func (r *reader) open(m *Matrix) {
	r.scaleReader.open(m)
	r.codec = simd.CodecOf(m.elementFormat())
	r.elements = simd.Operand{Format: m.elementFormat(), Bytes: m.Elements.Bytes(), Packed: true}
	r.cols = m.Cols
	r.height, r.width = m.blockSize()
	_, r.across = m.grid()
	// Where blocks follow one another in memory, the matrix may as well be one row.
	if r.across == 1 || r.height == 1 && r.cols%r.width == 0 {
		r.width = min(r.height, m.Rows) * min(r.width, r.cols)
		r.cols, r.across, r.height = m.Rows*m.Cols, m.Scales.Len(), 1
	}
	r.shift = simd.OneFactor
	if r.width >= 16 && r.width&(r.width-1) == 0 {
		r.shift = uint(bits.TrailingZeros(uint(r.width)))
	}
}

// decode fills out with the elements from start up to end.
func (r *reader) decode(out simd.Operand, start, end int, stream bool) {
	for i := start; i < end; {
		count, factors := r.run(i, end)
		simd.Active.Dequantize(r.codec, out.From(i-start), r.elements.From(i).Bytes, count, &factors, stream)
		i += count
	}
}

// run returns the length and the factors of a run that starts at element i and stops by element end.
// The factors last until the next call.
func (r *reader) run(i, end int) (n int, f simd.Factors) {
	row, col := i/r.cols, i%r.cols
	index := row/r.height*r.across + col/r.width
	n = min(end-i, r.cols-col)
	if f.Shift = r.shift; col%r.width != 0 || r.shift == simd.OneFactor {
		n, f.Shift = min(n, r.width-col%r.width), simd.OneFactor
	}
	if r.hasTable() {
		f.Values, f.Codes = r.byCode[:], r.scales.Bytes[index:]
		return n, f
	}
	blocks := min((n-1)>>f.Shift+1, len(r.window))
	if index < r.first || index+blocks > r.end {
		r.first, r.end = index, min(index+len(r.window), len(r.scales.Bytes)/(r.scales.Format.StorageWidth()/8))
		r.read(r.window[:r.end-r.first], index)
	}
	f.Values = r.window[index-r.first:][:blocks]
	return int(min(int64(n), int64(blocks)<<f.Shift)), f
}
