package compare

import (
	"errors"
	"fmt"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/element"
	"github.com/narrowfloat/narrow/internal/tolerance"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A Side is a tensor of one of the two files.
type Side struct {
	tensorfile.Tensor
	Type element.Type // of the numbers compared

	path string
	data io.ReaderAt
}

func (s *Side) open(in checkpoint.Input) (err error) {
	s.path = in.Path
	s.data, err = in.Data(s.Name)
	return err
}

// read fills a buffer of the chunk's size. A chunk starts at a multiple of 8 elements.
func (s *Side) read(c checkpoint.Chunk, buffer []byte) ([]byte, error) {
	n, err := s.data.ReadAt(buffer, c.Start/8*int64(s.Type.StorageWidth()))
	if n == len(buffer) {
		return buffer, nil
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the file was cut short while it was being read")
	}
	return nil, fmt.Errorf("%s: tensor %q: %w", s.path, s.Name, err)
}

// fitsFloat32 reports whether every value is exact in float32, where the kernels are fastest.
func (s *Side) fitsFloat32() bool { return s.Type.IsFloat() && s.Type.Width() <= 32 }

// decode fills values from element start of a chunk onwards. Integers need T to be float64.
func decode[T float32 | float64](s *Side, values []T, chunk []byte, start int) tolerance.Run[T] {
	data := chunk[s.Type.Size(start):][:s.Type.Size(len(values))]
	if s.Type.IsFloat() {
		narrow.Unpack(values, narrow.ArrayOf(s.Type.Format(), data, len(values)), narrow.Mode{})
	} else {
		s.Type.DecodeEach(narrow.Cast[float64](values), data)
	}
	return tolerance.Run[T]{Bytes: data, Values: values}
}
