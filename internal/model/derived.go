package model

import (
	"io"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// A Filler sets dst to some values from the given element on, as a [Decoder]'s Decode does.
type Filler func(dst narrow.Array, start int64) error

// Derive returns a stored tensor that nothing holds: its bytes are made when they are read. It must be f16, bf16 or f32.
func Derive(h Header, fill Filler) *Stored {
	return &Stored{Header: h, Bytes: h.Size(), Data: derivedBytes{h.Format, h.Len(), fill}}
}

type derivedBytes struct {
	format narrow.Format
	length int64
	fill   Filler
}

func (d derivedBytes) ReadAt(p []byte, offset int64) (int, error) {
	size := d.format.Size(1)
	if offset < 0 || int64(len(p)) > d.length*size-offset {
		return 0, io.ErrUnexpectedEOF
	}
	whole, skip := p, offset%size
	isRagged := skip != 0 || int64(len(p))%size != 0 || uintptr(unsafe.Pointer(unsafe.SliceData(p)))%uintptr(size) != 0
	if isRagged {
		whole = narrow.Cast[byte](make([]uint32, len(p)/4+3))[:container.CeilDiv(skip+int64(len(p)), size)*size]
	}
	if err := d.fill(narrow.ArrayOf(d.format, whole, len(whole)/int(size)), offset/size); err != nil {
		return 0, err
	}
	if isRagged {
		copy(p, whole[skip:])
	}
	return len(p), nil
}

// From returns the values from the given element on.
func (f Filler) From(first int64) Filler {
	return func(dst narrow.Array, start int64) error { return f(dst, first+start) }
}

// Concatenate returns the first so many values of each part in turn.
func Concatenate(each int64, parts []Filler) Filler {
	return func(dst narrow.Array, start int64) error {
		for dst.Len() > 0 {
			n := int(min(int64(dst.Len()), each-start%each))
			if err := parts[start/each](dst.Slice(0, n), start%each); err != nil {
				return err
			}
			dst, start = dst.Slice(n, dst.Len()), start+int64(n)
		}
		return nil
	}
}

// Riffled returns a matrix in which the two halves of each group of rows take turns: 0 1 2 3 4 5 becomes 0 3 1 4 2 5.
func (f Filler) Riffled(groupRows, cols int64) Filler {
	group := groupRows * cols
	// before counts the elements that one half gives to a group, up to a place in that.
	before := func(half, place int64) int64 {
		return place/(2*cols)*cols + min(max(place%(2*cols)-half*cols, 0), cols)
	}
	return func(dst narrow.Array, start int64) error {
		buffers := scratches.Get().(*scratch)
		defer scratches.Put(buffers)
		size := dst.Format().Size(1)
		for dst.Len() > 0 {
			from := start % group
			to := min(from+int64(dst.Len()), from+2*step, group)
			// What a half gives is one run of its elements, so two reads do for any number of rows.
			for half := range int64(2) {
				at, end := before(half, from), before(half, to)
				if at == end {
					continue
				}
				run := resized(&buffers.wide, (end-at)*size)
				if err := f(narrow.ArrayOf(dst.Format(), run, int(end-at)), start-from+half*group/2+at); err != nil {
					return err
				}
				for at < end {
					n := min(cols-at%cols, end-at)
					copy(dst.Bytes()[((at/cols*2+half)*cols+at%cols-from)*size:], run[:n*size])
					run, at = run[n*size:], at+n
				}
			}
			dst, start = dst.Slice(int(to-from), dst.Len()), start+to-from
		}
		return nil
	}
}

// Changed returns the values after a change to each of the first so many. It gives only f32.
func (f Filler) Changed(count int64, change func(float32) float32) Filler {
	return func(dst narrow.Array, start int64) error {
		err := f(dst, start)
		values := narrow.Cast[float32](dst.Bytes())
		for i := range min(int64(len(values)), count-start) {
			values[i] = change(values[i])
		}
		return err
	}
}
