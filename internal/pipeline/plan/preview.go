package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
)

// Subject returns what runtimes would find at a path once the plan has been carried out.
func (p *Plan) Subject(path string) (*runtimes.Subject, error) {
	if p.Traits.IsLikeInput {
		s := runtimes.NewSubject(p.Model, p.Recipe.For)
		s.Types = map[*model.Tensor]string{}
		for _, step := range p.Steps {
			if step.IsConverted() {
				s.Types[step.Tensor] = p.typeInOwnKind(step)
			}
		}
		return s, nil
	}
	output, err := p.preview()
	if err != nil {
		return nil, err
	}
	_ = p.readBack.of(p, func() (*model.Model, error) { return output, nil }) // for CheckReadsBack to return
	output.FS, output.Path, output.Container = disk.FS, path, cmp.Or(output.Container, p.Traits.Container)
	s := runtimes.NewSubject(output, p.Recipe.For)
	if output.IsDirectory() {
		output.IndexName, s.ShardNames = p.Model.OutputIndexName(), nil
		for _, shard := range p.Model.Shards {
			s.ShardNames = append(s.ShardNames, p.Model.OutputName(shard.Name))
		}
	}
	return s, nil
}

func (p *Plan) typeInOwnKind(s Step) string {
	if s.IsQuantizing() && p.Recipe.Layout.IsDense {
		return p.ValueFormat(s.Tensor).String()
	}
	return s.To()
}

// preview is Preview for judging. Of the converted data it has only the global scales that are 1.
func (p *Plan) preview() (*model.Model, error) {
	nothing, one := bytes.NewReader(nil), bytes.NewReader(narrow.Cast[byte]([]float32{1}))
	return p.Preview(func(step int, h model.Header) io.ReaderAt {
		if p.HasUnitGlobalScale(p.Steps[step]) && h.Format == f32 && h.Len() == 1 {
			return one
		}
		return nothing
	})
}

// Preview returns the model that the plan would write, in one shard. Converted gives the data of what is not copied.
func (p *Plan) Preview(converted func(step int, h model.Header) io.ReaderAt) (*model.Model, error) {
	if p.Model.GGUF != nil && p.Traits.IsLikeInput {
		return p.previewGGUF(converted), nil
	}
	shard := new(model.Shard)
	shard.Metadata, _ = p.Metadata(p.Model.Metadata(), p.All())
	add := func(h model.Header, data io.ReaderAt) {
		shard.Tensors = append(shard.Tensors, &model.Stored{Header: h, Bytes: h.Size(), Data: data})
	}
	for i, s := range p.Steps {
		if s.Action == Copied {
			for _, c := range p.Copies(s) {
				add(c.To, c.From.Data)
			}
			continue
		}
		for _, h := range p.Headers(s) {
			var known io.ReaderAt
			if s.IsQuantizing() {
				known = layout.KnownData(p.Weight(s, 0), h)
			}
			add(h, cmp.Or(known, converted(i, h)))
		}
	}
	for _, marker := range p.Markers(p.Model.Shards...) {
		add(marker.To, marker.From.Data)
	}
	output := &model.Model{Shards: []*model.Shard{shard}, Component: p.Model.Component}
	if p.Traits.HasConfig {
		var err error
		output.Container, output.IsMistrals = model.Directory, p.Model.IsMistrals
		if output.Config, err = p.Config(); err == nil && p.HasModelOptConfig() {
			output.ModelOptConfig, err = p.ModelOptConfig(output.Config)
		}
		if err == nil {
			output.Quantization, err = layout.ReadQuantization(output)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", p.Model.Path, output.ConfigName(), err)
		}
	}
	layout.Describe(output, layout.Neighbours{})
	return output, nil
}

// previewGGUF keeps the input's keys, even those that say what type the file is.
func (p *Plan) previewGGUF(converted func(step int, h model.Header) io.ReaderAt) *model.Model {
	shard := &model.Shard{Metadata: p.Model.Metadata()}
	file := &model.GGUFModel{Keys: p.Model.GGUF.Keys, Types: map[*model.Stored]gguf.Type{}}
	add := func(stored *model.Stored, t gguf.Type) {
		if folded, isFolded := p.Model.GGUF.Folded[stored.Name]; isFolded {
			stored.Shape = folded
		}
		stored.InBlocks = t.BlockLen() != 1
		shard.Tensors, file.Types[stored] = append(shard.Tensors, stored), t
	}
	for i, s := range p.Steps {
		switch s.Action {
		case Dropped:
		case Copied:
			for _, part := range s.Tensor.Parts() {
				add(&model.Stored{Header: part.Header, Bytes: part.Bytes, Data: part.Data}, p.Model.GGUF.Types[part])
			}
		default:
			written := p.Headers(s)[0] // blocks are written as plain bytes
			t, _ := gguf.TypeNamed(p.typeInOwnKind(s))
			h := model.Header{Name: s.Tensor.Name, Format: written.Format, DType: t.String(), Shape: s.Tensor.Shape}
			add(&model.Stored{Header: h, Bytes: written.Size(), Data: converted(i, written)}, t)
		}
	}
	output := &model.Model{Container: model.GGUF, GGUF: file, Shards: []*model.Shard{shard}}
	layout.Describe(output, layout.Neighbours{})
	return output
}
