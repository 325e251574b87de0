package container

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// ScratchMemory is the usual value of Scratch.Memory.
const ScratchMemory = 16 << 20

// A Scratch holds data that cannot be read or written in place: in memory at first, then in one
// temporary file. It is safe for concurrent use.
type Scratch struct {
	Memory int64 // how many more bytes may be held in memory

	mu            sync.Mutex
	file          *os.File
	end           int64
	named, closed bool
}

// A Room is part of a [Scratch]. Only what has been written may be read.
type Room interface {
	io.ReaderAt
	io.WriterAt
}

// Room returns a place for up to size bytes, which lasts until Close.
func (s *Scratch) Room(size int64) (Room, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, os.ErrClosed
	case size <= s.Memory:
		s.Memory -= size
		return make(memoryRoom, size), nil
	case s.file == nil:
		file, err := os.CreateTemp("", "narrow-*.tmp")
		if err != nil {
			return nil, scratchError(size, err)
		}
		// With no name, the file outlives not even a killed process. Windows refuses this.
		s.file, s.named = file, os.Remove(file.Name()) != nil
	}
	room := fileRoom{io.NewSectionReader(s.file, s.end, size), io.NewOffsetWriter(s.file, s.end)}
	s.end += size
	return room, nil
}

// Close gives up every room. It may be called again.
func (s *Scratch) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.file
	if s.file, s.closed = nil, true; file == nil {
		return nil
	}
	err := file.Close()
	if s.named {
		err = errors.Join(err, os.Remove(file.Name()))
	}
	return err
}

func scratchError(size int64, err error) error {
	return fmt.Errorf("this needs up to %d bytes in the temporary folder (TMPDIR): %w", size, err)
}

type memoryRoom []byte

func (r memoryRoom) ReadAt(p []byte, off int64) (int, error) {
	return bytes.NewReader(r).ReadAt(p, off)
}
func (r memoryRoom) WriteAt(p []byte, off int64) (int, error) { return copy(r[off:], p), nil }

type fileRoom struct {
	*io.SectionReader
	writer io.WriterAt
}

func (r fileRoom) WriteAt(p []byte, off int64) (int, error) {
	n, err := r.writer.WriteAt(p, off)
	if err != nil {
		err = scratchError(r.Size(), err)
	}
	return n, err
}

// A Deferred is a reader that is made by the first read.
type Deferred func() (io.ReaderAt, error)

// Defer returns a reader that calls open at most once.
func Defer(open func() (io.ReaderAt, error)) Deferred { return sync.OnceValues(open) }

// ReadAt implements [io.ReaderAt].
func (open Deferred) ReadAt(p []byte, off int64) (int, error) {
	r, err := open()
	if err != nil {
		return 0, err
	}
	return r.ReadAt(p, off)
}

// Hold copies the size bytes of r to a new room. It reads r to its end.
func (s *Scratch) Hold(r io.Reader, size int64) (io.ReaderAt, error) {
	room, err := s.Room(size)
	if err != nil {
		return nil, err
	}
	_, err = io.CopyBuffer(io.NewOffsetWriter(room, 0), r, make([]byte, min(size+1, 1<<20)))
	return room, err
}
