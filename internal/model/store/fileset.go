package store

import (
	"errors"
	"io"
	"io/fs"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
)

// A fileSet is the files of one model.
type fileSet struct {
	fsys  fs.FS
	files []*lazyFile
	held  io.Closer // what a backend holds besides its file, or nil

	scratch *container.Scratch // nil until it is needed
}

func (s *fileSet) scratchSpace() *container.Scratch {
	if s.scratch == nil {
		s.scratch = &container.Scratch{Memory: container.ScratchMemory / 2}
		s.held = s.scratch
	}
	return s.scratch
}

// open adds a file to the set. Its errors leave out the path.
func (s *fileSet) open(path string) (*lazyFile, error) {
	file, err := newLazyFile(s.fsys, path)
	if err == nil {
		s.files = append(s.files, file)
	}
	return file, err
}

// parse adds a file to the set, and leaves it closed once read has seen it.
func (s *fileSet) parse(path string, kind container.Kind, read func(*io.SectionReader) error) (*lazyFile, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer file.release()
	b := backend{kind: kind, open: func(file *io.SectionReader, _ OpenOptions) (*contents, error) { return nil, read(file) }}
	_, err = b.load(file.section(), OpenOptions{})
	return file, inFile(path, err)
}

// readShard adds a shard of a directory to the set, and leaves it closed once it has read the header.
// Its errors leave out the path.
func (s *fileSet) readShard(d *directory, name string) (*model.Shard, error) {
	path := disk.Join(d.Path, name)
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer file.release()
	b := backend{kind: container.Safetensors, open: openSafetensors}
	if d.HasTorchShards {
		b = s.torchBackend()
	}
	c, err := b.load(file.section(), OpenOptions{})
	if err != nil {
		return nil, err
	}
	d.Warnings = append(d.Warnings, aboutFile(path, c.warnings)...)
	return c.shard(path, file.info.Size()), nil
}

func (s *fileSet) Release() {
	for _, f := range s.files {
		f.release()
	}
}

func (s *fileSet) Unchanged() error {
	for _, f := range s.files {
		if err := f.unchanged(); err != nil {
			return inFile(f.path, err)
		}
	}
	return nil
}

// Close closes the files first, which ends any long read that a backend would wait for.
func (s *fileSet) Close() (err error) {
	for _, f := range s.files {
		err = errors.Join(err, f.Close())
	}
	if s.held != nil {
		err = errors.Join(err, s.held.Close())
	}
	return err
}
