package layout

import (
	"io"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/onnx"
	"github.com/narrowfloat/narrow/internal/model"
)

// ONNXScales is added to the name of a tensor for that of its scales, whose real name the graph chooses.
const ONNXScales = "\x00scales"

// ONNX is FP8 in the tensor's own shape, under a DequantizeLinear. That gives values of the scales' type.
var ONNX = register(&Layout{
	Name: model.ONNX, Container: model.ONNX, order: 7,

	describe: describeONNX,

	Schemes: []block.Scheme{block.FP8Tensor, block.FP8Channel}, ScalesInValueFormat: true,
	parts: func(w *Weight) []model.Header {
		down, _ := w.Scheme.Block().Grid(w.Rows, w.Cols)
		return []model.Header{
			model.FloatHeader(w.Name, w.Scheme.ElementFormat(), w.Tensor.Shape),
			model.FloatHeader(w.Name+ONNXScales, w.ScaleFormat, []int64{down}),
		}
	},
	room: func(_ *Weight, rows, cols int64) int64 { return roomForColumns(rows, cols) },
	put: func(parts []io.WriterAt, w *Weight, at Tile, m *block.Matrix, room []byte) error {
		if !w.IsTransposed() {
			return putRowByRow(parts, w, at, m)
		}
		if err := putColumns(parts[0], w, at, m.Elements, room); err != nil {
			return err
		}
		_, err := parts[1].WriteAt(m.Scales.Bytes(), w.ScaleFormat.Size(at.Top))
		return err
	},
})

// describeONNX makes a quantized or a refused tensor of each floating-point one that a DequantizeLinear takes.
func describeONNX(m *model.Model, _ map[string]*model.Stored) map[*model.Stored]*model.Tensor {
	g := onnxGraph{m, map[string]*model.Stored{}, map[string]*model.Stored{}}
	var codes []*model.Stored
	for s := range m.AllStored {
		source := m.ONNX.Sources[s]
		addOnce(g.byValue, source.Name, s)
		if ways := m.ONNX.Dequantizations(source); len(ways) > 0 && s.IsFloat() && s.Format.Width() <= 8 {
			codes = append(codes, s)
			addOnce(g.byResult, ways[0].Result, s)
		}
	}
	found := map[*model.Stored]*model.Tensor{}
	for _, s := range codes {
		ways := m.ONNX.Dequantizations(m.ONNX.Sources[s])
		if scaled := g.scaled(s); scaled != nil {
			found[s] = model.NewScaled(s.Name, s.Shape, model.ONNX, s, scaled)
		} else {
			found[s] = model.NewRefused(s, m.Fault(model.UnknownLayout, s.Name,
				"DequantizeLinear scales it by %s, but narrow decodes only FP8 and FP4 with constant scales: "+
					"one in all, one for each index of the first or the last axis, or one for each block", quote(ways[0].Scale)))
		}
	}
	// The scales of NVFP4 are codes themselves, so their role comes last.
	for s, t := range found {
		if t.IsQuantized() {
			s.Role = model.Elements
		}
	}
	for _, t := range found {
		for _, part := range t.Parts()[1:] {
			part.Role = model.Scale
		}
	}
	return found
}

// An onnxGraph finds stored tensors by the names of values. An entry is nil where sibling graphs use one name.
type onnxGraph struct {
	*model.Model
	byValue  map[string]*model.Stored
	byResult map[string]*model.Stored // the codes, by the name of what a DequantizeLinear makes of them
}

func addOnce(byName map[string]*model.Stored, name string, s *model.Stored) {
	if _, taken := byName[name]; taken {
		s = nil
	}
	byName[name] = s
}

// scaled returns how a DequantizeLinear scales some elements, or nil if narrow cannot say.
func (g onnxGraph) scaled(elements *model.Stored) *model.Scaled {
	ways := g.ONNX.Dequantizations(g.ONNX.Sources[elements])
	if len(ways) != 1 || !isFP8(elements) && elements.Format != e2m1 {
		return nil
	}
	d := ways[0]
	if scales := g.byValue[d.Scale]; scales != nil && scales.IsFloat() && (scales.Format.Width() >= 16 || scales.Format == e8m0) {
		return dequantized(elements, scales, d)
	}
	// NVFP4 takes two nodes, the first of which applies the global scale to the others.
	scales := g.byResult[d.Scale]
	if scales == nil || scales.Format != e4m3fn || elements.Format != e2m1 || d.BlockSize == 0 {
		return nil
	}
	first := g.ONNX.Dequantizations(g.ONNX.Sources[scales])
	global, s := g.byValue[first[0].Scale], dequantized(elements, scales, d)
	if s == nil || len(first) != 1 || global == nil || global.Format != f32 || global.Len() != 1 {
		return nil
	}
	s.Scheme, s.Global = block.NVFP4, global
	return s
}

// dequantized returns how the scales apply to the elements, or nil if no Grid says so.
func dequantized(elements, scales *model.Stored, d onnx.Dequantization) *model.Scaled {
	s := &model.Scaled{Scheme: block.FP8Channel, Scales: scales, ElementFormat: elements.Format, ScaleFormat: scales.Format}
	shape, last := elements.Shape, int64(len(elements.Shape))-1
	if d.Axis < 0 {
		d.Axis += last + 1
	}
	switch {
	case d.BlockSize != 0:
		return inBlocks(s, shape, d)
	case len(scales.Shape) == 0, scales.Len() == 1 && (d.Axis < 0 || d.Axis > last || shape[d.Axis] != 1):
		s.Scheme, s.Grid = block.FP8Tensor, model.PerSlice(shape, 0)
	case last >= 0 && d.Axis == 0 && scales.Len() == shape[0]:
		s.Grid = model.PerSlice(shape, 1)
	case last >= 0 && d.Axis == last && scales.Len() == shape[last]:
		rows := container.Product(shape[:last])
		s.Grid, s.ByColumn = model.PerColumn([]int64{rows, shape[last]}, rows), true
	default:
		return nil
	}
	return s
}

// inBlocks completes s for blocks along one axis, the last of which may be short. It returns nil if the scales do not fit.
func inBlocks(s *model.Scaled, shape []int64, d onnx.Dequantization) *model.Scaled {
	if d.BlockSize < 0 || d.Axis < 0 || d.Axis >= int64(len(shape)) {
		return nil
	}
	want, size := slices.Clone(shape), max(min(d.BlockSize, shape[d.Axis]), 1)
	if want[d.Axis] = container.CeilDiv(shape[d.Axis], size); !slices.Equal(s.Scales.Shape, want) {
		return nil
	}
	if inner := container.Product(shape[d.Axis+1:]); inner == 1 {
		s.Grid, _ = model.Tiled(shape[:d.Axis+1], model.Block{Rows: 1, Cols: size})
	} else {
		s.Grid, s.ByColumn = model.PerColumn([]int64{shape[d.Axis], inner}, size), true
	}
	s.Scheme = block.FP8Block
	for _, mx := range []block.Scheme{block.MXFP8, block.MXFP8E5M2, block.MXFP4} {
		if s.ScaleFormat == e8m0 && s.ElementFormat == mx.ElementFormat() && d.BlockSize == model.BlockOf(mx).Cols {
			s.Scheme = mx
		}
	}
	return s
}
