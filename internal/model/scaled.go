package model

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/spell"
)

// Scaled says how the values of a tensor follow from its parts: element × (scale × or ÷ global), in float32.
type Scaled struct {
	Scheme block.Scheme // the FP8 schemes stand for elements of any FP8 or FP4 format, in blocks of any size

	Scales *Stored
	Global *Stored // nil but for nvfp4; in GGUF it may be absent, or have a value for each matrix of the Grid
	// Blocks is the one stored tensor that the elements and the scales are views of, as in GGUF, or nil.
	Blocks *Stored
	// Swizzled is the stored tensor that Scales is a view of, if that has them in the tiles that tensor cores read.
	Swizzled *Stored
	// Codes is a view of the elements in C order, if they are stored in another, or nil.
	Codes *Stored
	// InputFactors has a further factor for each column, which the layer applies to its input, or is nil.
	InputFactors *Stored
	// ByColumn is set if the blocks run down the columns, and are one element wide.
	ByColumn bool
	// Divides is set if the scales are divided by Global rather than multiplied.
	Divides bool
	// Transposed is set if the last two dimensions of the Tensor are stored the other way round, as for the
	// experts of gpt-oss, which transformers holds as [experts, inputs, outputs] once they are dense.
	Transposed bool

	ElementFormat, ScaleFormat narrow.Format // whatever type they are stored as
	Grid                       Grid
}

// NewScaled returns the tensor that has the given elements, and is stored in the named layout.
func NewScaled(name string, shape []int64, layout string, elements *Stored, s *Scaled) *Tensor {
	t := &Tensor{Name: name, Shape: shape, Layout: layout, Stored: elements, Scaled: s}
	if t.Decoder = (scaledDecoder{t}); s.Transposed {
		t.Decoder = transposedDecoder{scaledDecoder{t}, t.Untransposed()}
	} else if s.InputFactors != nil {
		t.Decoder = foldedDecoder{scaledDecoder{t}}
	}
	return t
}

// Scheme returns that of a quantized tensor. It is zero for one that is dense, or in a form that is no scheme.
func (t *Tensor) Scheme() block.Scheme {
	if g := t.Grouped(); g != nil {
		return g.Scheme
	}
	if t.Scaled != nil {
		return t.Scaled.Scheme
	}
	return 0
}

type scaledDecoder struct{ t *Tensor }

func (d scaledDecoder) DType() string {
	s := d.t.Scaled
	if reach, isFP8 := strings.CutPrefix(s.Scheme.String(), "fp8"); isFP8 && s.ElementFormat == e2m1 {
		return "fp4" + reach
	}
	return s.Scheme.String()
}

func (scaledDecoder) Format() narrow.Format { return f32 }

// Parts returns the elements and the scales, or their Blocks, and then any global scale and input factors.
func (d scaledDecoder) Parts() []*Stored {
	s := d.t.Scaled
	parts := []*Stored{d.t.Stored, cmp.Or(s.Swizzled, s.Scales)}
	if s.Blocks != nil {
		parts = []*Stored{s.Blocks}
	}
	for _, part := range [...]*Stored{s.Global, s.InputFactors} {
		if part != nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// codes returns the elements of a quantized tensor, in C order.
func (t *Tensor) codes() *Stored {
	if t.Scaled == nil {
		return t.Stored
	}
	return cmp.Or(t.Scaled.Codes, t.Stored)
}

func (d scaledDecoder) Decode(dst narrow.Array, start int64) error {
	return inSteps(dst, start, d.t.Len(), d.t.Scaled.ElementFormat, d.decodeAligned)
}

func (d scaledDecoder) decodeAligned(dst narrow.Array, start int64, buffers *scratch) error {
	t, s := d.t, d.t.Scaled
	elements, err := t.codes().array(&buffers.elements, s.ElementFormat, start, dst.Len())
	if err != nil {
		return err
	}
	if s.splitsBytes() {
		elements = widened(elements, buffers)
	}
	var m block.Matrix
	for done := 0; done < dst.Len(); done += m.Elements.Len() {
		p := s.Grid.piece(start+int64(done), int64(dst.Len()-done))
		if done == 0 || s.Global != nil && s.Global.Len() > 1 {
			if m.Global, err = s.globalScaleOf(p.matrix); err != nil {
				return err
			}
		}
		end := done + p.rows*p.cols
		m.Rows, m.Cols, m.Block, m.Elements = p.rows, p.cols, p.block, elements.Slice(done, end)
		if err := t.readScales(&m, &buffers.scales, p.firstScale, int(p.scales)); err != nil {
			return err
		}
		if s.ByColumn {
			dequantizeColumns(dst.Slice(done, end), &m, buffers)
		} else {
			Dequantize(dst.Slice(done, end), &m)
		}
	}
	return nil
}

// Dequantize is [block.Dequantize] into an array of f16, bf16, f32 or f64.
func Dequantize(dst narrow.Array, m *block.Matrix) {
	switch dst.Format() {
	case f16:
		block.Dequantize(narrow.Cast[narrow.F16](dst.Bytes()), m)
	case bf16:
		block.Dequantize(narrow.Cast[narrow.BF16](dst.Bytes()), m)
	case f32:
		block.Dequantize(narrow.Cast[float32](dst.Bytes()), m)
	default:
		block.Dequantize(narrow.Cast[float64](dst.Bytes()), m)
	}
}

// splitsBytes reports whether a row or a block of FP4 may start inside a byte.
func (s *Scaled) splitsBytes() bool {
	return s.ElementFormat == e2m1 && (s.Grid.Cols%2 != 0 || s.Grid.Block.Cols%2 != 0)
}

// widened returns the same values, with a byte for each.
func widened(elements narrow.Array, s *scratch) narrow.Array {
	wide := narrow.ArrayOf(e4m3fn, resize(&s.wide, elements.Len()), elements.Len())
	narrow.Transcode(wide, elements, narrow.Mode{})
	return wide
}

// dequantizeColumns is Dequantize where each column has its own scales, and the kernels would take one element a call.
func dequantizeColumns(dst narrow.Array, m *block.Matrix, s *scratch) {
	n := m.Elements.Len()
	s.floats = slices.Grow(s.floats[:0], n+m.Scales.Len())[:n+m.Scales.Len()]
	values, scales := s.floats[:n], s.floats[n:]
	narrow.Unpack(values, m.Elements, narrow.Mode{})
	narrow.Unpack(scales, m.Scales, narrow.Mode{})
	if m.Global.Op == block.GlobalMultiply {
		for i := range scales {
			scales[i] *= m.Global.Scale
		}
	}
	for band := range slices.Chunk(values, m.Block.Rows*m.Cols) {
		multiplyColumns(band, scales[:m.Cols])
		scales = scales[m.Cols:]
	}
	narrow.Pack(dst, values, narrow.Mode{})
}

// readScales completes m with n scales from the given index on, and checks them.
func (t *Tensor) readScales(m *block.Matrix, buffer *[]byte, first int64, n int) (err error) {
	if m.Scales, err = t.Scaled.Scales.array(buffer, t.Scaled.ScaleFormat, first, n); err != nil {
		return err
	}
	if m.Scales.Format().Width() > 32 {
		wide := m.Scales
		m.Scales = narrow.NewArray(f32, n)
		narrow.Transcode(m.Scales, wide, narrow.Mode{})
	}
	if err := m.CheckScales(); err != nil {
		if bad, ok := errors.AsType[*block.ScaleError](err); ok {
			return t.badScale(bad, first)
		}
		return t.Errorf("%v", err)
	}
	return nil
}

// badScale describes an error in a run of scales that starts at the given index.
func (t *Tensor) badScale(bad *block.ScaleError, first int64) *Fault {
	if bad.Index < 0 {
		return t.model().Fault(BadScale, t.Name, "its global scale %s is %g", quote(t.Scaled.Global.Name), bad.Value)
	}
	scales := t.Scaled.Scales
	return t.model().Fault(BadScale, t.Name, "its scale %s is %g at index %s",
		quote(scales.Name), bad.Value, spell.Position(scales.Shape, first+int64(bad.Index)))
}

func (s *Scaled) globalScaleOf(matrix int64) (block.Global, error) {
	if s.Global == nil {
		return block.Global{}, nil
	}
	value, err := s.Global.array(new([]byte), s.Global.Format, min(matrix, s.Global.Len()-1), 1)
	if err != nil {
		return block.Global{}, err
	}
	if s.Divides {
		return block.Global{Op: block.GlobalDivide, Scale: float32(value.At(0))}, nil
	}
	return block.Global{Op: block.GlobalMultiply, Scale: float32(value.At(0))}, nil
}
