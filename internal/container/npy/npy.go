// Package npy reads and writes NumPy's .npy files.
//
// A file is a signature, a version, the header's length, the header as a
// Python dict, and the bytes of one array.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
)

const magic = "\x93NUMPY"

// A TypeError is the refusal of a sound array of objects, records, strings or times.
type TypeError struct {
	message string
	// MayHoldNumbers is set for objects and records.
	MayHoldNumbers bool
}

func (e TypeError) Error() string { return e.message }

// A Type is the type of an element, apart from its byte order.
type Type struct {
	Kind byte // 'b' bool, 'i' signed, 'u' unsigned, 'f' float, 'c' complex, 'V' untyped
	Size int  // in bytes
}

// String returns the type as NumPy spells it, such as "f4".
func (t Type) String() string { return string(t.Kind) + strconv.Itoa(t.Size) }

// sizes lists the sizes that each kind may have.
var sizes = map[byte][]int{
	'b': {1}, 'i': {1, 2, 4, 8}, 'u': {1, 2, 4, 8}, 'f': {1, 2, 4, 8}, 'c': {8, 16}, 'V': {1, 2, 4, 8},
}

// A Header describes the array in a file.
type Header struct {
	Type        Type
	Shape       []int64
	BigEndian   bool
	Fortran     bool  // the first index varies fastest
	Start, Size int64 // the place of the data in the file
}

// ReadHeader reads the header of a file of the given size, and checks that the
// array fills the rest of the file exactly.
func ReadHeader(r io.ReaderAt, size int64) (*Header, error) {
	text, start, err := readText(io.NewSectionReader(r, 0, size))
	if err != nil {
		return nil, err
	}
	h, err := parse(text)
	if err != nil {
		return nil, err
	}
	n, err := container.Elements(h.Shape)
	if err != nil {
		return nil, err
	}
	h.Start, h.Size = start, n*int64(h.Type.Size)
	if err := container.CheckDataSize(h.Size, size-start); err != nil {
		if container.Identify(io.NewSectionReader(r, start+h.Size, size), size) == container.NPY {
			return nil, errors.New("trailing bytes: a second array follows the first; save each to a file of its own")
		}
		return nil, fmt.Errorf("%w (shape %v of %v)", err, h.Shape, h.Type)
	}
	return h, nil
}

// readText returns the header's text and the offset of its end.
func readText(file *io.SectionReader) (text string, end int64, err error) {
	var lead [len(magic) + 2 + 4]byte // signature, version, length
	n, err := file.ReadAt(lead[:], 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", 0, err
	case !strings.HasPrefix(magic, string(lead[:min(n, len(magic))])):
		return "", 0, fmt.Errorf("not an npy file: it begins with %q", lead[:n])
	case n < len(lead):
		return "", 0, fmt.Errorf("truncated: %d bytes are too few for an npy file", n)
	}
	major, minor, field := lead[len(magic)], lead[len(magic)+1], lead[len(magic)+2:]
	if major < 1 || major > 3 || minor != 0 {
		return "", 0, fmt.Errorf("npy version %d.%d is not supported; 1.0, 2.0 and 3.0 are", major, minor)
	}
	start, length := int64(len(lead)), uint64(binary.LittleEndian.Uint32(field))
	if major == 1 {
		start, length = start-2, uint64(binary.LittleEndian.Uint16(field))
	}
	if err := container.CheckHeaderSize(length, file.Size()-start); err != nil {
		return "", 0, err
	}
	buf := make([]byte, length)
	_, err = io.ReadFull(io.NewSectionReader(file, start, int64(length)), buf)
	return string(buf), start + int64(length), err
}

// setType sets the type and byte order from a descr such as "<f4".
func (h *Header) setType(descr string) error {
	name := descr
	if name != "" && strings.IndexByte("<>|=", name[0]) >= 0 {
		h.BigEndian, name = name[0] == '>', name[1:]
	}
	if strings.HasPrefix(name, "O") {
		return TypeError{"the array holds pickled Python objects, not numbers", true}
	}
	if name != "" {
		size, err := strconv.Atoi(name[1:])
		if err == nil && slices.Contains(sizes[name[0]], size) {
			h.Type = Type{name[0], size}
			return nil
		}
	}
	refusal := fmt.Sprintf("dtype %s is not supported; bool, integers, and floats or complex numbers of up to 64 bits a part are",
		container.Quote(descr))
	if name != "" && strings.IndexByte("USMm", name[0]) >= 0 { // strings and times
		return TypeError{message: refusal}
	}
	return errors.New(refusal)
}

// EncodeHeader returns the bytes that precede a little-endian array in C order.
// A shape within the limits always fits version 1.0.
func EncodeHeader(t Type, shape []int64) []byte {
	order := '<'
	if t.Size == 1 && t.Kind != 'V' {
		order = '|'
	}
	dims := make([]string, len(shape))
	for i, dim := range shape {
		dims[i] = strconv.FormatInt(dim, 10)
	}
	tuple := strings.Join(dims, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	const lead, alignment = magic + "\x01\x00", 64
	text := fmt.Sprintf("{'descr': '%c%v', 'fortran_order': False, 'shape': (%s), }", order, t, tuple)
	text += strings.Repeat(" ", -(len(lead)+2+len(text)+1)&(alignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(lead), uint16(len(text))), text...)
}
