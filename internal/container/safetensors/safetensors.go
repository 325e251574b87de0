// Package safetensors reads and writes the header of a safetensors file.
//
// A file is the header's length as a little-endian uint64, the header in JSON,
// and the tensors' bytes end to end.
package safetensors

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

const (
	lengthSize  = 8
	metadataKey = "__metadata__"
)

// A Header describes a whole file.
type Header struct {
	Tensors  []Tensor
	Metadata map[string]string
	Start    int64 // where the data begins in the file
}

// A Tensor is one entry of a header.
type Tensor struct {
	Name       string
	DType      string // as the file spells it, such as "BF16"
	Shape      []int64
	Begin, End int64 // its bytes, counted from Header.Start
}

type dtype struct {
	name string
	bits int64
}

// dtypes is in the order in which the reference library writes tensors.
// Wide elements come first, which leaves every tensor aligned without padding.
var dtypes = []dtype{
	{"U64", 64}, {"I64", 64}, {"F64", 64}, {"C64", 64},
	{"F32", 32}, {"U32", 32}, {"I32", 32},
	{"BF16", 16}, {"F16", 16}, {"U16", 16}, {"I16", 16},
	{"F8_E5M2FNUZ", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E8M0", 8}, {"F8_E4M3", 8}, {"F8_E5M2", 8}, {"I8", 8}, {"U8", 8},
	{"F6_E3M2", 6}, {"F6_E2M3", 6}, {"F4", 4},
	{"BOOL", 8},
}

func dtypeIndex(name string) int {
	return slices.IndexFunc(dtypes, func(d dtype) bool { return d.name == name })
}

// size returns the bytes that t's dtype and shape call for.
func (t Tensor) size() (int64, error) {
	i := dtypeIndex(t.DType)
	if i < 0 {
		return 0, fmt.Errorf("unknown dtype %s", container.Quote(t.DType))
	}
	n, err := container.Elements(t.Shape)
	if err != nil {
		return 0, err
	}
	bits := n * dtypes[i].bits
	if bits%8 != 0 {
		return 0, fmt.Errorf("%d elements of %s do not fill a whole number of bytes, as safetensors requires", n, t.DType)
	}
	return bits / 8, nil
}

func tensorError(name string, err error) error {
	return fmt.Errorf("tensor %s: %w", container.Quote(name), err)
}
