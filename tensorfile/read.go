package tensorfile

import (
	"cmp"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

// Read returns the values of a floating-point tensor in C order. Values that T
// cannot hold are converted as by [narrow.Unpack] with the zero Mode. Those of a
// scaled tensor are computed in float32, and then converted.
//
// The result must fit in memory. Use [File.Data] to stream a larger tensor.
func Read[T narrow.Float](f *File, name string) ([]T, error) {
	t, err := f.tensor(name)
	if err != nil {
		return nil, err
	}
	// Reading nothing finds a refusal before the memory is taken.
	if err := model.Read[T](nil, t, 0); err != nil {
		return nil, err
	}
	if t.Len() > math.MaxInt/narrow.FormatOf[T]().Size(1) {
		return nil, t.Errorf("%d elements are too many for a slice", t.Len())
	}
	values := make([]T, t.Len())
	if err := model.Read(values, t, 0); err != nil {
		return nil, err
	}
	if err := f.model.Unchanged(); err != nil {
		return nil, err
	}
	return values, nil
}

// ReadMatrix returns a scaled tensor without decoding it, whatever its model. A scale
// that is NaN or Inf is an error.
//
// The matrices of a stack, such as the experts of a layer, follow one another down the
// rows, and [block.Matrix.Band] gives one of them. Rows are always those of the file,
// even for the experts of gpt-oss, which [Read] transposes as transformers does.
func ReadMatrix(f *File, name string) (*block.Matrix, error) {
	t, err := f.tensor(name)
	if err != nil {
		return nil, err
	}
	m, err := t.Untransposed().Matrix()
	if err = cmp.Or(f.model.Unchanged(), err); err != nil {
		return nil, err
	}
	return m, nil
}
