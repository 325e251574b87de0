package store

import (
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

func openRaw(file *io.SectionReader, o OpenOptions) (*contents, error) {
	t, err := describeRaw(file.Size(), o)
	// Any bytes can be values, so a shape that fits outweighs a signature.
	if err != nil || o.Shape == nil {
		if err := disguise(file, container.Unknown); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	return &contents{tensors: []model.Header{t}, data: func(int) io.ReaderAt { return file }}, nil
}

func describeRaw(size int64, o OpenOptions) (model.Header, error) {
	if !o.hasFormat() {
		return model.Header{}, fmt.Errorf("a raw file does not say what it holds: %w", ErrNeedsFormat)
	}
	t := dtype{format: o.Format}.tensor(soleName, slices.Clone(o.Shape))
	if o.Shape == nil {
		t.Shape = []int64{rawLen(t, size)}
	}
	switch _, err := container.Elements(t.Shape); {
	case err != nil:
		return t, err
	case t.Size() == size:
		return t, nil
	case o.Shape == nil:
		return t, fmt.Errorf("%d bytes are not a whole number of %v elements", size, t.Format)
	}
	return t, fmt.Errorf("shape %v of %v needs %d bytes, but the file has %d", t.Shape, t.Format, t.Size(), size)
}

// rawLen returns how many elements of t's format fit in size bytes.
func rawLen(t model.Header, size int64) int64 { return size * 8 / int64(t.Format.StorageWidth()) }

func planRaw(tensors []model.Header, metadata map[string]string) (*plan, error) {
	t, p, err := soleTensor("raw", tensors, metadata)
	if err != nil {
		return nil, err
	}
	p.size = t.Size()
	if isPacked(t) && rawLen(t, p.size) != t.Len() {
		p.warnings = append(p.warnings,
			fmt.Sprintf("the last byte has room for more than the %d elements, so a reader must know the shape", t.Len()))
	}
	p.data = func(file io.WriterAt, _ int) io.WriterAt { return file }
	return p, nil
}
