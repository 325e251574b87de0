package layout

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/model/family"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// This file has what the layouts of integer codes share. Each makes a [model.Grouped], and loads its bands.

// fields is a way to pack unsigned numbers into little-endian words of 32 bits, from the lowest bit up.
type fields struct {
	bits int
	// isAligned is set if no field straddles two words, and the bits that are left over in each are unused.
	isAligned bool
}

// words returns how many words hold n fields.
func (f fields) words(n int64) int64 {
	if f.isAligned {
		return container.CeilDiv(n, int64(32/f.bits))
	}
	return n/32*int64(f.bits) + container.CeilDiv(n%32*int64(f.bits), 32)
}

// place returns the word in which field i starts, and its lowest bit there.
func (f fields) place(i int64) (word int64, shift uint) {
	if f.isAligned {
		perWord := int64(32 / f.bits)
		return i / perWord, uint(i%perWord) * uint(f.bits)
	}
	return i * int64(f.bits) / 32, uint(i * int64(f.bits) % 32)
}

// at returns the field that starts at a bit of words[0]. The word that follows lies stride bytes on.
func (f fields) at(words []byte, shift uint, stride int64) byte {
	x := binary.LittleEndian.Uint32(words) >> shift
	if shift+uint(f.bits) > 32 {
		x |= binary.LittleEndian.Uint32(words[stride:]) << (32 - shift)
	}
	return byte(x & (1<<f.bits - 1))
}

// unpack gives each field of src a byte of dst.
func (f fields) unpack(dst, src []byte) {
	bits, mask := uint(f.bits), byte(1<<f.bits-1)
	var held uint64
	var count uint // of the bits that are held
	for i := range dst {
		if count < bits {
			if f.isAligned {
				held, count = 0, 0
			}
			held, count, src = held|uint64(binary.LittleEndian.Uint32(src))<<count, count+32, src[4:]
		}
		dst[i], held, count = byte(held)&mask, held>>(bits&63), count-bits
	}
}

// isReadAsStored reports whether the kernels take such fields. Others are unpacked to bytes.
func (f fields) isReadAsStored() bool { return f.bits == 4 || f.bits == 8 }

// describe completes g for rows of codes that are packed so.
func (f fields) describe(g *model.Grouped) {
	g.Bits, g.Packing, g.RowBytes = f.bits, simd.UnsignedBytes, g.Cols
	if f.isReadAsStored() {
		g.RowBytes = 4 * f.words(g.Cols)
	}
	if f.bits == 4 {
		g.Packing = simd.LowNibbleFirst
	}
}

// loadRows fills the codes of a band from a part that has its rows one after another.
func (f fields) loadRows(b *model.Band, codes *model.Stored, cols int64) error {
	size := 4 * f.words(cols)
	if f.isReadAsStored() {
		return codes.Fill(b.Codes, b.First*size)
	}
	packed := b.Stage(0, b.Rows*size)
	if err := codes.Fill(packed, b.First*size); err != nil {
		return err
	}
	for row := range b.Rows {
		f.unpack(b.Codes[row*cols:][:cols], packed[row*size:])
	}
	return nil
}

// integerName returns the DType of integer codes: "int4-g128", or "int8-channel" if a row is one group.
func integerName(g *model.Grouped) string {
	if g.Groups == 1 {
		return fmt.Sprintf("int%d-channel", g.Bits)
	}
	return fmt.Sprintf("int%d-g%d", g.Bits, g.GroupLen)
}

// isWideFloat reports whether s is f16, bf16 or f32, as the scales of integers are.
func isWideFloat(s *model.Stored) bool {
	return slices.Contains([]string{"f16", "bf16", "f32"}, s.DType)
}

func isMatrixOf(s *model.Stored, dtype string, rows, cols int64) bool {
	return s.DType == dtype && slices.Equal(s.Shape, []int64{rows, cols})
}

// misfitPart explains a part, other than the scales, whose type or shape does not go with the codes.
func (r *recognizer) misfitPart(c *candidate, part *model.Stored, dtype string, shape ...int64) *model.Fault {
	return r.Fault(model.BadScale, c.Name, "is %s %v, so %s should be %s %v, not %s %v", c.DType, c.Shape, quote(part.Name), dtype, shape, part.DType, part.Shape)
}

// undeclared explains codes that only a config can say the meaning of.
func (r *recognizer) undeclared(c *candidate, what string) *model.Fault {
	return r.Fault(model.UnknownLayout, c.Name, "is quantized with %s, which narrow decodes only if the %s of its model declares it", what, config.Name)
}

// newGrouped returns the tensor of integer codes that c is, unless it is past a limit, or a dense model would hold it transposed.
func (r *recognizer) newGrouped(c *candidate, layout, name string, shape []int64, g *model.Grouped) (*model.Tensor, *model.Fault) {
	t := model.NewGrouped(name, shape, layout, c.Stored, g)
	switch {
	case g.Cols > model.MaxGroupedRow || g.Groups > model.MaxGroups:
		return nil, r.Fault(model.UnknownLayout, c.Name, "has rows of %d codes in %d groups, past the limits of %d and %d",
			g.Cols, g.Groups, model.MaxGroupedRow, model.MaxGroups)
	case name != c.Name && r.stored[name] != nil:
		return nil, r.Fault(model.UnknownLayout, c.Name, "would be decoded as %s, but a tensor has that name", quote(name))
	case r.architecture().IsConv1D(t):
		return nil, r.unknown(c, layout+" in a Conv1D layer, whose weight is transposed")
	}
	return t, nil
}

// architecture knows what the config says, since the tensors are yet to be listed.
func (r *recognizer) architecture() *family.Architecture {
	if r.family == nil {
		r.family = family.Of(r.Model)
	}
	return r.family
}

// readSmall returns all the bytes of a part that describes the codes.
func (r *recognizer) readSmall(c *candidate, part *model.Stored) ([]byte, *model.Fault) {
	const limit = 4 << 10
	if refusal := r.needsNeighbours(c.Stored, []*model.Stored{part}); refusal != nil {
		return nil, refusal
	}
	if part.Bytes > limit {
		return nil, r.Fault(model.BadScale, c.Name, "%s has %d bytes, past the limit of %d", quote(part.Name), part.Bytes, limit)
	}
	// Nothing closes a damaged directory.
	if slices.ContainsFunc(r.Faults, func(f *model.Fault) bool { return f.Fatal }) {
		defer r.Release()
	}
	data := make([]byte, part.Bytes)
	if err := part.Fill(data, 0); err != nil {
		return nil, r.Fault(model.BadScale, c.Name, "%v", err)
	}
	return data, nil
}
