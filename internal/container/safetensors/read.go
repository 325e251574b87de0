package safetensors

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
)

// ReadHeader reads the header of a file of the given size, and checks that its
// tensors cover the rest of the file exactly. They are returned in file order.
func ReadHeader(r io.ReaderAt, size int64) (*Header, error) {
	if size < lengthSize {
		return nil, fmt.Errorf("truncated: %d bytes are too few for a safetensors file", size)
	}
	file := io.NewSectionReader(r, 0, size)
	var length uint64
	if err := binary.Read(file, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if err := container.CheckHeaderSize(length, size-lengthSize); err != nil {
		return nil, err
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, err
	}
	h, err := parse(text)
	if err != nil {
		return nil, err
	}
	h.Start = lengthSize + int64(length)
	slices.SortStableFunc(h.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Begin, b.Begin), cmp.Compare(a.End, b.End))
	})
	if err := checkCoverage(h.Tensors, size-h.Start); err != nil {
		return nil, err
	}
	return h, nil
}

func checkCoverage(sorted []Tensor, dataSize int64) error {
	var previous Tensor
	for _, t := range sorted {
		size, err := t.size()
		switch {
		case err != nil:
		case t.End-t.Begin != size:
			err = fmt.Errorf("shape %v of %s needs %d bytes, but data_offsets [%d, %d] give %d",
				t.Shape, t.DType, size, t.Begin, t.End, t.End-t.Begin)
		case t.Begin < previous.End:
			err = fmt.Errorf("its data overlaps that of %s", container.Quote(previous.Name))
		case t.Begin > previous.End:
			err = fmt.Errorf("a gap of %d bytes lies before its data", t.Begin-previous.End)
		}
		if err != nil {
			return tensorError(t.Name, err)
		}
		previous = t
	}
	return container.CheckDataSize(previous.End, dataSize)
}
