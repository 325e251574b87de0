package model

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// NewGGML returns the tensor that is stored in blocks of one of ggml's integer types, or nil if its type is not one that is decoded.
func NewGGML(blocks *Stored) *Tensor {
	kind := simd.GGMLTypeNamed(blocks.DType)
	if kind == nil {
		return nil
	}
	blocks.Role = Elements
	t := &Tensor{Name: blocks.Name, Shape: blocks.Shape, Layout: GGUF, Stored: blocks}
	t.Decoder = ggmlDecoder{t, kind}
	return t
}

type ggmlDecoder struct {
	t    *Tensor
	kind *simd.GGMLType
}

func (d ggmlDecoder) DType() string       { return d.kind.Name }
func (ggmlDecoder) Format() narrow.Format { return f32 }
func (d ggmlDecoder) Parts() []*Stored    { return []*Stored{d.t.Stored} }

func (d ggmlDecoder) Decode(dst narrow.Array, start int64) error {
	return inUnits(dst, start, d.t.Len(), int64(d.kind.Len), d.decodeBlocks)
}

func (d ggmlDecoder) decodeBlocks(dst []float32, first int64, buffers *scratch, stream bool) error {
	size := d.kind.Size
	blocks := resize(&buffers.elements, len(dst)/d.kind.Len*size)
	if err := d.t.Stored.Fill(blocks, first*int64(size)); err != nil {
		return err
	}
	if simd.Active.DecodeGGML(dst, blocks, d.kind, stream) {
		return nil
	}
	for block := range slices.Chunk(blocks, size) {
		for _, at := range d.kind.Scales {
			if scale := f16.Decode(uint64(binary.LittleEndian.Uint16(block[at:]))); math.IsNaN(scale) || math.IsInf(scale, 0) {
				return d.t.model().Fault(BadScale, d.t.Name, "the scale of its block at index %s is %g", spell.Position(d.t.Shape, first*int64(d.kind.Len)), scale)
			}
		}
		first++
	}
	panic("model: the kernel has refused finite scales")
}
