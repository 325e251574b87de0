package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/container"
)

// Encode gives each tensor its place, setting Begin, End and h.Start, and
// returns the bytes that precede the data. They do not depend on the order of
// h.Tensors, whose names must be distinct.
func (h *Header) Encode() ([]byte, error) {
	order, err := place(h.Tensors)
	if err != nil {
		return nil, err
	}
	if err := checkMetadata(h.Metadata); err != nil {
		return nil, err
	}

	type entry struct {
		DType   string   `json:"dtype"`
		Shape   []int64  `json:"shape"`
		Offsets [2]int64 `json:"data_offsets"`
	}
	var w objectWriter
	if len(h.Metadata) > 0 {
		w.member(metadataKey, h.Metadata)
	}
	for _, t := range order {
		// A scalar's shape must be [], which a nil slice is not.
		w.member(t.Name, entry{t.DType, append([]int64{}, t.Shape...), [2]int64{t.Begin, t.End}})
	}
	if w.err != nil {
		return nil, w.err
	}
	padding := strings.Repeat(" ", -(w.Len()+len("{}"))&7)
	length := w.Len() + len("{}") + len(padding)
	if length > container.MaxHeader {
		return nil, fmt.Errorf("header of %d bytes would be over the limit of %d", length, container.MaxHeader)
	}
	h.Start = lengthSize + int64(length)
	return fmt.Appendf(binary.LittleEndian.AppendUint64(nil, uint64(length)), "{%s}%s", w.Bytes(), padding), nil
}

// place sets each tensor's byte range, and returns the tensors in file order.
func place(tensors []Tensor) ([]*Tensor, error) {
	order := make([]*Tensor, len(tensors))
	for i := range tensors {
		order[i] = &tensors[i]
	}
	slices.SortFunc(order, func(a, b *Tensor) int {
		if a.DType != b.DType {
			return cmp.Compare(dtypeIndex(a.DType), dtypeIndex(b.DType))
		}
		return strings.Compare(a.Name, b.Name)
	})
	var end int64
	for _, t := range order {
		size, err := t.size()
		switch {
		case err != nil:
		case t.Name == metadataKey:
			err = errors.New("safetensors reserves this name")
		case !utf8.ValidString(t.Name):
			err = errors.New("safetensors needs a name in UTF-8")
		case size > math.MaxInt64-lengthSize-container.MaxHeader-end:
			err = errors.New("the file would be over the limit of 2^63 bytes")
		}
		if err != nil {
			return nil, tensorError(t.Name, err)
		}
		t.Begin, t.End = end, end+size
		end = t.End
	}
	return order, nil
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > container.MaxMetadata {
		return fmt.Errorf("%d metadata keys are over the limit of %d", len(metadata), container.MaxMetadata)
	}
	for key, value := range metadata {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fmt.Errorf("metadata key %s: safetensors needs text in UTF-8", container.Quote(key))
		}
	}
	return nil
}

// An objectWriter collects the members of a JSON object in the order given.
type objectWriter struct {
	bytes.Buffer
	err error
}

func (w *objectWriter) member(key string, value any) {
	if w.Len() > 0 {
		w.WriteByte(',')
	}
	w.value(key)
	w.WriteByte(':')
	w.value(value)
}

func (w *objectWriter) value(v any) {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		w.err = err
		return
	}
	w.Truncate(w.Len() - len("\n"))
}
