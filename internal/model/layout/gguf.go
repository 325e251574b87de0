package layout

import (
	"io"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container/gguf"
	"github.com/narrowfloat/narrow/internal/model"
)

// GGUF keeps each block's scale beside its elements, in one stored tensor.
var GGUF = register(&Layout{
	Name: model.GGUF, Container: model.GGUF, order: 6,

	describe: describeGGUF,

	Schemes: []block.Scheme{block.Q8_0, block.MXFP4, block.NVFP4}, HasNoGlobalScale: true,
	parts: func(w *Weight) []model.Header {
		return []model.Header{model.ByteHeader(w.Name, []int64{ggufTypeOf(w).Size(w.Tensor.Len())})}
	},
	room: func(w *Weight, rows, cols int64) int64 { return ggufTypeOf(w).Size(rows * cols) },
	put: func(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
		gguf.Join(room, ggufTypeOf(w), m.Elements.Bytes(), m.Scales.Bytes())
		return PutBlocks(parts[0], w, at, room)
	},
})

func ggufTypeOf(w *Weight) gguf.Type {
	t, _ := gguf.TypeNamed(w.TypeName())
	return t
}

// PutBlocks writes a tile of a weight, which is in the blocks of GGUF already, to the weight's one part.
func PutBlocks(out io.WriterAt, w *Weight, at Tile, blocks []byte) error {
	t, runs := ggufTypeOf(w), at.Rows
	if int64(at.Cols) == w.Cols {
		runs = 1 // whole rows follow one another
	}
	size := len(blocks) / runs
	for r := range runs {
		if _, err := out.WriteAt(blocks[r*size:][:size], t.Size((w.Slot*w.Rows+at.Top+int64(r))*w.Cols+at.Left)); err != nil {
			return err
		}
	}
	return nil
}

// describeGGUF makes a quantized or a refused tensor of each one that is stored in blocks.
func describeGGUF(m *model.Model, byName map[string]*model.Stored) map[*model.Stored]*model.Tensor {
	found := map[*model.Stored]*model.Tensor{}
	for s := range m.AllStored {
		switch kind := m.GGUF.Types[s]; {
		case !s.InBlocks:
		case kind.HasScales():
			found[s] = partBlocks(s, kind)
			findGlobalScale(found[s], byName)
		default:
			if found[s] = model.NewGGML(s); found[s] == nil {
				found[s] = model.NewRefused(s, m.Fault(model.UnknownLayout, s.Name, "is %s, which narrow cannot decode", s.DType))
			}
		}
	}
	m.GGUF.Folded = map[string][]int64{}
	for _, key := range m.GGUF.Keys {
		if name, isShape := strings.CutPrefix(key.Name, "comfy.gguf.orig_shape."); isShape && byName[name] != nil {
			unfold(m, found, byName[name], key)
		}
	}
	return found
}

// unfold gives a tensor the shape that ComfyUI's converter has recorded, having cut it into rows of 256 to fit the blocks.
func unfold(m *model.Model, found map[*model.Stored]*model.Tensor, s *model.Stored, key gguf.Key) {
	const mostDimensions = 8
	shape, _ := key.Ints(mostDimensions)
	switch t := found[s]; {
	case t != nil && t.Refusal != nil, s.Role == model.Scale, m.GGUF.Folded[s.Name] != nil:
	case !hasLength(shape, s.Len()):
		if t != nil {
			for _, part := range slices.Concat(t.Parts(), t.Companions) {
				part.Role = model.Plain
			}
		}
		found[s] = model.NewRefused(s, m.Fault(model.BadConfig, s.Name, "is %v, but the key %s is no shape of as many elements", s.Shape, quote(key.Name)))
	case t != nil:
		m.GGUF.Folded[s.Name], t.Shape = s.Shape, shape
	default:
		m.GGUF.Folded[s.Name], s.Shape = s.Shape, shape
	}
}

// hasLength reports whether a shape that is not empty has n elements. It cannot overflow.
func hasLength(shape []int64, n int64) bool {
	for _, size := range shape {
		if size <= 0 || n%size != 0 {
			return false
		}
		n /= size
	}
	return len(shape) > 0 && n == 1
}

// partBlocks returns a tensor whose elements and scales read as if they were stored apart.
func partBlocks(blocks *model.Stored, kind gguf.Type) *model.Tensor {
	scheme, _ := block.ParseScheme(kind.String())
	grid, scaleShape := model.Tiled(blocks.Shape, model.BlockOf(scheme))
	s := &model.Scaled{Scheme: scheme, Blocks: blocks, Grid: grid, ElementFormat: scheme.ElementFormat(), ScaleFormat: scheme.ScaleFormat(block.Options{})}
	elements, scales := gguf.Part(kind, io.NewSectionReader(blocks.Data, 0, blocks.Bytes))
	blocks.Role = model.Elements
	s.Scales = &model.Stored{Header: model.FloatHeader(blocks.Name, s.ScaleFormat, scaleShape),
		Bytes: scales.Size(), Data: scales, Shard: blocks.Shard, Role: model.Scale}
	return model.NewScaled(blocks.Name, blocks.Shape, model.GGUF, &model.Stored{Header: model.FloatHeader(blocks.Name, s.ElementFormat, blocks.Shape),
		Bytes: elements.Size(), Data: elements, Shard: blocks.Shard, Role: model.Elements}, s)
}

// findGlobalScale finds that of NVFP4, which llama.cpp's converter keeps beside the weight: one, or one for each expert.
// narrow never writes such a scale, since whether llama.cpp applies it is up to the code of each architecture.
func findGlobalScale(t *model.Tensor, byName map[string]*model.Stored) {
	layer, isWeight := strings.CutSuffix(t.Name, ".weight")
	s, global := t.Scaled, byName[layer+".scale"]
	if !isWeight || !s.Scheme.HasGlobalScale() || global == nil || global.Format != f32 {
		return
	}
	if len(t.Shape) == 3 && slices.Equal(global.Shape, t.Shape[:1]) && t.Len() > 0 {
		s.Grid.Rows = t.Shape[1]
	} else if global.Len() != 1 {
		return
	}
	s.Global, global.Role = global, model.Scale
	if input := byName[layer+".input_scale"]; input != nil && input.IsFloat() {
		t.Companions, input.Role = []*model.Stored{input}, model.ActivationScale
	}
}
