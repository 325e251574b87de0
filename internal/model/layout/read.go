package layout

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
)

const (
	// step is the most elements that are read at once. Their bytes stay in the cache until they are decoded.
	step = 128 << 10
	// unit is a number of elements that fills whole bytes in every format, and divides every packed block.
	unit = 4
)

// scratch holds stored bytes on their way to being decoded.
type scratch struct {
	elements, scales []byte
	floats           []float32
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Read sets dst to the values of t from the given element on, in C order. Those of a scaled tensor are rounded
// once from float32. It takes any range within t, in fixed memory, and is safe for concurrent use.
//
// The error is a *Fault if t has a Refusal, or if a scale that the range needs is NaN or Inf.
func Read[T narrow.Float](dst []T, t *Tensor, start int64) error {
	switch {
	case t.Refusal != nil:
		return t.Refusal
	case t.Scaled == nil && !t.Stored.IsFloat():
		return t.errorf("%s is not a floating-point format", t.DType())
	case start < 0 || int64(len(dst)) > t.Len()-start:
		return t.errorf("has no %d elements from index %d", len(dst), start)
	case len(dst) == 0:
		return nil
	case t.Scaled != nil && t.Scaled.Transposed:
		return readTransposed(dst, t, start)
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	packed := t.elementFormat().StorageWidth() < 8
	for len(dst) > 0 {
		n := min(len(dst), step)
		var err error
		if skip := int(start % unit); packed && (skip != 0 || n < unit) {
			edge := make([]T, min(unit, t.Len()-start+int64(skip)))
			err = readAligned(edge, t, start-int64(skip), s)
			n = copy(dst, edge[skip:])
		} else {
			if packed {
				n -= n % unit
			}
			err = readAligned(dst[:n], t, start, s)
		}
		if err != nil {
			return err
		}
		dst, start = dst[n:], start+int64(n)
	}
	return nil
}

func (t *Tensor) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: tensor %s: %s", t.model.Path, quote(t.Name), fmt.Sprintf(format, args...))
}

func (t *Tensor) elementFormat() narrow.Format {
	if t.Scaled != nil {
		return t.Scaled.ElementFormat
	}
	return t.Stored.Format
}

// readAligned reads a range that starts and ends on a byte.
func readAligned[T narrow.Float](dst []T, t *Tensor, start int64, s *scratch) error {
	elements, err := t.Stored.array(&s.elements, t.elementFormat(), start, len(dst))
	if err != nil {
		return err
	}
	if t.Scaled == nil {
		narrow.Unpack(dst, elements, narrow.Mode{})
		return nil
	}
	var m block.Matrix
	for done := 0; done < len(dst); done += m.Elements.Len() {
		p := t.Scaled.Grid.piece(start+int64(done), int64(len(dst)-done))
		if done == 0 || t.Scaled.Global != nil && t.Scaled.Global.Len() > 1 {
			if m.Global, err = t.Scaled.globalScaleOf(p.matrix); err != nil {
				return err
			}
		}
		m.Rows, m.Cols, m.Block, m.Elements = p.rows, p.cols, p.block, elements.Slice(done, done+p.rows*p.cols)
		if err := t.readScales(&m, &s.scales, p.firstScale, int(p.scales)); err != nil {
			return err
		}
		if t.Scaled.ByColumn {
			dequantizeColumns(dst[done:], &m, s)
		} else {
			block.Dequantize(dst[done:], &m)
		}
	}
	return nil
}

// dequantizeColumns is [block.Dequantize] where each column has a scale, and its kernels would take one element a call.
func dequantizeColumns[T narrow.Float](dst []T, m *block.Matrix, s *scratch) {
	n := m.Elements.Len()
	s.floats = slices.Grow(s.floats[:0], n+m.Cols)[:n+m.Cols]
	values, scales := s.floats[:n], s.floats[n:]
	narrow.Unpack(values, m.Elements, narrow.Mode{})
	narrow.Unpack(scales, m.Scales, narrow.Mode{})
	for row := range slices.Chunk(values, m.Cols) {
		for i := range row {
			row[i] *= scales[i]
		}
	}
	narrow.Convert(dst, values, narrow.Mode{})
}

// readScales completes m with n scales from the given index on, and checks them.
func (t *Tensor) readScales(m *block.Matrix, buffer *[]byte, first int64, n int) (err error) {
	if m.Scales, err = t.Scaled.Scales.array(buffer, t.Scaled.ScaleFormat, first, n); err != nil {
		return err
	}
	if m.Scales.Format().Width() > 32 {
		wide := m.Scales
		m.Scales = narrow.NewArray(f32, n)
		narrow.Transcode(m.Scales, wide, narrow.Mode{})
	}
	if err := m.CheckScales(); err != nil {
		if bad, ok := errors.AsType[*block.ScaleError](err); ok {
			return t.badScale(bad, first)
		}
		return t.errorf("%v", err)
	}
	return nil
}

// badScale describes an error in a run of scales that starts at the given index.
func (t *Tensor) badScale(bad *block.ScaleError, first int64) *Fault {
	if bad.Index < 0 {
		return t.model.fault(BadScale, t.Name, "its global scale %s is %g", quote(t.Scaled.Global.Name), bad.Value)
	}
	scales := t.Scaled.Scales
	return t.model.fault(BadScale, t.Name, "its scale %s is %g at index %s",
		quote(scales.Name), bad.Value, spell.Position(scales.Shape, first+int64(bad.Index)))
}

func (s *Scaled) globalScaleOf(matrix int64) (block.Global, error) {
	if s.Global == nil {
		return block.Global{}, nil
	}
	value, err := s.Global.array(new([]byte), s.Global.Format, min(matrix, s.Global.Len()-1), 1)
	if err != nil {
		return block.Global{}, err
	}
	if s.Divides {
		return block.Global{Op: block.GlobalDivide, Scale: float32(value.At(0))}, nil
	}
	return block.Global{Op: block.GlobalMultiply, Scale: float32(value.At(0))}, nil
}

// array reads n elements of the given format into a buffer, which it grows if need be.
func (s *Stored) array(buffer *[]byte, f narrow.Format, start int64, n int) (narrow.Array, error) {
	data := resize(buffer, int(f.Size(int64(n))))
	if err := s.fill(data, f.Size(start)); err != nil {
		return narrow.Array{}, err
	}
	return narrow.ArrayOf(f, data, n), nil
}

func (s *Stored) fill(data []byte, offset int64) error {
	if n, err := s.Data.ReadAt(data, offset); n < len(data) {
		return fmt.Errorf("%w (reading tensor %s)", err, quote(s.Name))
	}
	return nil
}

func resize(buffer *[]byte, size int) []byte {
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	return *buffer
}

// Values returns the canonical bytes of t, in its Format. The errors of a scaled tensor are those of [Read].
func (t *Tensor) Values() (*io.SectionReader, error) {
	switch {
	case t.Refusal != nil:
		return nil, t.Refusal
	case t.Scaled == nil:
		return io.NewSectionReader(t.Stored.Data, 0, t.Stored.Size), nil
	}
	return io.NewSectionReader(decoder{t}, 0, f32.Size(t.Len())), nil
}

// A decoder gives a scaled tensor as the bytes of float32s. It is asked only for bytes that there are.
type decoder struct{ t *Tensor }

func (d decoder) ReadAt(p []byte, offset int64) (done int, err error) {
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
