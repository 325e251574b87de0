package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
)

// Options supplies what a file does not say. Where the file does say, an
// option that is set must agree with it.
type Options struct {
	// Format is the format of a raw file or of an untyped npy array.
	Format narrow.Format

	// Shape is the shape of a raw file. If it is nil, the tensor has one dimension.
	Shape []int64
}

// ErrNeedsFormat is wrapped by the error of [Open] when Options.Format is needed.
var ErrNeedsFormat = errors.New("the format must be given")

func (o Options) hasFormat() bool { return o.Format != narrow.Format{} }

// agree checks the options against what the file says. In a file of several
// tensors, a format speaks only of those that are floating-point.
func (o Options) agree(tensors []Tensor) error {
	floats := o.hasFormat() && slices.ContainsFunc(tensors, Tensor.isFloat)
	for _, t := range tensors {
		if o.hasFormat() && t.Format != o.Format && (t.isFloat() || !floats) {
			return t.errorf("the file says it is %s, not %v", t.DType, o.Format)
		}
		if o.Shape != nil && !slices.Equal(t.Shape, o.Shape) {
			return t.errorf("the file says its shape is %v, not %v", t.Shape, o.Shape)
		}
	}
	return nil
}

// A File is an open tensor file. It is safe for concurrent use.
type File struct {
	path      string
	container string
	file      *os.File
	contents  *contents
	index     map[string]int
}

// Open opens a tensor file. It reads the headers only, and checks them against
// the file's size, so that a damaged or foreign file is refused at once.
func Open(path string, o Options) (*File, error) {
	// Looking first avoids opening a pipe, which could wait for ever.
	info, err := os.Stat(path)
	if err != nil {
		return nil, inFile(path, errors.Unwrap(err))
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s: is a directory; give a file that ends in %s", path, extensionsOf(backends))
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: is not a regular file", path)
	}
	b, err := backendFor(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, inFile(path, errors.Unwrap(err))
	}
	c, err := b.load(io.NewSectionReader(wholeReader{file}, 0, info.Size()), o)
	if err != nil {
		return nil, errors.Join(inFile(path, err), file.Close())
	}
	f := &File{path: path, container: b.name, file: file, contents: c, index: indexByName(c.tensors)}
	if err := o.agree(c.tensors); err != nil {
		return nil, errors.Join(inFile(path, err), f.Close())
	}
	return f, nil
}

// load opens a file, and explains a failure by what the file really is, if that shows.
func (b backend) load(file *io.SectionReader, o Options) (*contents, error) {
	c, err := b.open(file, o)
	// An empty raw file is a tensor only if its shape says so.
	if file.Size() == 0 && (err != nil || o.Shape == nil) {
		return nil, errors.New("the file is empty")
	}
	if err != nil {
		if better := disguise(file, b.kind); better != nil {
			return nil, better
		}
	}
	return c, err
}

// disguise returns an error if the file bears the signature of another kind than want.
func disguise(file *io.SectionReader, want container.Kind) error {
	if kind := container.Identify(file, file.Size()); kind != want && kind != container.Unknown {
		return fmt.Errorf("this is %s", kind)
	}
	return nil
}

func indexByName(tensors []Tensor) map[string]int {
	index := make(map[string]int, len(tensors))
	for i, t := range tensors {
		index[t.Name] = i
	}
	return index
}

// Container returns "safetensors", "npy" or "raw".
func (f *File) Container() string { return f.container }

// Tensors returns a new list of the tensors, in the order of their data in the file.
func (f *File) Tensors() []Tensor { return cloneTensors(f.contents.tensors) }

// Metadata returns a copy of the file's metadata, or nil if it has none.
func (f *File) Metadata() map[string]string { return maps.Clone(f.contents.metadata) }

// Warnings describes what Open had to assume. Each warning names the file.
func (f *File) Warnings() []string { return aboutFile(f.path, f.contents.warnings) }

func aboutFile(path string, warnings []string) (named []string) {
	for _, warning := range warnings {
		named = append(named, path+": "+warning)
	}
	return named
}

// Data returns the canonical bytes of a tensor. Its ReadAt takes any range and
// is safe for concurrent use. Where the file stores the canonical bytes, they
// are read straight into the caller's buffer.
//
// An npy array of over 16 MiB in Fortran order is put in C order in a
// temporary file of its own size, which lasts until Close.
func (f *File) Data(name string) (*io.SectionReader, error) {
	i, ok := f.index[name]
	if !ok {
		return nil, errNoTensor(f.path, name)
	}
	return io.NewSectionReader(namedReader{f.contents.data(i), f.path}, 0, f.contents.tensors[i].Size()), nil
}

// Close closes the file. Readers from Data must not be used afterwards.
func (f *File) Close() error {
	// The file goes first, which ends any long read that the backend would wait for.
	err := f.file.Close()
	if f.contents.closer != nil {
		err = errors.Join(err, f.contents.closer.Close())
	}
	return err
}

// A wholeReader is asked only for bytes that the file had when it was opened.
type wholeReader struct{ file *os.File }

func (r wholeReader) ReadAt(p []byte, off int64) (int, error) {
	n, err := r.file.ReadAt(p, off)
	if errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the file has shrunk since it was opened: %w", io.ErrUnexpectedEOF)
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return n, named.Err // callers add the path
	}
	return n, err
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
