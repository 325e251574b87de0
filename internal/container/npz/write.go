package npz

import (
	"archive/zip"
	"errors"
	"io"
	"math"
	"strings"
	"time"
)

// CheckName reports whether a member can have a name.
func CheckName(name string) error {
	switch {
	case len(name)+len(suffix) > math.MaxUint16:
		return errors.New("its name is too long for an npz file")
	case strings.Contains(name, "\x00"):
		return errors.New("NumPy would cut its name at the zero byte")
	}
	return nil
}

// A Writer writes an archive. The same members always give the same bytes.
type Writer struct {
	archive *zip.Writer
	method  uint16
}

// NewWriter returns a Writer of stored or deflated members.
func NewWriter(w io.Writer, deflate bool) Writer {
	if deflate {
		return Writer{zip.NewWriter(w), zip.Deflate}
	}
	return Writer{zip.NewWriter(w), zip.Store}
}

// Add adds an npy file.
func (w Writer) Add(name string, file io.Reader) error {
	header := &zip.FileHeader{Name: name + suffix, Method: w.method, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o644)
	content, err := w.archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(content, file)
	}
	return err
}

// Close ends the archive.
func (w Writer) Close() error { return w.archive.Close() }
