package layout

import (
	"io"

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
	room: func(_ *Weight, rows, _ int64) int64 { return rows },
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
	byValue := map[string]*model.Stored{} // nil where sibling graphs use one name
	for s := range m.AllStored {
		name := m.ONNX.Sources[s].Name
		if _, taken := byValue[name]; taken {
			s = nil
		}
		byValue[name] = s
	}
	found := map[*model.Stored]*model.Tensor{}
	for s := range m.AllStored {
		ways := m.ONNX.Dequantizations(m.ONNX.Sources[s])
		if len(ways) == 0 || !s.IsFloat() || s.Format.Width() > 8 {
			continue
		}
		var scaled *model.Scaled
		if scales := byValue[ways[0].Scale]; len(ways) == 1 && isFP8(s) && scales != nil && scales.IsFloat() && scales.Format.Width() >= 16 {
			scaled = dequantized(s, scales, ways[0])
		}
		if scaled == nil {
			found[s] = model.NewRefused(s, m.Fault(model.UnknownLayout, s.Name,
				"DequantizeLinear scales it by %s, but narrow decodes only FP8 with one constant scale, or with one for each index of the first or the last axis",
				quote(ways[0].Scale)))
			continue
		}
		found[s], s.Role, scaled.Scales.Role = model.NewScaled(s.Name, s.Shape, model.ONNX, s, scaled), model.Elements, model.Scale
	}
	return found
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
		return nil
	case len(scales.Shape) == 0, scales.Len() == 1 && (d.Axis < 0 || d.Axis > last || shape[d.Axis] != 1):
		s.Scheme, s.Grid = block.FP8Tensor, model.PerSlice(shape, 0)
	case last >= 0 && d.Axis == 0 && scales.Len() == shape[0]:
		s.Grid = model.PerSlice(shape, 1)
	case last >= 0 && d.Axis == last && scales.Len() == shape[last]:
		rows := container.Product(shape[:last])
		s.Grid, s.ByColumn = model.Grid{Rows: rows, Cols: shape[last], Block: model.Block{Rows: max(rows, 1), Cols: 1}}, true
	default:
		return nil
	}
	return s
}
