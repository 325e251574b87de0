package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

// CreateOptions are those of package tensorfile.
type CreateOptions struct {
	Metadata  map[string]string
	Compress  bool
	NoReplace bool
	NoSync    bool
}

// A Writer is a tensor file in the making. Nothing appears at its path before
// Commit. It is safe for concurrent use.
type Writer struct {
	path     string
	file     *atomicfile.File
	tensors  []tensorWriter
	index    map[string]int
	warnings []string

	scratch container.Scratch
	finish  func() error // writes the file from the scratch space, if that is in use
	sealed  atomic.Bool  // by Commit or Close, after which no write could reach the file
}

// Create starts a file of the given tensors. The caller writes each through Data, calls Commit, and in any case Close.
func Create(path string, tensors []model.Header, o CreateOptions) (*Writer, error) {
	p, err := planFile(path, tensors, o.Metadata)
	if err != nil {
		return nil, inFile(path, err)
	}
	w := &Writer{path: path, index: indexByName(tensors), warnings: p.warnings}
	place, err := w.begin(p, o)
	if err != nil {
		return nil, err
	}
	w.tensors = make([]tensorWriter, len(tensors))
	for i, t := range tensors {
		w.tensors[i] = tensorWriter{path: path, sealed: &w.sealed, tensor: t, data: p.data(place, i)}
	}
	return w, nil
}

// begin creates the file, and returns the place for the plan's data.
func (w *Writer) begin(p *plan, o CreateOptions) (place io.WriterAt, err error) {
	commit := atomicfile.Options{NoReplace: o.NoReplace, NoSync: o.NoSync}
	if p.finish == nil {
		if w.file, err = atomicfile.Create(w.path, p.size, commit); err != nil {
			return nil, err
		}
		if _, err := w.file.WriteAt(p.header, 0); err != nil {
			return nil, errors.Join(err, w.Close())
		}
		return w.file, nil
	}
	if w.file, err = atomicfile.Create(w.path, 0, commit); err != nil {
		return nil, err
	}
	w.scratch.Memory = container.ScratchMemory
	staged, err := w.scratch.Room(p.size)
	if err != nil {
		return nil, errors.Join(inFile(w.path, err), w.Close())
	}
	w.finish = func() error {
		out := bufio.NewWriterSize(io.NewOffsetWriter(w.file, 0), 1<<20)
		if err := p.finish(out, staged, o.Compress); err != nil {
			return err
		}
		return out.Flush()
	}
	return staged, nil
}

// CheckCreate returns the error with which [Create] would refuse these tensors, or
// nil. It does not touch the file system.
func CheckCreate(path string, tensors []model.Header, metadata map[string]string) error {
	_, err := planFile(path, tensors, metadata)
	return inFile(path, err)
}

func planFile(path string, tensors []model.Header, metadata map[string]string) (*plan, error) {
	b, err := backendFor(path)
	if err != nil {
		return nil, err
	}
	if err := checkTensors(tensors); err != nil {
		return nil, err
	}
	p, err := b.plan(tensors, metadata)
	if err == nil {
		return p, nil
	}
	if others := holders(metadata, tensors); len(others) > 0 {
		return nil, fmt.Errorf("%w; use %s", err, extensionsOf(others))
	}
	if others := holders(metadata, slices.Collect(slices.Chunk(tensors, 1))...); len(others) > 0 {
		return nil, fmt.Errorf("%w; use %s, with one tensor in each file", err, extensionsOf(others))
	}
	return nil, err
}

// holders returns the backends that could write each of the given files.
func holders(metadata map[string]string, files ...[]model.Header) []backend {
	return slices.DeleteFunc(slices.Clone(backends), func(b backend) bool {
		return len(files) == 0 || slices.ContainsFunc(files, func(tensors []model.Header) bool {
			_, err := b.plan(tensors, metadata)
			return err != nil
		})
	})
}

// checkTensors refuses what no container can hold.
func checkTensors(tensors []model.Header) error {
	if len(tensors) > container.MaxTensors {
		return fmt.Errorf("%d tensors are over the limit of %d", len(tensors), container.MaxTensors)
	}
	index := indexByName(tensors)
	for i, t := range tensors {
		if index[t.Name] != i {
			return tensorError(t.Name, "duplicate name")
		}
		if _, known := dtypeOf(t); !known && !t.IsFloat() {
			return tensorError(t.Name, "it has no Format, and DType %s is no bool, integer or complex type", quote(t.DType))
		}
		if _, err := container.Elements(t.Shape); err != nil {
			return tensorError(t.Name, "%w", err)
		}
	}
	return nil
}

// Warnings describes what the container will not record. Each warning names the file.
func (w *Writer) Warnings() []string { return aboutFile(w.path, w.warnings) }

// Data returns the place for a tensor's canonical bytes.
func (w *Writer) Data(name string) (io.WriterAt, error) {
	i, ok := w.index[name]
	if !ok {
		return nil, NoTensorError(w.path, name)
	}
	return &w.tensors[i], nil
}

// Commit gives the file its name. It refuses if some byte of a tensor has not been written.
func (w *Writer) Commit() error { return CommitAll(w) }

// CommitAll commits several files as one; see [atomicfile.CommitAll].
func CommitAll(writers ...*Writer) error {
	for _, w := range writers {
		for i := range w.tensors {
			if err := w.tensors[i].complete(); err != nil {
				return err
			}
		}
	}
	files := make([]*atomicfile.File, len(writers))
	for i, w := range writers {
		if w.sealed.Swap(true) {
			return inFile(w.path, fs.ErrClosed)
		}
		if w.finish != nil {
			if err := w.finish(); err != nil {
				return err
			}
		}
		files[i] = w.file
	}
	return atomicfile.CommitAll(files...)
}

// Close discards the file unless it has been committed. It may be called again,
// and while writes are under way.
func (w *Writer) Close() error {
	w.sealed.Store(true)
	return errors.Join(w.file.Close(), w.scratch.Close())
}

func indexByName(tensors []model.Header) map[string]int {
	index := make(map[string]int, len(tensors))
	for i, t := range tensors {
		index[t.Name] = i
	}
	return index
}
