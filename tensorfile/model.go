package tensorfile

import (
	"errors"
	"io"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// A modelReader fills in a model that is more than the tensors of one file, from its Path.
// It adds the files that it opens to the list. Its errors name the file, and its warnings do not.
type modelReader func(m *layout.Model, files *closers) (warnings []string, err error)

var modelReaders = map[string]modelReader{"gguf": readGGUF, "onnx": readONNX}

func openModel(path, container string, o OpenOptions) (*File, error) {
	var files closers
	m := &layout.Model{Path: path}
	warnings, err := modelReaders[container](m, &files)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	m.Files = files
	f := newFile(m, container, o)
	f.warnings = aboutFile(path, warnings)
	return f, nil
}

// parse adds a file to the list, and leaves it closed once read has seen it.
func (all *closers) parse(path string, kind container.Kind, read func(*io.SectionReader) error) (*lazyFile, error) {
	file, err := newLazyFile(path)
	if err != nil {
		return nil, inFile(path, err)
	}
	defer file.release()
	*all = append(*all, file)
	b := backend{kind: kind, open: func(file *io.SectionReader, _ OpenOptions) (*contents, error) { return nil, read(file) }}
	_, err = b.load(file.section(), OpenOptions{})
	return file, inFile(path, err)
}
