package store

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
)

// readGGUF describes a file or, if it is one part of a split model, all the parts.
func readGGUF(m *model.Model, files *fileSet) (warnings []string, err error) {
	named, err := openGGUFPart(m.Path, files)
	if err != nil {
		return nil, err
	}
	paths, err := named.split.Paths(m.Path)
	if err != nil {
		return nil, inFile(m.Path, err)
	}
	m.GGUF = &model.GGUFModel{Types: map[*model.Stored]gguf.Type{}}
	homes := map[string]string{}
	for i, path := range paths {
		part := named
		if path != m.Path {
			if part, err = openGGUFPart(path, files); err != nil {
				return nil, fmt.Errorf("%w (part %d of the split model %s)", err, i+1, m.Path)
			}
		}
		if s := part.split; s.Index != int64(i) || s.Count != int64(len(paths)) {
			return nil, fmt.Errorf("%s: its keys say that it is part %d of %d", path, s.Index+1, s.Count)
		}
		shard := part.shard(m.GGUF)
		if m.Shards = append(m.Shards, shard); i == 0 {
			m.GGUF.Keys = part.WholeKeys()
			shard.Metadata = ggufMetadata(m.GGUF.Keys)
		}
		for _, s := range shard.Tensors {
			if home, taken := homes[s.Name]; taken {
				return nil, inFile(path, tensorError(s.Name, "duplicate name; it is in %s too", home))
			}
			homes[s.Name] = shard.Name
		}
		if len(homes) > container.MaxTensors {
			return nil, fmt.Errorf("%s: the parts have more tensors than the limit of %d", m.Path, container.MaxTensors)
		}
	}
	if stated := named.split.Tensors; stated != 0 && stated != int64(len(homes)) {
		return nil, fmt.Errorf("%s: its keys give the split model %d tensors, but the parts have %d", m.Path, stated, len(homes))
	}
	return nil, nil
}

type ggufPart struct {
	*gguf.Header
	split gguf.Split
	file  *lazyFile
}

func openGGUFPart(path string, files *fileSet) (p ggufPart, err error) {
	p.file, err = files.parse(path, container.GGUF, func(file *io.SectionReader) (err error) {
		if p.Header, err = gguf.ReadHeader(file, file.Size()); err == nil {
			p.split, err = p.Split()
		}
		return err
	})
	return p, err
}

func (p ggufPart) shard(into *model.GGUFModel) *model.Shard {
	path := p.file.path
	shard := &model.Shard{Name: filepath.Base(path), Path: path, Size: p.file.info.Size()}
	for _, t := range p.Tensors {
		d, plain := dtypeNamed(t.Type.String())
		s := &model.Stored{Header: model.Header{Name: t.Name, Format: d.format, DType: t.Type.String(), Shape: t.Shape}, Bytes: t.Size, InBlocks: !plain,
			Data: namedReader{io.NewSectionReader(p.file, t.Offset, t.Size), path}}
		shard.Tensors, into.Types[s] = append(shard.Tensors, s), t.Type
	}
	return shard
}

// ggufMetadata leaves out the arrays, which are mostly a tokenizer's vocabulary.
func ggufMetadata(keys []gguf.Key) map[string]string {
	metadata := map[string]string{}
	for _, k := range keys {
		if text, ok := k.Text(); ok {
			metadata[strings.ToValidUTF8(k.Name, "\ufffd")] = strings.ToValidUTF8(text, "\ufffd")
		}
	}
	return metadata
}

func planGGUF([]model.Header, map[string]string) (*plan, error) {
	return nil, errors.New("GGUF output needs GGUF input, for the keys that describe the model")
}
