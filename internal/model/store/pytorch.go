package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/pytorch"
	"github.com/narrowfloat/narrow/internal/model"
)

// torchBackend reads PyTorch's files into the set's scratch space, which all the shards of a model share.
func (s *fileSet) torchBackend() backend {
	return backend{name: model.PyTorch, kind: container.PyTorch, open: func(file *io.SectionReader, o OpenOptions) (*contents, error) {
		return openTorch(file, pytorch.Options{Scratch: s.scratchSpace(), WithTraining: o.Stored})
	}}
}

func isBin(path string) bool { return strings.EqualFold(filepath.Ext(path), ".bin") }

// isTorchBin reports whether a file is read as PyTorch's though its extension is that of raw values too.
func isTorchBin(path string, file *io.SectionReader, o OpenOptions) bool {
	if o.hasFormat() || !isBin(path) {
		return false
	}
	kind := container.Identify(file, file.Size())
	return kind == container.PyTorch || kind == container.Zip
}

func openTorch(file *io.SectionReader, o pytorch.Options) (*contents, error) {
	checkpoint, err := pytorch.Read(file, file.Size(), o)
	if err != nil {
		return nil, err
	}
	tensors := checkpoint.Tensors
	c := &contents{tensors: make([]model.Header, len(tensors)), data: func(i int) io.ReaderAt { return tensors[i].Data }}
	for i, t := range tensors {
		d, isKnown := findDType(func(d dtype) bool { return d.torch == t.DType })
		h := d.tensor(t.Name, t.Shape)
		switch {
		case !isKnown:
			h = model.ByteHeader(t.Name, append(t.Shape, t.ItemSize))
			tensors[i].Data = opaqueData{t.Data, fmt.Sprintf("narrow has no type for torch's %s", t.DType)}
		case isPacked(h) && len(h.Shape) == 0:
			h.Shape = []int64{2}
		case isPacked(h): // torch counts the pairs
			h.Shape[len(h.Shape)-1] *= 2
		}
		if len(tensors) == 1 {
			h.Name = cmp.Or(h.Name, soleName)
		}
		if _, err := container.Elements(h.Shape); err != nil {
			return nil, tensorError(h.Name, "%w", err)
		}
		c.tensors[i] = h
	}
	if len(tensors) > 1 || tensors[0].Name != "" {
		c.metadata = map[string]string{"format": "pt"} // without it, older versions of transformers refuse a safetensors file
	}
	if names := checkpoint.Training; len(names) > 0 {
		c.warnings = append(c.warnings, "the state of the training run is left out: "+someOf(names))
	}
	if names := checkpoint.Others; len(names) > 0 {
		c.warnings = append(c.warnings, "entries that hold no tensor are left out: "+someOf(names))
	}
	return c, nil
}

// someOf quotes the first few names, and counts the rest.
func someOf(names []string) string {
	const most = 4
	quoted := slices.Clone(names[:min(len(names), most)])
	for i, name := range quoted {
		quoted[i] = quote(name)
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

func planTorch([]model.Header, map[string]string) (*plan, error) {
	return nil, errors.New("PyTorch's files are only read")
}
