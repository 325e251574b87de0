package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// OpenOptions supply what a file does not say. Where the file does say, an
// option that is set must agree with it.
type OpenOptions struct {
	// Format is the format of a raw file or of an untyped npy array. The numbers
	// of a text table are rounded to it, to nearest even; by default they are f64.
	Format narrow.Format

	// Shape is the shape of a raw file. If it is nil, the tensor has one dimension.
	// A text table takes it too, in place of its rows and columns, and it
	// settles a doubt about which of those hold data.
	Shape []int64

	// Stored lists the tensors as the headers do, with elements and scales apart,
	// and neither decodes nor refuses any.
	Stored bool

	// ForNarrowing is for a text table whose f64 values will be converted to f32 or a narrower
	// format. A value may then be one step from the nearest, where that is needed for
	// the conversion to give what rounding its digits once would.
	ForNarrowing bool
}

// ErrNeedsFormat is wrapped by the error of [Open] when OpenOptions.Format is needed.
var ErrNeedsFormat = errors.New("the format must be given")

func (o OpenOptions) hasFormat() bool { return o.Format != narrow.Format{} }

// agree checks the options against what the file says. In a file of several
// tensors, a format speaks only of those that are floating-point.
func (o OpenOptions) agree(tensors []Tensor) error {
	floats := o.hasFormat() && slices.ContainsFunc(tensors, Tensor.IsFloat)
	for _, t := range tensors {
		if o.hasFormat() && t.Format != o.Format && (t.IsFloat() || !floats) {
			return t.errorf("the file says it is %s, not %v", t.DType, o.Format)
		}
		if o.Shape != nil && !slices.Equal(t.Shape, o.Shape) {
			return t.errorf("the file says its shape is %v, not %v", t.Shape, o.Shape)
		}
	}
	return nil
}

// A File is an open tensor file or model directory. It is safe for concurrent use.
type File struct {
	handle
	container string
	warnings  []string
}

type handle = layout.Handle

// Open opens a tensor file or a model directory. It reads the headers only, and checks
// them against the sizes of the files, so that a damaged or foreign one is refused at once.
// A text table, which has no header, is read whole.
//
// A safetensors file that is part of a model follows the config beside it. Reading
// a tensor whose scales are in another shard is an error; open the directory for that.
func Open(path string, o OpenOptions) (*File, error) {
	open := openFile
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		open = openDirectory
	}
	f, err := open(path, o)
	if err != nil {
		return nil, err
	}
	if f.container == "npz" && slices.ContainsFunc(f.Tensors(), func(t Tensor) bool { return t.Format == o.Format }) {
		o.Format = narrow.Format{} // it spoke of the untyped arrays, and the others say what they are
	}
	if o.hasFormat() || o.Shape != nil {
		if err := o.agree(f.Tensors()); err != nil {
			return nil, errors.Join(inFile(path, err), f.Close())
		}
	}
	return f, nil
}

func openFile(path string, o OpenOptions) (*File, error) {
	if b, err := backendFor(path); err == nil && b.open == nil {
		return openModel(path, b.name, o)
	}
	file, err := newLazyFile(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	var c *contents
	b, err := backendFor(path)
	if err == nil {
		c, err = b.load(file.section(), o)
	}
	if err != nil {
		return nil, errors.Join(inFile(path, err), file.Close())
	}
	// The file is closed first, which ends any long read that the backend would wait for.
	m := &layout.Model{Path: path, Shards: []*layout.Shard{c.shard(path, file.info.Size())}, Files: closers{file, c.closer}}
	if b.kind == container.Safetensors && !o.Stored {
		m.ReadNeighbours(new(closers).readShard) // their data is never read, so there is nothing to close
	}
	f := newFile(m, b.name, o)
	f.warnings = aboutFile(path, c.warnings)
	return f, nil
}

func newFile(m *layout.Model, container string, o OpenOptions) *File {
	if o.Stored {
		m.List()
	} else {
		m.Describe()
	}
	return &File{handle: m.Handle(), container: container}
}

func (c *contents) shard(path string, size int64) *layout.Shard {
	s := &layout.Shard{Name: filepath.Base(path), Path: path, Size: size, Metadata: c.metadata}
	s.Tensors = make([]*layout.Stored, len(c.tensors))
	for i, t := range c.tensors {
		data := c.data(i)
		s.Tensors[i] = &layout.Stored{Name: t.Name, Format: t.Format, DType: t.DType, Shape: t.Shape, Size: t.Size(),
			Data: namedReader{data, path}}
		if opaque, ok := data.(opaqueData); ok {
			s.Tensors[i].Opaque = opaque.why
		}
	}
	return s
}

// load opens a file, and explains a failure by what the file really is, if that shows.
func (b backend) load(file *io.SectionReader, o OpenOptions) (*contents, error) {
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

// Container returns "safetensors", "gguf", "onnx", "npy", "npz", "text", "raw" or "directory".
func (f *File) Container() string { return f.container }

// Tensors returns a new list of the tensors, in the order of the shards and of the data in each.
// A scaled tensor appears once, without its scales.
func (f *File) Tensors() []Tensor {
	tensors := make([]Tensor, len(layout.Of(f).Tensors))
	for i, t := range layout.Of(f).Tensors {
		tensors[i] = Tensor{Name: t.Name, Format: t.Format(), DType: t.DType(), Shape: slices.Clone(t.Shape)}
	}
	return tensors
}

// Metadata returns a copy of the file's metadata, or nil if it has none.
// Where the shards of a directory differ, the first that has a key gives its value.
func (f *File) Metadata() (metadata map[string]string) {
	for _, shard := range slices.Backward(layout.Of(f).Shards) {
		if metadata == nil {
			metadata = maps.Clone(shard.Metadata)
		} else {
			maps.Copy(metadata, shard.Metadata)
		}
	}
	return metadata
}

// Warnings describes what Open had to assume. Each warning names the file.
func (f *File) Warnings() []string { return slices.Clone(f.warnings) }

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
// A scaled tensor is decoded to float32 as it is read, and a scale that is NaN
// or Inf is an error. So is any part of a tensor in a layout that is not known.
//
// An npy array of over 16 MiB in Fortran order is put in C order in a
// temporary file of its own size, which lasts until Close. The first read of an
// npz member verifies its checksum, and inflates a deflated one in the same way.
func (f *File) Data(name string) (*io.SectionReader, error) {
	t, err := f.tensor(name)
	if err != nil {
		return nil, err
	}
	return t.Values()
}

func (f *File) tensor(name string) (*layout.Tensor, error) {
	m := layout.Of(f)
	if t := m.Tensor(name); t != nil {
		return t, nil
	}
	return nil, errNoTensor(m.Path, name)
}

// Close closes the files. Readers from Data must not be used afterwards.
func (f *File) Close() error { return layout.Of(f).Close() }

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
