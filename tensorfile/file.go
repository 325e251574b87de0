package tensorfile

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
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
var ErrNeedsFormat = store.ErrNeedsFormat

// A File is an open tensor file or model directory. It is safe for concurrent use.
type File struct {
	model *model.Model
}

// Open opens a tensor file or a model directory. It reads the headers only, and checks
// them against the sizes of the files, so that a damaged or foreign one is refused at once.
// A text table, which has no header, is read whole.
//
// A safetensors file that is part of a model follows the config beside it. Reading
// a tensor whose scales are in another shard is an error; open the directory for that.
func Open(path string, o OpenOptions) (*File, error) {
	m, err := store.Open(nil, path, store.OpenOptions(o))
	if err != nil {
		return nil, err
	}
	return &File{model: m}, nil
}

// Container returns "safetensors", "gguf", "onnx", "pytorch", "npy", "npz", "text", "raw", "directory" or,
// for diffusers, "pipeline".
func (f *File) Container() string { return f.model.Container }

// Tensors returns a new list of the tensors, in the order of the shards and of the data in each.
// A scaled tensor appears once, without its scales.
func (f *File) Tensors() []Tensor {
	tensors := make([]Tensor, len(f.model.Tensors))
	for i, t := range f.model.Tensors {
		tensors[i] = Tensor(t.Header())
		tensors[i].Shape = slices.Clone(t.Shape)
	}
	return tensors
}

// Metadata returns a copy of the file's metadata, or nil if it has none.
// Where the shards of a directory differ, the first that has a key gives its value.
func (f *File) Metadata() (metadata map[string]string) { return f.model.Metadata() }

// Warnings describes what Open had to assume. Each warning names the file.
func (f *File) Warnings() []string { return slices.Clone(f.model.Warnings) }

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

func (f *File) tensor(name string) (*model.Tensor, error) {
	if t := f.model.Tensor(name); t != nil {
		return t, nil
	}
	return nil, store.NoTensorError(f.model.Path, name)
}

// Close closes the files. Readers from Data must not be used afterwards.
func (f *File) Close() error { return f.model.Close() }
