package onnx

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/narrowfloat/narrow/internal/container"
)

// Data returns the packed little-endian values of t, given the file that holds them: the model's, or else
// the one that t.External names. The reader is safe for concurrent use.
func (m *Model) Data(t *Tensor, file io.ReaderAt) *io.SectionReader {
	switch {
	case t.External != nil:
		return io.NewSectionReader(file, t.External.Offset, t.Size)
	case t.typed:
		return io.NewSectionReader(&typedReader{tensor: t, file: file, fileSize: m.size}, 0, t.Size)
	}
	return io.NewSectionReader(file, t.data.begin, t.Size)
}

// A typedReader decodes the entries of a typed field. They vary in size, so the first read goes through
// them all, to count them and to leave marks to start from. It is asked only for bytes that there should be.
type typedReader struct {
	tensor   *Tensor
	file     io.ReaderAt
	fileSize int64

	once  sync.Once
	marks []cursor // before every markStep'th entry
	err   error
}

const markStep = 8192

// A cursor is a place among the entries.
type cursor struct {
	run  span // what is left of the current field
	rest span // the fields after it
}

// advance moves to the next field of the given number if need be, and reports whether an entry is left.
func (c *cursor) advance(s *scanner, number fieldNumber) bool {
	for c.run.size() == 0 {
		f, ok := s.next(&c.rest)
		if !ok {
			return false
		}
		if f.number == number && holdsEntries(f) {
			c.run = f.payload
		}
	}
	return s.err == nil
}

func (r *typedReader) survey() {
	t, info := r.tensor, types[r.tensor.Type]
	s, c := &scanner{file: r.file, size: r.fileSize}, cursor{rest: t.frame.payload}
	var count int64
	for ; c.advance(s, info.field); count++ {
		if count%markStep == 0 {
			r.marks = append(r.marks, c)
		}
		s.scalar(&c.run, wireOf(info.field))
	}
	if want := t.Size / info.entrySize; count != want {
		s.fail("shape %v of %v needs %d entries, but it has %d", t.Shape, t.Type, want, count)
	}
	if s.err != nil {
		r.err = fmt.Errorf("tensor %s: %w", container.Quote(t.Name), s.err)
	}
}

func (r *typedReader) ReadAt(p []byte, offset int64) (done int, err error) {
	if r.once.Do(r.survey); r.err != nil {
		return 0, r.err
	}
	info := types[r.tensor.Type]
	mark := offset / info.entrySize / markStep
	s, c := &scanner{file: r.file, size: r.fileSize}, r.marks[mark]
	var entry [8]byte
	for at := mark * markStep * info.entrySize; done < len(p); at += info.entrySize {
		if !c.advance(s, info.field) {
			s.fail("the file has changed since it was opened")
			break
		}
		binary.LittleEndian.PutUint64(entry[:], s.scalar(&c.run, wireOf(info.field)))
		if skip := max(offset-at, 0); skip < info.entrySize {
			done += copy(p[done:], entry[skip:info.entrySize])
		}
	}
	if s.err != nil {
		return 0, s.err
	}
	return done, nil
}
