package model

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A foldedDecoder is for a layer that multiplies its input by a factor for each column, as AWQ's smoothing does where
// no norm can absorb it. A dense layer has no such step, so the factors go into the weight.
type foldedDecoder struct{ scaledDecoder }

func (d foldedDecoder) Decode(dst narrow.Array, start int64) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	stored := d.t.Scaled.InputFactors
	cols := stored.Len()
	for dst.Len() > 0 {
		col := start % cols
		n := int(min(int64(dst.Len()), cols-col, step))
		width := n
		if int64(n) == cols {
			n = min(dst.Len(), step) / width * width
		}
		buffers.floats = slices.Grow(buffers.floats[:0], n+width)[:n+width]
		values, factors := buffers.floats[:n], buffers.floats[n:]
		if err := d.scaledDecoder.Decode(ArrayOf(values), start); err != nil {
			return err
		}
		if err := (plainDecoder{stored}).Decode(ArrayOf(factors), col); err != nil {
			return err
		}
		if i := slices.IndexFunc(factors, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }); i >= 0 {
			return d.t.model().Fault(BadScale, d.t.Name, "its scale %s is %g at index [%d]", quote(stored.Name), factors[i], col+int64(i))
		}
		multiplyColumns(values, factors)
		narrow.Pack(dst.Slice(0, n), values, narrow.Mode{})
		dst, start = dst.Slice(n, dst.Len()), start+int64(n)
	}
	return nil
}

func multiplyColumns(rows, factors []float32) {
	for row := range slices.Chunk(rows, len(factors)) {
		simd.Active.MultiplyEach(row, factors)
	}
}
