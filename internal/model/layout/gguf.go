package layout

import (
	"io"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/gguf"
)

// A GGUFModel is what a GGUF file, or the parts of a split one, have besides their tensors.
type GGUFModel struct {
	Keys  []gguf.Key
	Types map[*Stored]gguf.Type
}

var ggufSchemes = map[gguf.Type]block.Scheme{gguf.Q8_0: block.Q8_0, gguf.MXFP4: block.MXFP4, gguf.NVFP4: block.NVFP4}

// describeGGUF makes a scaled or a refused tensor of each one that is stored in blocks.
func (m *Model) describeGGUF() map[*Stored]*Tensor {
	found := map[*Stored]*Tensor{}
	for s := range m.AllStored {
		if !s.InBlocks {
			continue
		}
		t := &Tensor{Name: s.Name, Shape: s.Shape, Stored: s}
		if found[s] = t; m.GGUF.Types[s].HasScales() {
			m.partBlocks(t)
		} else {
			s.Role, t.Refusal = Undecodable, m.fault(UnknownLayout, s.Name, "is %s, which narrow cannot decode", s.DType)
		}
	}
	return found
}

// partBlocks gives t elements and scales that read as if they were stored apart.
func (m *Model) partBlocks(t *Tensor) {
	record, kind := t.Stored, m.GGUF.Types[t.Stored]
	scheme := ggufSchemes[kind]
	grid, scaleShape := tiled(t.Shape, blockOf(scheme))
	elements, scales := gguf.Part(kind, io.NewSectionReader(record.Data, 0, record.Size))
	s := &Scaled{
		Scheme: scheme.String(), Layout: GGUF, Blocks: record, Grid: grid,
		ElementFormat: scheme.ElementFormat(), ScaleFormat: scheme.ScaleFormat(block.Options{}),
	}
	s.Scales = &Stored{Name: t.Name, Format: s.ScaleFormat, DType: s.ScaleFormat.String(), Shape: scaleShape,
		Size: scales.Size(), Data: scales, Shard: record.Shard, Role: Scale}
	t.Stored = &Stored{Name: t.Name, Format: s.ElementFormat, DType: s.ElementFormat.String(), Shape: t.Shape,
		Size: elements.Size(), Data: elements, Shard: record.Shard, Role: Elements}
	t.Scaled, record.Role = s, Elements

	// llama.cpp's converter keeps the global scale of NVFP4 beside the weight: one, or one for each expert.
	layer, isWeight := strings.CutSuffix(t.Name, ".weight")
	global := m.stored[layer+".scale"]
	if !isWeight || !scheme.HasGlobalScale() || global == nil || global.Format != f32 {
		return
	}
	if len(t.Shape) == 3 && slices.Equal(global.Shape, t.Shape[:1]) && t.Len() > 0 {
		s.Grid.Rows = t.Shape[1]
	} else if global.Len() != 1 {
		return
	}
	s.Global, global.Role = global, Scale
	if input := m.stored[layer+".input_scale"]; input != nil && input.IsFloat() {
		s.Companions, input.Role = []*Stored{input}, ActivationScale
	}
}

// ByteShape returns the shape that a tensor in blocks has as bytes: its own but for the length of the rows,
// or one dimension if its type is not known and the rows do not come out even.
func (s *Stored) ByteShape() []int64 {
	outer := s.Shape[:max(len(s.Shape)-1, 0)]
	if rows := container.Product(outer); rows > 0 && s.Size%rows == 0 {
		return append(slices.Clone(outer), s.Size/rows)
	}
	return []int64{s.Size}
}
