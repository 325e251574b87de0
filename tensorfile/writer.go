package tensorfile

import (
	"io"

	"github.com/narrowfloat/narrow/internal/model/store"
)

// CreateOptions are what a file may have beside its tensors. The zero value suits every container.
type CreateOptions struct {
	// Metadata is stored by safetensors. Of other containers, [Writer.Warnings] says that it is left out.
	Metadata map[string]string

	// Compress deflates an npz file. Other containers ignore it.
	Compress bool

	// NoReplace makes Commit fail with [fs.ErrExist] if a file has the name by then.
	NoReplace bool

	// NoSync makes Commit return without waiting for the disk. It is for scratch files:
	// a power cut soon afterwards may cost both the new file and the one that it replaced.
	NoSync bool
}

// A Writer is a tensor file in the making. Nothing appears at its path before
// Commit. It is safe for concurrent use.
type Writer struct{ file *store.Writer }

// Create starts a file of the given tensors in the folder of path.
// On Linux it reserves the space, so that a full disk is an error at once.
// If the container cannot hold the tensors, the error names one that can.
//
// The caller writes every tensor through Data, calls Commit, and in any case Close.
func Create(path string, tensors []Tensor, o CreateOptions) (*Writer, error) {
	file, err := store.Create(path, headersOf(tensors), store.CreateOptions(o))
	if err != nil {
		return nil, err
	}
	return &Writer{file}, nil
}

// CheckCreate returns the error with which [Create] would refuse these arguments, or
// nil. It does not touch the file system.
func CheckCreate(path string, tensors []Tensor, o CreateOptions) error {
	return store.CheckCreate(path, headersOf(tensors), o.Metadata)
}

// Warnings describes what the container will not record. Each warning names the file.
func (w *Writer) Warnings() []string { return w.file.Warnings() }

// Data returns the place for a tensor's canonical bytes. Writes may come in any
// order and from many goroutines. In a 6-bit format, each must begin at a
// multiple of 3 bytes, and end at one or at the end of the tensor. A write after
// Commit or Close fails with [fs.ErrClosed].
func (w *Writer) Data(name string) (io.WriterAt, error) { return w.file.Data(name) }

// Commit waits until the file is on the disk, and then gives it its name, replacing
// any older file there and taking its permissions. [CreateOptions] can turn off the
// waiting and the replacing. It refuses if some byte of a tensor has not been written.
func (w *Writer) Commit() error { return w.file.Commit() }

// CommitAll commits files that belong together, such as a test's inputs and its expected
// values. If it fails, all the older files are still there. Even a kill or a power cut
// cannot leave older files among newer ones, though it may leave some missing.
func CommitAll(writers ...*Writer) error {
	files := make([]*store.Writer, len(writers))
	for i, w := range writers {
		files[i] = w.file
	}
	return store.CommitAll(files...)
}

// Close discards the file unless it has been committed. It may be called again,
// and while writes are under way.
func (w *Writer) Close() error { return w.file.Close() }
