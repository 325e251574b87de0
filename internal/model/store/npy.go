package store

import (
	"fmt"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container/npy"
	"github.com/narrowfloat/narrow/internal/model"
)

func openNPY(file *io.SectionReader, o OpenOptions) (*contents, error) {
	h, err := npy.ReadHeader(file, file.Size())
	if err != nil {
		return nil, err
	}
	return arrayOf(h, file, o)
}

// arrayOf returns the array that a header describes in its file.
func arrayOf(h *npy.Header, file io.ReaderAt, o OpenOptions) (*contents, error) {
	c := new(contents)
	d, typed := findDType(func(d dtype) bool { return d.npy == h.Type })
	switch {
	case typed:
	case o.hasFormat() && untyped(o.Format) == h.Type:
		d.format = o.Format
	case o.hasFormat():
		return nil, fmt.Errorf("its elements take %d bits (%v), but those of %v would take %d",
			8*h.Type.Size, h.Type, o.Format, 8*untyped(o.Format).Size)
	case h.Type.Size == 2:
		d.format = narrow.FormatOf[narrow.BF16]()
		c.warnings = []string{"its elements are untyped (V2), and are read as bf16"}
	default:
		return nil, fmt.Errorf("its elements are untyped (%v): %w", h.Type, ErrNeedsFormat)
	}
	t, data := d.tensor(soleName, h.Shape), h.Data(file)
	c.tensors, c.closer = []model.Header{t}, data
	c.data = func(int) io.ReaderAt {
		if isPacked(t) {
			return npy.PackedReader(data, t.Len(), t.Format.StorageWidth())
		}
		return data
	}
	return c, nil
}

func planNPY(tensors []model.Header, metadata map[string]string) (*plan, error) {
	t, p, err := soleTensor("npy", tensors, metadata)
	if err != nil {
		return nil, err
	}
	d, _ := dtypeOf(t)
	// numpy cannot load the f1 that ml_dtypes writes for e5m2.
	if t.IsFloat() && d.npy.Size < 2 {
		d.npy = untyped(t.Format)
		p.warnings = append(p.warnings,
			fmt.Sprintf("npy has no dtype for %v, so it is written untyped (%v) and a reader must know the format", t.Format, d.npy))
	}
	p.header = npy.EncodeHeader(d.npy, t.Shape)
	start := int64(len(p.header))
	p.size = start + t.Len()*int64(d.npy.Size)
	p.data = func(file io.WriterAt, _ int) io.WriterAt {
		data := io.NewOffsetWriter(file, start)
		if isPacked(t) {
			return npy.PackedWriter(data, t.Len(), t.Format.StorageWidth())
		}
		return data
	}
	return p, nil
}

// untyped returns the void type that holds one code of f.
func untyped(f narrow.Format) npy.Type {
	return npy.Type{Kind: 'V', Size: int(f.Size(1))}
}
