package compare

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// A Side is a tensor of one of the two files. Its Tensor is nil if that file has none of the name.
type Side struct {
	*model.Tensor
	Type element.Type // of the numbers compared
}

// read fills a buffer of the chunk's size. A chunk starts at a multiple of 8 elements.
func (s Side) read(c parallel.Chunk, buffer []byte) ([]byte, error) {
	data, err := s.Values()
	if err != nil {
		return nil, err
	}
	n, err := data.ReadAt(buffer, c.Start/8*int64(s.Type.StorageWidth()))
	if n == len(buffer) {
		return buffer, nil
	}
	if s.IsQuantized() {
		return nil, err // it names the tensor
	}
	return nil, fmt.Errorf("%w (reading tensor %q)", err, s.Name)
}

// fitsFloat32 reports whether every value is exact in float32, where the kernels are fastest.
func fitsFloat32(t element.Type) bool { return t.IsFloat() && t.Width() <= 32 }

// decode fills values from as many elements. Integers need T to be float64.
func decode[T float32 | float64](t element.Type, values []T, data []byte) tolerance.Run[T] {
	if t.IsFloat() {
		narrow.Unpack(values, narrow.ArrayOf(t.Format(), data, len(values)), narrow.Mode{})
	} else {
		t.DecodeEach(narrow.Cast[float64](values), data)
	}
	return tolerance.Run[T]{Bytes: data, Values: values}
}
