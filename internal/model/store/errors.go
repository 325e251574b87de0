package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/narrowfloat/narrow/internal/container"
)

func quote(text string) string { return container.Quote(text) }

// tensorError returns an error about the named tensor.
func tensorError(name, format string, args ...any) error {
	return fmt.Errorf("tensor %s: %w", quote(name), fmt.Errorf(format, args...))
}

// inFile returns err, which may be nil, as an error about the file at path.
func inFile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

// NoTensorError is the error for a name that a file does not have.
func NoTensorError(path, name string) error {
	return fmt.Errorf("%s: no tensor is named %s", path, quote(name))
}

func aboutFile(path string, warnings []string) (named []string) {
	for _, warning := range warnings {
		named = append(named, path+": "+warning)
	}
	return named
}

// cause strips the path from an error of package fs.
func cause(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return named.Err
	}
	return err
}

// A namedReader adds a path to errors.
type namedReader struct {
	data io.ReaderAt
	path string
}

func (r namedReader) ReadAt(p []byte, off int64) (int, error) {
	n, err := r.data.ReadAt(p, off)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, inFile(r.path, err)
}
