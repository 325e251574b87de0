package model

import (
	"io"
	"slices"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow"
)

const (
	// step is the most elements that are read at once. Their bytes stay in the cache until they are decoded.
	step = 128 << 10
	// unit is a number of elements that fills whole bytes in every format, and divides every packed block.
	unit = 4
)

// scratch holds stored bytes on their way to being decoded.
type scratch struct {
	elements, scales, wide []byte
	floats                 []float32
	band                   Band
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Read sets dst to the values of t from the given element on, in C order. Those of a quantized tensor are rounded
// once from float32. It takes any range within t, in fixed memory, and is safe for concurrent use.
//
// The error is a *Fault if t has a Refusal, or if a scale that the range needs is NaN or Inf.
func Read[T narrow.Float](dst []T, t *Tensor, start int64) error {
	switch f := narrow.FormatOf[T](); {
	case t.Refusal != nil:
		return t.Refusal
	case !t.IsFloat():
		return t.Errorf("%s is not a floating-point format", t.DType())
	case start < 0 || int64(len(dst)) > t.Len()-start:
		return t.Errorf("has no %d elements from index %d", len(dst), start)
	case len(dst) == 0:
		return nil
	case f == f16 || f == bf16 || f == f32 || f == f64:
		return t.Decode(ArrayOf(dst), start)
	case t.Format() == f64:
		return readThrough[float64](dst, t, start)
	}
	return readThrough[float32](dst, t, start)
}

// readThrough decodes to a type that holds the values exactly, so that they are rounded only once.
func readThrough[Wide float32 | float64, T narrow.Float](dst []T, t *Tensor, start int64) error {
	exact := make([]Wide, min(len(dst), step))
	for part := range slices.Chunk(dst, step) {
		if err := t.Decode(ArrayOf(exact[:len(part)]), start); err != nil {
			return err
		}
		narrow.Convert(part, exact[:len(part)], narrow.Mode{})
		start += int64(len(part))
	}
	return nil
}

// ArrayOf returns an array over the memory of values, whose format must fill whole bytes.
func ArrayOf[T narrow.Float](values []T) narrow.Array {
	return narrow.ArrayOf(narrow.FormatOf[T](), narrow.Cast[byte](values), len(values))
}

// inSteps has decode fill dst a piece at a time. Each piece starts and ends on a byte of the stored elements,
// which are of the given number and format.
func inSteps(dst narrow.Array, start, length int64, elements narrow.Format, decode func(narrow.Array, int64, *scratch) error) error {
	buffers := scratches.Get().(*scratch)
	defer scratches.Put(buffers)
	isPacked := elements.StorageWidth() < 8
	for dst.Len() > 0 {
		n, skip := min(dst.Len(), step), int(start%unit)
		var err error
		if isPacked && (skip != 0 || n < unit) {
			edge := narrow.NewArray(dst.Format(), int(min(unit, length-start+int64(skip))))
			err = decode(edge, start-int64(skip), buffers)
			n = min(n, edge.Len()-skip)
			copy(dst.Bytes(), edge.Slice(skip, skip+n).Bytes())
		} else {
			if isPacked {
				n -= n % unit
			}
			err = decode(dst.Slice(0, n), start, buffers)
		}
		if err != nil {
			return err
		}
		dst, start = dst.Slice(n, dst.Len()), start+int64(n)
	}
	return nil
}

// Values returns the canonical bytes of t, in its Format. The errors of a quantized tensor are those of [Read].
func (t *Tensor) Values() (*io.SectionReader, error) {
	switch {
	case t.Refusal != nil:
		return nil, t.Refusal
	case !t.IsQuantized():
		return io.NewSectionReader(t.Stored.Data, 0, t.Stored.Bytes), nil
	}
	return io.NewSectionReader(floatBytes{t}, 0, f32.Size(t.Len())), nil
}

// floatBytes gives a quantized tensor as the bytes of float32s. It is asked only for bytes that there are.
type floatBytes struct{ t *Tensor }

func (d floatBytes) ReadAt(p []byte, offset int64) (done int, err error) {
	const size = 4
	if offset%size == 0 && uintptr(unsafe.Pointer(unsafe.SliceData(p)))%size == 0 {
		done = len(p) - len(p)%size
		if err := Read(narrow.Cast[float32](p[:done]), d.t, offset/size); err != nil {
			return 0, err
		}
	}
	var values []float32
	for done < len(p) {
		at := offset + int64(done)
		skip := int(at % size)
		n := min(step, (skip+len(p)-done+size-1)/size)
		values = slices.Grow(values[:0], n)[:n]
		if err := Read(values, d.t, at/size); err != nil {
			return done, err
		}
		done += copy(p[done:], narrow.Cast[byte](values)[skip:])
	}
	return done, nil
}
