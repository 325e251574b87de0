package pytorch

import (
	"errors"
	"fmt"
	"io"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pickle"
)

// storageTypes gives the dtype of each class of storage. Newer dtypes have no class, and are named by their tensors.
var storageTypes = map[string]string{
	"DoubleStorage": "float64", "FloatStorage": "float32", "HalfStorage": "float16", "BFloat16Storage": "bfloat16",
	"LongStorage": "int64", "IntStorage": "int32", "ShortStorage": "int16", "CharStorage": "int8",
	"ByteStorage": "uint8", "UntypedStorage": "uint8", "BoolStorage": "bool",
	"ComplexDoubleStorage": "complex128", "ComplexFloatStorage": "complex64",
	"QInt32Storage": "qint32", "QInt8Storage": "qint8", "QUInt8Storage": "quint8",
	"QUInt4x2Storage": "quint4x2", "QUInt2x4Storage": "quint2x4",
}

var itemSizes = map[string]int64{
	"complex128": 16,
	"complex64":  8, "float64": 8, "int64": 8, "uint64": 8,
	"complex32": 4, "float32": 4, "int32": 4, "uint32": 4, "qint32": 4,
	"float16": 2, "bfloat16": 2, "int16": 2, "uint16": 2, "bits16": 2,
	"float8_e4m3fn": 1, "float8_e4m3fnuz": 1, "float8_e5m2": 1, "float8_e5m2fnuz": 1, "float8_e8m0fnu": 1, "float4_e2m1fn_x2": 1,
	"int8": 1, "uint8": 1, "bool": 1, "qint8": 1, "quint8": 1, "quint4x2": 1, "quint2x4": 1,
	"bits8": 1, "bits4x2": 1, "bits2x4": 1, "bits1x8": 1,
}

// A storage is a run of elements that tensors are views of.
type storage struct {
	key   string
	dtype string
	size  int64 // in bytes
	data  io.ReaderAt
}

const maxKey = 255 // bytes; torch writes a number

var errReference = errors.New("a reference to a storage is malformed")

// parseStorage reads ("storage", class, key, device, elements), and returns any fields after those.
func parseStorage(id any) (s *storage, rest []any, err error) {
	fields := itemsOf(id)
	if len(fields) < 5 || fields[0] != "storage" {
		return nil, nil, errReference
	}
	class, _ := fields[1].(pickle.Global)
	key, isKey := fields[2].(string)
	elements, isCount := fields[4].(int64)
	if _, err := container.Elements([]int64{elements}); err != nil || !isKey || len(key) > maxKey || !isCount {
		return nil, nil, errReference
	}
	dtype, ok := storageTypes[class.Name]
	if !ok {
		return nil, nil, fmt.Errorf("storages of class %s are not supported", container.Quote(class.Name))
	}
	return &storage{key: key, dtype: dtype, size: elements * itemSizes[dtype]}, fields[5:], nil
}

func (s *storage) errorf(format string, args ...any) error {
	return fmt.Errorf("storage %s: %w", container.Quote(s.key), fmt.Errorf(format, args...))
}

// itemsOf returns the items of a list or a tuple, or nil.
func itemsOf(value any) []any {
	if list, ok := value.(*pickle.List); ok {
		return list.Items
	}
	return nil
}
