package npy

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"sync"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/strided"
)

// Data serves an array's bytes little-endian and in C order.
// ReadAt is safe for concurrent use.
type Data struct {
	io.ReaderAt
	scratch container.Scratch // for an array in Fortran order
}

// Data returns the array that h describes in file. It reads nothing yet, and
// for a little-endian array in C order it adds no copy.
func (h *Header) Data(file io.ReaderAt) *Data {
	d := &Data{ReaderAt: io.NewSectionReader(file, h.Start, h.Size)}
	word := h.Type.Size
	if h.Type.Kind == 'c' {
		word /= 2
	}
	if h.BigEndian && word > 1 {
		d.ReaderAt = &groupReader{src: d.ReaderAt, srcSize: h.Size, size: h.Size, srcGroup: word, group: word,
			convert: func(dst, src []byte, _ int64) error {
				swap(dst, src, word)
				return nil
			}}
	}
	if h.Fortran {
		view := strided.View{Shape: h.Shape, ItemSize: int64(h.Type.Size)}
		for axis := range h.Shape {
			view.Strides = append(view.Strides, container.Product(h.Shape[:axis]))
		}
		d.scratch.Memory = container.ScratchMemory
		d.ReaderAt = view.Reader(d.ReaderAt, &d.scratch)
	}
	return d
}

// Close releases the scratch space of an array in Fortran order.
func (d *Data) Close() error { return d.scratch.Close() }

// swap copies src to dst, reversing the bytes of each word.
func swap(dst, src []byte, word int) {
	le := binary.LittleEndian
	switch word {
	case 2:
		for i := 0; i < len(src); i += 2 {
			le.PutUint16(dst[i:], bits.ReverseBytes16(le.Uint16(src[i:])))
		}
	case 4:
		for i := 0; i < len(src); i += 4 {
			le.PutUint32(dst[i:], bits.ReverseBytes32(le.Uint32(src[i:])))
		}
	case 8:
		for i := 0; i < len(src); i += 8 {
			le.PutUint64(dst[i:], bits.ReverseBytes64(le.Uint64(src[i:])))
		}
	}
}

const scratchSize = 256 << 10

var scratchPool = sync.Pool{New: func() any { return new([scratchSize]byte) }}

// A groupReader serves src with each srcGroup bytes turned into group bytes,
// which are no more. The last group may be short.
type groupReader struct {
	src             io.ReaderAt
	srcSize, size   int64
	srcGroup, group int
	convert         func(dst, src []byte, srcOffset int64) error // dst may start where src does
}

func (r *groupReader) ReadAt(p []byte, off int64) (n int, err error) {
	scratch := scratchPool.Get().(*[scratchSize]byte)
	defer scratchPool.Put(scratch)
	for n < len(p) {
		if off >= r.size {
			return n, io.EOF
		}
		first, skip := off/int64(r.group), int(off%int64(r.group))
		groups := min((skip+len(p)-n-1)/r.group+1, scratchSize/r.srcGroup)
		srcOffset := first * int64(r.srcGroup)
		src := scratch[:min(int64(groups*r.srcGroup), r.srcSize-srcOffset)]
		dst := scratch[:min(int64(groups*r.group), r.size-first*int64(r.group))]
		if err := readFull(r.src, src, srcOffset); err != nil {
			return n, err
		}
		if err := r.convert(dst, src, srcOffset); err != nil {
			return n, err
		}
		copied := copy(p[n:], dst[skip:])
		n, off = n+copied, off+int64(copied)
	}
	return n, nil
}

func readFull(r io.ReaderAt, p []byte, off int64) error {
	n, err := r.ReadAt(p, off)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}
