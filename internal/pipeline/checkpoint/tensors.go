package checkpoint

import (
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/tensorfile"
)

// outputs returns the header of a file that holds the steps and the markers of the shards.
func (j *job) outputs(steps []*Step, shards ...*layout.Shard) []tensorfile.Tensor {
	tensors := make([]tensorfile.Tensor, 0, len(steps))
	for _, s := range steps {
		tensors = append(tensors, j.tensorsOf(s)...)
	}
	for _, shard := range shards {
		for _, marker := range j.markers[shard] {
			tensors = append(tensors, headerOf(marker))
		}
	}
	return tensors
}

// tensorsOf returns the tensors that a step writes.
func (j *job) tensorsOf(s *Step) (tensors []tensorfile.Tensor) {
	switch {
	case s.Action == Dropped:
	case s.Action == Copied:
		for _, part := range copiedParts(s.Tensor) {
			tensors = append(tensors, headerOf(part))
		}
	case s.matrices == nil:
		tensors = append(tensors, floatTensor(s.Tensor.Name, s.format, s.Tensor.Shape))
	default:
		for i := range s.matrices {
			if m := &s.matrices[i]; m.slot == 0 {
				tensors = append(tensors, j.partsOf(m)...)
			}
		}
	}
	return tensors
}

// copiedParts returns the stored tensors of t, with the markers of its layer.
func copiedParts(t *layout.Tensor) []*layout.Stored {
	parts := t.Parts()
	if t.Scaled != nil {
		for _, companion := range t.Scaled.Companions {
			if companion.Role == layout.Marker {
				parts = append(parts, companion)
			}
		}
	}
	return parts
}

func headerOf(s *layout.Stored) tensorfile.Tensor {
	if s.InBlocks {
		return byteTensor(s.Name, s.ByteShape())
	}
	return tensorfile.Tensor{Name: s.Name, Format: s.Format, DType: s.DType, Shape: s.Shape}
}

func floatTensor(name string, f narrow.Format, shape []int64) tensorfile.Tensor {
	return tensorfile.Tensor{Name: name, Format: f, DType: f.String(), Shape: shape}
}

func byteTensor(name string, shape []int64) tensorfile.Tensor {
	return tensorfile.Tensor{Name: name, DType: "u8", Shape: shape}
}

// partsOf returns the tensors that hold a quantized matrix: the elements, any scales, and any global scale.
func (j *job) partsOf(m *Matrix) []tensorfile.Tensor {
	t, scheme := m.tensor, j.Target.Scheme
	if j.Layout == Dense {
		return []tensorfile.Tensor{floatTensor(t.Name, j.denseFormatOf(t), t.Shape)}
	}
	if j.Layout == GGUF {
		return []tensorfile.Tensor{byteTensor(t.Name, []int64{ggufTypeOf(j.Target).Size(t.Len())})}
	}
	if j.Layout == ONNX {
		down, _ := scheme.Block().Grid(m.Rows, m.Cols)
		return []tensorfile.Tensor{floatTensor(t.Name, scheme.ElementFormat(), t.Shape), floatTensor(t.Name+scalesOf, t.Format(), []int64{down})}
	}
	var outer []int64
	rows := m.Rows
	switch last := len(t.Shape) - 1; {
	case j.Layout == GPTOSS:
		outer = t.Shape[:1]
	case m.Name == t.Name:
		outer, rows = t.Shape[:last-1], t.Shape[last-1]
	}
	shape := func(inner ...int64) []int64 { return slices.Concat(outer, inner) }
	down, across := scheme.Block().Grid(rows, m.Cols)
	elements := floatTensor(m.Name, scheme.ElementFormat(), shape(rows, m.Cols))
	scales := floatTensor(m.Name+"_scale", scheme.ScaleFormat(j.blockOptions(t)), shape(down, across))

	// Loaders refuse or misread safetensors' own types for FP4 and E8M0.
	if elements.Format.Width() < 8 {
		elements = byteTensor(m.Name+"_packed", shape(rows, elements.Format.Size(m.Cols)))
	}
	if scales.Format == narrow.FormatOf[narrow.E8M0]() {
		scales = byteTensor(scales.Name, scales.Shape)
	}
	switch {
	case j.Layout == DeepSeek:
		scales.Name += "_inv"
	case j.Layout == Comfy:
		scales.Shape = nil
	case j.Layout == GPTOSS:
		elements.Name, scales.Name = m.Name+"_blocks", m.Name+"_scales"
		elements.Shape = shape(rows, across, scheme.ElementFormat().Size(m.Cols/across))
	case scheme == block.FP8Tensor:
		scales.Shape = []int64{1}
	case scheme.HasGlobalScale():
		return []tensorfile.Tensor{elements, scales, floatTensor(m.Name+"_global_scale", f32, []int64{1})}
	}
	return []tensorfile.Tensor{elements, scales}
}

// denseFormatOf returns the format in which t's values are written when they have no scales.
func (j *job) denseFormatOf(t *layout.Tensor) narrow.Format {
	if t.Scaled == nil && dtypeNames[t.Format()] != "" {
		return t.Format()
	}
	return j.denseFormat
}

// blockOptions returns what is the same for every tile of a tensor.
func (j *job) blockOptions(t *layout.Tensor) block.Options {
	o := block.Options{ScaleRule: j.ScaleRule, Rounding: j.Converter.Rounding, Seed: j.Converter.Seed}
	// Loaders of compressed-tensors hold an FP8 scale in the model's type, and would round any other.
	// DequantizeLinear gives values of the scale's type.
	if f := j.denseFormatOf(t); f != f64 && (j.Layout == CompressedTensors || j.Layout == Dense || j.Layout == ONNX) {
		o.ScaleFormat = f
	}
	return o
}
