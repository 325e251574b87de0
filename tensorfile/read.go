package tensorfile

import (
	"io"
	"math"

	"github.com/narrowfloat/narrow"
)

// Read returns the values of a floating-point tensor in C order. Values that T
// cannot hold are converted as by [narrow.Unpack] with the zero Mode.
//
// The result must fit in memory. Use [File.Data] to stream a larger tensor.
func Read[T narrow.Float](f *File, name string) ([]T, error) {
	data, err := f.Data(name)
	if err != nil {
		return nil, err
	}
	t := f.contents.tensors[f.index[name]]
	if !t.isFloat() {
		return nil, inFile(f.path, t.errorf("%s is not a floating-point format", t.DType))
	}
	if t.Len() > math.MaxInt/narrow.FormatOf[T]().Size(1) {
		return nil, inFile(f.path, t.errorf("%d elements are too many for a slice", t.Len()))
	}

	const chunk = 64 << 10 // elements; they fill whole bytes in every format
	values := make([]T, t.Len())
	buf := make([]byte, t.Format.Size(min(chunk, t.Len())))
	for rest := values; len(rest) > 0; {
		n := min(chunk, len(rest))
		packed := buf[:t.Format.Size(int64(n))]
		if _, err := io.ReadFull(data, packed); err != nil {
			return nil, err
		}
		narrow.Unpack(rest[:n], narrow.ArrayOf(t.Format, packed, n), narrow.Mode{})
		rest = rest[n:]
	}
	return values, nil
}
