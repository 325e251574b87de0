// Package gguf reads and writes the headers of llama.cpp's model files, and
// moves the elements and scales of their blocks to and from separate arrays.
package gguf

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
)

const (
	magic   = "GGUF"
	version = 3

	defaultAlignment = 32
	maxAlignment     = 1 << 20 // or the padding of small tensors could fill a disk
	maxNesting       = 16      // of arrays
)

// The keys that describe the file rather than the model.
const (
	alignmentKey           = "general.alignment"
	FileTypeKey            = "general.file_type"
	QuantizationVersionKey = "general.quantization_version"
)

// A Header is all that comes before the data of a file.
type Header struct {
	Keys    []Key
	Tensors []Tensor
}

// A Tensor is one record of a header.
type Tensor struct {
	Name   string
	Type   Type
	Shape  []int64 // outermost first, which is the reverse of the file's order
	Offset int64   // from the start of the file
	Size   int64   // in bytes; for a Type that is not known, all up to the next tensor
}

// A Key is a named value, kept as the file has it.
type Key struct {
	Name  string
	kind  kind
	value []byte
}

// A kind is the type of a value.
type kind uint32

const (
	kindUint8 kind = iota
	kindInt8
	kindUint16
	kindInt16
	kindUint32
	kindInt32
	kindFloat32
	kindBool
	kindString
	kindArray
	kindUint64
	kindInt64
	kindFloat64
)

// leastSizes has the size of each kind, or for a string or an array that of an empty one.
var leastSizes = [...]int64{1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8}

var le = binary.LittleEndian

func (k Key) bits() uint64 {
	var padded [8]byte
	copy(padded[:], k.value)
	return le.Uint64(padded[:])
}

// Int returns the value, if it is an integer that an int64 can hold.
func (k Key) Int() (int64, bool) {
	switch k.kind {
	case kindInt8, kindInt16, kindInt32, kindInt64:
		unused := 64 - 8*len(k.value)
		return int64(k.bits()) << unused >> unused, true
	case kindUint8, kindUint16, kindUint32, kindUint64:
		return int64(k.bits()), k.bits() <= math.MaxInt64
	default:
		return 0, false
	}
}

// Ints returns the value, if it is an array of no more than so many integers.
func (k Key) Ints(most int) (values []int64, ok bool) {
	if k.kind != kindArray {
		return nil, false
	}
	of, count, data := kind(le.Uint32(k.value)), le.Uint64(k.value[4:]), k.value[leastSizes[kindArray]:]
	if count > uint64(most) {
		return nil, false
	}
	for i := range int64(count) {
		n, isInteger := Key{kind: of, value: data[i*leastSizes[of]:][:leastSizes[of]]}.Int()
		if !isInteger {
			return nil, false
		}
		values = append(values, n)
	}
	return values, true
}

// Text spells the value, unless it is an array.
func (k Key) Text() (string, bool) {
	switch k.kind {
	case kindArray:
		return "", false
	case kindString:
		return string(k.value[leastSizes[kindString]:]), true
	case kindBool:
		return strconv.FormatBool(k.bits() != 0), true
	case kindFloat32:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(k.bits()))), 'g', -1, 32), true
	case kindFloat64:
		return strconv.FormatFloat(math.Float64frombits(k.bits()), 'g', -1, 64), true
	case kindUint64:
		return strconv.FormatUint(k.bits(), 10), true
	default:
		n, _ := k.Int()
		return strconv.FormatInt(n, 10), true
	}
}

func (h *Header) indexOf(name string) int {
	return slices.IndexFunc(h.Keys, func(k Key) bool { return k.Name == name })
}

// Key returns the key of the given name, if there is one.
func (h *Header) Key(name string) (Key, bool) {
	if i := h.indexOf(name); i >= 0 {
		return h.Keys[i], true
	}
	return Key{}, false
}

// SetUint32 replaces a key where it stands, or adds it at the end.
func (h *Header) SetUint32(name string, value uint32) {
	k := Key{name, kindUint32, le.AppendUint32(nil, value)}
	if i := h.indexOf(name); i >= 0 {
		h.Keys[i] = k
	} else {
		h.Keys = append(h.Keys, k)
	}
}

func (h *Header) alignment() (int64, error) {
	k, found := h.Key(alignmentKey)
	if !found {
		return defaultAlignment, nil
	}
	n, ok := k.Int()
	if !ok {
		return 0, fmt.Errorf("%s is not an integer", alignmentKey)
	}
	if n <= 0 || n&(n-1) != 0 || n > maxAlignment {
		return 0, fmt.Errorf("%s is %d; want a power of two, up to %d", alignmentKey, n, maxAlignment)
	}
	return n, nil
}

func roundUp(n, alignment int64) int64 { return (n + alignment - 1) &^ (alignment - 1) }

// Encode lays the tensors out one after another, as llama.cpp demands, and sets their offsets.
// It returns the bytes of the header and the size of the file. All padding is to be zeros.
func (h *Header) Encode() (header []byte, size int64, err error) {
	alignment, err := h.alignment()
	if err != nil {
		return nil, 0, err
	}
	b := le.AppendUint32([]byte(magic), version)
	b = le.AppendUint64(le.AppendUint64(b, uint64(len(h.Tensors))), uint64(len(h.Keys)))
	for _, k := range h.Keys {
		b = append(le.AppendUint32(appendString(b, k.Name), uint32(k.kind)), k.value...)
	}
	for i, t := range h.Tensors {
		b = le.AppendUint32(appendString(b, t.Name), uint32(len(t.Shape)))
		for _, dim := range slices.Backward(t.Shape) {
			b = le.AppendUint64(b, uint64(dim))
		}
		b = le.AppendUint64(le.AppendUint32(b, uint32(t.Type)), uint64(size))
		h.Tensors[i].Offset = size
		size += roundUp(t.Size, alignment)
	}
	start := roundUp(int64(len(b)), alignment)
	for i := range h.Tensors {
		h.Tensors[i].Offset += start
	}
	return b, start + size, nil
}

func appendString(b []byte, s string) []byte { return append(le.AppendUint64(b, uint64(len(s))), s...) }
