package layout

import (
	"io"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/container/onnx"
)

// An ONNXModel is the graph around the tensors of an ONNX file.
type ONNXModel struct {
	*onnx.Model
	File     io.ReaderAt
	External map[string]io.ReaderAt // by location
	Sources  map[*Stored]*onnx.Tensor
}

// DataOf returns the bytes of any tensor of the graph.
func (o *ONNXModel) DataOf(t *onnx.Tensor) *io.SectionReader {
	if t.External != nil {
		return o.Data(t, o.External[t.External.Location])
	}
	return o.Data(t, o.File)
}

// describeONNX makes a scaled or a refused tensor of each floating-point one that a DequantizeLinear takes.
func (m *Model) describeONNX() map[*Stored]*Tensor {
	byValue := map[string]*Stored{} // nil where sibling graphs use one name
	for s := range m.AllStored {
		name := m.ONNX.Sources[s].Name
		if _, taken := byValue[name]; taken {
			s = nil
		}
		byValue[name] = s
	}
	found := map[*Stored]*Tensor{}
	for s := range m.AllStored {
		ways := m.ONNX.Dequantizations(m.ONNX.Sources[s])
		if len(ways) == 0 || !s.IsFloat() || s.Format.Width() > 8 {
			continue
		}
		t, scales := &Tensor{Name: s.Name, Shape: s.Shape, Stored: s}, byValue[ways[0].Scale]
		if len(ways) == 1 && isFP8(s) && scales != nil && scales.IsFloat() && scales.Format.Width() >= 16 {
			t.Scaled = dequantized(s, scales, ways[0])
		}
		if found[s] = t; t.Scaled != nil {
			s.Role, scales.Role = Elements, Scale
		} else {
			s.Role, t.Refusal = Undecodable, m.fault(UnknownLayout, s.Name,
				"DequantizeLinear scales it by %s, but narrow decodes only FP8 with one constant scale, or with one for each index of the first or the last axis",
				quote(ways[0].Scale))
		}
	}
	return found
}

// dequantized returns how the scales apply to the elements, or nil if no Grid says so.
func dequantized(elements, scales *Stored, d onnx.Dequantization) *Scaled {
	s := &Scaled{Scheme: block.FP8Channel.String(), Layout: ONNX, Scales: scales, ElementFormat: elements.Format, ScaleFormat: scales.Format}
	shape, last := elements.Shape, int64(len(elements.Shape))-1
	if d.Axis < 0 {
		d.Axis += last + 1
	}
	switch {
	case d.BlockSize != 0:
		return nil
	case len(scales.Shape) == 0, scales.Len() == 1 && (d.Axis < 0 || d.Axis > last || shape[d.Axis] != 1):
		s.Scheme, s.Grid = block.FP8Tensor.String(), perSlice(shape, 0)
	case last >= 0 && d.Axis == 0 && scales.Len() == shape[0]:
		s.Grid = perSlice(shape, 1)
	case last >= 0 && d.Axis == last && scales.Len() == shape[last]:
		rows := container.Product(shape[:last])
		s.Grid, s.ByColumn = Grid{Rows: rows, Cols: shape[last], Block: Block{max(rows, 1), 1}}, true
	default:
		return nil
	}
	return s
}
