package onnx

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
)

// A tag is a field's number, then its wire type in three bits. Package protowire would decode these, but
// it reads from the program's own file as that starts.
type (
	fieldNumber int32
	wireType    uint8
)

const (
	wireVarint  wireType = 0
	wireFixed64 wireType = 1
	wireBytes   wireType = 2
	wireFixed32 wireType = 5

	maxFieldNumber = 1<<29 - 1
)

// A field is one field of a message, or one entry of a repeated field.
type field struct {
	span
	number  fieldNumber
	wire    wireType
	value   uint64 // unless the field has a length
	payload span   // what follows the tag and any length
}

// is reports whether f has the number and the wire type. With another wire type, protobuf takes it for unknown.
func (f field) is(number fieldNumber, wire wireType) bool {
	return f.number == number && f.wire == wire
}

// A scanner decodes the wire format through a window on the file. It gives zeros once it has failed.
type scanner struct {
	file   io.ReaderAt
	size   int64
	window []byte
	start  int64 // of the window
	err    error
}

// windowSize is small because most of a model is data to be stepped over.
const windowSize = 16 << 10

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
}

// peek returns the n bytes at an offset, which must be in the file. They last until the next call.
func (s *scanner) peek(offset, n int64) []byte {
	if s.err == nil && (offset < s.start || offset+n > s.start+int64(len(s.window))) {
		size := int(min(max(n, windowSize), s.size-offset))
		if size > cap(s.window) {
			s.window = make([]byte, size)
		}
		s.start, s.window = offset, s.window[:size]
		if read, err := s.file.ReadAt(s.window, offset); read < size {
			s.fail("%w", err)
		}
	}
	if s.err != nil {
		return nil
	}
	return s.window[offset-s.start:][:n]
}

// scalar takes a number, or the length of a field, from the front of rest.
func (s *scanner) scalar(rest *span, wire wireType) (value uint64) {
	b, n := s.peek(rest.begin, min(rest.size(), binary.MaxVarintLen64)), 0
	switch {
	case wire == wireFixed32 && len(b) >= 4:
		value, n = uint64(binary.LittleEndian.Uint32(b)), 4
	case wire == wireFixed64 && len(b) >= 8:
		value, n = binary.LittleEndian.Uint64(b), 8
	case wire != wireFixed32 && wire != wireFixed64:
		value, n = binary.Uvarint(b)
	}
	switch {
	case n > 0:
		rest.begin += int64(n)
	case len(b) < binary.MaxVarintLen64 && rest.end == s.size:
		s.fail("truncated: the file ends inside a number, at byte %d", s.size)
	default:
		s.fail("malformed: there is no whole number at byte %d", rest.begin)
	}
	return value
}

// next takes a field from the front of rest, and reports whether there was one.
func (s *scanner) next(rest *span) (f field, ok bool) {
	if rest.size() == 0 || s.err != nil {
		return f, false
	}
	f.begin = rest.begin
	tag := s.scalar(rest, wireVarint)
	f.number, f.wire = fieldNumber(tag>>3), wireType(tag&7)
	if tag>>3 == 0 || tag>>3 > maxFieldNumber || f.wire > wireBytes && f.wire != wireFixed32 {
		s.fail("malformed, or not an ONNX model: no field starts at byte %d", f.begin)
	}
	f.payload.begin = rest.begin
	f.value = s.scalar(rest, f.wire)
	if f.wire == wireBytes {
		switch f.payload.begin = rest.begin; {
		case f.value <= uint64(rest.size()):
			rest.begin += int64(f.value)
		case rest.end == s.size:
			s.fail("truncated: the field at byte %d needs %d bytes, but the file has only %d left", f.begin, f.value, rest.size())
		default:
			s.fail("malformed: the field at byte %d needs %d bytes, but its message has only %d left", f.begin, f.value, rest.size())
		}
	}
	f.end, f.payload.end = rest.begin, rest.begin
	return f, s.err == nil
}

// fields yields the fields of a message, until the scanner fails.
func (s *scanner) fields(message span) iter.Seq[field] {
	return func(yield func(field) bool) {
		for {
			if f, ok := s.next(&message); !ok || !yield(f) {
				return
			}
		}
	}
}

// A piece is part of a file in the making: new bytes, a span of the old file, or room for the caller's data.
type piece struct {
	bytes []byte
	old   span
	room  *Room
}

// pieces are encoded fields.
type pieces []piece

func (all pieces) size() (size int64) {
	for _, p := range all {
		size += int64(len(p.bytes)) + p.old.size()
		if p.room != nil {
			size += p.room.Size
		}
	}
	return size
}

// join appends pieces, and merges neighbours that are new bytes. Like append, it uses up its receiver.
func (all pieces) join(more ...piece) pieces {
	for _, p := range more {
		if last := len(all) - 1; last >= 0 && all[last].bytes != nil && p.bytes != nil {
			all[last].bytes = append(all[last].bytes, p.bytes...)
		} else {
			all = append(all, p)
		}
	}
	return all
}

func (all pieces) number(number fieldNumber, value int64) pieces {
	return all.join(piece{bytes: tagged(number, wireVarint, value)})
}

func (all pieces) text(number fieldNumber, text string) pieces {
	return all.message(number, pieces{{bytes: []byte(text)}})
}

func (all pieces) message(number fieldNumber, contents pieces) pieces {
	return all.join(piece{bytes: prefix(number, contents.size())}).join(contents...)
}

// prefix returns the tag and the length of a field.
func prefix(number fieldNumber, size int64) []byte { return tagged(number, wireBytes, size) }

func tagged(number fieldNumber, wire wireType, value int64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, uint64(number)<<3|uint64(wire)), uint64(value))
}
