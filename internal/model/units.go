package model

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A unitDecoder fills dst from the start of the given unit, such as a block or a row. Dst ends with a unit, or with the tensor.
// Stream is as for [simd.Tier.Dequantize].
type unitDecoder func(dst []float32, first int64, buffers *scratch, stream bool) error

// inUnits decodes any range of a tensor that can be decoded only in whole units of some elements.
func inUnits(dst narrow.Array, start, length, unitLen int64, decode unitDecoder) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	stream := simd.Streams(len(dst.Bytes()))
	if stream {
		defer simd.Active.Fence()
	}
	for dst.Len() > 0 {
		skip := start % unitLen
		span := min(int64(dst.Len()), step) / unitLen * unitLen
		if skip != 0 || span == 0 {
			span = min(unitLen, length-start+skip)
		}
		n := int(min(int64(dst.Len()), span-skip))
		var err error
		if dst.Format() == f32 && int64(n) == span {
			err = decode(narrow.Cast[float32](dst.Bytes())[:n], start/unitLen, buffers, stream)
		} else {
			err = decode(resized(&buffers.floats, span), start/unitLen, buffers, false)
			narrow.Pack(dst.Slice(0, n), buffers.floats[skip:][:n], narrow.Mode{})
		}
		if err != nil {
			return err
		}
		dst, start = dst.Slice(n, dst.Len()), start+int64(n)
	}
	return nil
}

func resized[T any](buffer *[]T, n int64) []T {
	*buffer = slices.Grow((*buffer)[:0], int(n))[:n]
	return *buffer
}
