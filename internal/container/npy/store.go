package npy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// A store holds an array that has been put in C order.
type store interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

func newStore(size, inMemory int64) (store, error) {
	if size <= inMemory {
		return make(memoryStore, size), nil
	}
	file, err := os.CreateTemp("", "narrow-*.tmp")
	if err != nil {
		return nil, scratchError(err)
	}
	// With no name, the file outlives not even a killed process. Windows refuses this.
	return fileStore{File: file, named: os.Remove(file.Name()) != nil}, nil
}

func scratchError(err error) error {
	return fmt.Errorf("a large array in Fortran order needs its own size in the temporary folder (TMPDIR): %w", err)
}

type memoryStore []byte

func (s memoryStore) ReadAt(p []byte, off int64) (int, error) {
	return bytes.NewReader(s).ReadAt(p, off)
}
func (s memoryStore) WriteAt(p []byte, off int64) (int, error) { return copy(s[off:], p), nil }
func (memoryStore) Close() error                               { return nil }

type fileStore struct {
	*os.File
	named bool
}

func (s fileStore) Close() error {
	err := s.File.Close()
	if s.named {
		err = errors.Join(err, os.Remove(s.Name()))
	}
	return err
}
