// Package store opens and creates the files that hold tensors, whatever the container.
//
// [Open] reads headers into a [model.Model], from the machine's files or from any fs.FS. [Create] starts a file of a
// fixed list of tensors. Package tensorfile is the public face of both, and documents the options.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// OpenOptions supply what a file does not say. They are those of package tensorfile.
type OpenOptions struct {
	Format       narrow.Format
	Shape        []int64
	Stored       bool
	ForNarrowing bool
}

// ErrNeedsFormat is wrapped by the error of [Open] when OpenOptions.Format is needed.
var ErrNeedsFormat = errors.New("the format must be given")

func (o OpenOptions) hasFormat() bool { return o.Format != narrow.Format{} }

// agree checks the options against what the file says. In a file of several
// tensors, a format speaks only of those that are floating-point.
func (o OpenOptions) agree(m *model.Model) error {
	if m.Container == "npz" && slices.ContainsFunc(m.Tensors, func(t *model.Tensor) bool { return t.Format() == o.Format }) {
		o.Format = narrow.Format{} // it spoke of the untyped arrays, and the others say what they are
	}
	floats := o.hasFormat() && slices.ContainsFunc(m.Tensors, (*model.Tensor).IsFloat)
	for _, t := range m.Tensors {
		if o.hasFormat() && t.Format() != o.Format && (t.IsFloat() || !floats) {
			return t.Errorf("the file says it is %s, not %v", t.DType(), o.Format)
		}
		if o.Shape != nil && !slices.Equal(t.Shape, o.Shape) {
			return t.Errorf("the file says its shape is %v, not %v", t.Shape, o.Shape)
		}
	}
	return nil
}

// Open opens a tensor file or a model directory in fsys or, if that is nil, on the machine. It reads the headers only.
// The error for a directory that is no whole model is a *model.Damage.
func Open(fsys fs.FS, path string, o OpenOptions) (*model.Model, error) {
	m, reader := &model.Model{FS: disk.Of(fsys), Path: path}, readFile
	if info, err := fs.Stat(m.FS, path); err == nil && info.IsDir() {
		if isPipeline(m.FS, path) {
			return openPipeline(m.FS, path, o)
		}
		reader = readDirectory
	}
	if err := read(m, reader, o); err != nil {
		return nil, err
	}
	return m, nil
}

// read completes a model that has its FS and its Path.
func read(m *model.Model, reader func(*model.Model, *fileSet, OpenOptions) (layout.Neighbours, error), o OpenOptions) error {
	files := &fileSet{fsys: m.FS}
	m.Files = files
	neighbours, err := reader(m, files, o)
	if err != nil {
		return errors.Join(err, files.Close())
	}
	if o.Stored {
		layout.List(m)
	} else {
		layout.Describe(m, neighbours)
	}
	if i := slices.IndexFunc(m.Faults, func(f *model.Fault) bool { return f.Fatal }); i >= 0 {
		return &model.Damage{Fault: m.Faults[i], Model: m}
	}
	if err := o.agree(m); err != nil {
		return errors.Join(err, files.Close())
	}
	return nil
}

func readFile(m *model.Model, files *fileSet, o OpenOptions) (n layout.Neighbours, err error) {
	b, unknown := backendFor(m.Path)
	if m.Container = b.name; b.readModel != nil {
		warnings, err := b.readModel(m, files)
		m.Warnings = aboutFile(m.Path, warnings)
		return n, err
	}
	file, err := files.open(m.Path)
	if err = cmp.Or(err, unknown); err != nil {
		return n, inFile(m.Path, err)
	}
	if b.kind == container.PyTorch || isTorchBin(m.Path, file.section(), o) {
		b, m.Container = files.torchBackend(), model.PyTorch
	}
	c, err := b.load(file.section(), o)
	if err != nil {
		return n, inFile(m.Path, err)
	}
	files.held = cmp.Or(c.closer, files.held)
	m.Shards, m.Warnings = []*model.Shard{c.shard(m.Path, file.info.Size())}, aboutFile(m.Path, c.warnings)
	if (b.kind == container.Safetensors || b.kind == container.PyTorch) && !o.Stored {
		n = readNeighbours(m)
	}
	return n, nil
}

func (c *contents) shard(path string, size int64) *model.Shard {
	s := &model.Shard{Name: filepath.Base(path), Path: path, Size: size, Metadata: c.metadata}
	s.Tensors = make([]*model.Stored, len(c.tensors))
	stored, file := make([]model.Stored, len(c.tensors)), &namedReader{c.file, path}
	for i, t := range c.tensors {
		stored[i], s.Tensors[i] = model.Stored{Header: t, Bytes: t.Size()}, &stored[i]
		if c.file != nil {
			stored[i].Data = &byteRange{file, c.start(i), t.Size()}
			continue
		}
		data := c.data(i)
		stored[i].Data = namedReader{data, path}
		if opaque, ok := data.(opaqueData); ok {
			stored[i].Opaque = opaque.why
		}
	}
	return s
}

// A byteRange is an [io.SectionReader] with no position, and a path for its errors, in a third of the memory.
type byteRange struct {
	file        *namedReader
	start, size int64
}

func (s *byteRange) ReadAt(p []byte, off int64) (int, error) {
	return io.NewSectionReader(s.file, s.start, s.size).ReadAt(p, off)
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
	kind := container.Identify(file, file.Size())
	if kind == container.Zip && want == container.PyTorch {
		return nil // its reader knows better what the archive is
	}
	if kind != want && kind != container.Unknown {
		return fmt.Errorf("this is %s", kind)
	}
	return nil
}
