package layout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// This file reads the integers of compressed-tensors: "weight" in i8, or "weight_packed" in i32. A packed code or
// zero point is stored with half its range added, so that it has no sign.

// compressedIntegers are the parts of such a weight. The last three may be nil.
type compressedIntegers struct {
	codes, scales, zeros, order, storedShape *model.Stored

	shape   []int64
	packing fields // of the codes and of zero points in i32; its bits are 0 if the codes are i8
	// hasRivals is set if several groups of the config may be meant. Then only storedShape shows the length of a row:
	// 4 bits in groups of 64 have the very shapes of 8 bits in groups of 32.
	hasRivals bool
	model.Grouped
}

func isCompressedInteger(c *candidate) bool {
	return c.DType == "i32" && c.ending() == "_packed" || c.DType == "i8" && c.ending() == ""
}

func recognizeCompressedIntegers(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	w := &compressedIntegers{
		codes: c.Stored, scales: c.part(c.name + "_scale"), zeros: c.part(c.name + "_zero_point"),
		order: c.part(c.name + "_g_idx"), storedShape: c.part(c.name + "_shape"), shape: c.Shape,
	}
	declared, isDeclared := r.integerGroups(c.Stored)
	switch {
	case !isDeclared && c.DType == "i8": // many layouts have these names, and some rotate the weights
		return nil, r.unknown(c, "8-bit integers")
	case !isDeclared:
		return nil, r.undeclared(c, "the packed integers of compressed-tensors")
	case w.scales == nil:
		return nil, r.noKnownScale(c, c.name+"_scale")
	case len(c.Shape) < 2 || c.Len() == 0:
		return nil, r.unknown(c, fmt.Sprintf("integers in the shape %v", c.Shape))
	case !isWideFloat(w.scales) || w.scales.Len() == 0:
		return nil, r.misfit(c, w.scales, "f16, bf16 or f32")
	}
	// Where a layer is given by its class, several groups may be meant. The first that fits is.
	refusal := r.Fault(model.BadConfig, c.Name, "is %s, but no group of the config gives it integers", c.DType)
	groups := slices.DeleteFunc(groupsFor(&model.Tensor{Name: c.name}, declared), func(g *group) bool { return g.Weights.Type == "float" })
	w.hasRivals = len(groups) > 1
	for _, g := range groups {
		fitted := *w
		if refusal = fitted.fit(r, c, g.Weights); refusal == nil {
			if fitted.isInt4(g) {
				fitted.Scheme = block.Int4
			}
			return r.newGrouped(c, compressedTensorsName, c.name, fitted.shape, &fitted.Grouped)
		}
	}
	return nil, refusal
}

// fit completes w as the config says, and checks its parts.
func (w *compressedIntegers) fit(r *recognizer, c *candidate, declared *config.Weights) *model.Fault {
	bits, last := cmp.Or(declared.Bits, 8), len(c.Shape)-1
	if bits < 1 || bits > 8 || !slices.Contains([]string{"", "tensor", "channel", "group"}, declared.Strategy) {
		return r.unknown(c, fmt.Sprintf("%d-bit integers and the strategy %s", bits, quote(declared.Strategy)))
	}
	w.Bits, w.Cols, w.Packing, w.RowBytes = bits, c.Shape[last], simd.SignedBytes, c.Shape[last]
	if c.DType == "i32" {
		if refusal := w.findPacking(r, c, declared); refusal != nil {
			return refusal
		}
	}
	if w.GroupLen = min(declared.GroupSize, w.Cols); w.GroupLen <= 0 {
		w.GroupLen = w.Cols
	}
	w.Groups = container.CeilDiv(w.Cols, w.GroupLen)
	want := append(slices.Clone(w.shape[:last]), w.Groups)
	if w.DType = integerName(&w.Grouped); w.scales.Len() == 1 && w.Groups == 1 {
		w.DType, want = fmt.Sprintf("int%d-tensor", bits), w.scales.Shape
	}
	packedZeros := slices.Clone(want)
	if len(want) > 1 && c.DType == "i32" {
		packedZeros[len(want)-2] = w.packing.words(want[len(want)-2])
	}
	switch {
	case !slices.Equal(w.scales.Shape, want):
		return r.misfit(c, w.scales, fmt.Sprintf("%v for groups of %d", want, w.GroupLen))
	case w.order != nil && (w.order.DType != "i32" || w.order.Len() != w.Cols):
		return r.misfitPart(c, w.order, "i32", w.Cols)
	case w.order == nil && w.Groups > 1 && slices.Contains([]any{"group", "dynamic", true}, declared.ActOrder):
		return r.missing(c.Name, c.name+"_g_idx")
	case w.zeros == nil && declared.Symmetric != nil && !*declared.Symmetric:
		return r.missing(c.Name, c.name+"_zero_point")
	case w.zeros == nil, w.zeros.DType == "i8" && slices.Equal(w.zeros.Shape, want):
	case c.DType == "i8" || w.scales.Len() == 1:
		return r.misfitPart(c, w.zeros, "i8", want...)
	case w.zeros.DType != "i32" || !slices.Equal(w.zeros.Shape, packedZeros):
		return r.misfitPart(c, w.zeros, "i32", packedZeros...)
	}
	w.Scales, w.Others, w.Load = w.scales, []*model.Stored{w.zeros, w.order, w.storedShape}, w.load
	return nil
}

// findPacking finds the length of a row. Older releases let no field straddle two words, which changes widths such as 3.
func (w *compressedIntegers) findPacking(r *recognizer, c *candidate, declared *config.Weights) *model.Fault {
	last, dense, aligned := len(c.Shape)-1, fields{bits: w.Bits}, fields{bits: w.Bits, isAligned: true}
	words := c.Shape[last]
	switch {
	case w.storedShape == nil:
		return r.missing(c.Name, c.name+"_shape")
	case w.storedShape.DType != "i64" && w.storedShape.DType != "i32" || w.storedShape.Len() != int64(len(c.Shape)):
		return r.misfitPart(c, w.storedShape, "i64", int64(len(c.Shape)))
	}
	// Whole groups show the length, which spares a large model a read for each tensor. Load checks it.
	w.Cols = words * 32 / int64(w.Bits)
	if size := declared.GroupSize; w.hasRivals || size <= 0 || 32%w.Bits != 0 || w.Cols%size != 0 || w.Cols == size {
		data, refusal := r.readSmall(c, w.storedShape)
		if refusal != nil {
			return refusal
		}
		w.Cols = w.parseShape(data)[last]
	}
	w.shape = append(slices.Clone(c.Shape[:last]), w.Cols)
	switch isDense, isAligned := dense.words(w.Cols) == words, aligned.words(w.Cols) == words; {
	case w.Cols <= 0 || !isDense && !isAligned:
		return r.Fault(model.BadScale, c.Name, "is %v, which cannot hold the rows of %d codes of %d bits that %s gives",
			c.Shape, w.Cols, w.Bits, quote(w.storedShape.Name))
	case isDense && isAligned && 32%w.Bits != 0:
		return r.unknown(c, fmt.Sprintf("%d-bit codes in rows too short to tell the two packings of compressed-tensors apart", w.Bits))
	case isDense:
		w.packing = dense
	default:
		w.packing = aligned
	}
	w.packing.describe(&w.Grouped)
	return nil
}

func (w *compressedIntegers) parseShape(data []byte) (shape []int64) {
	for size := range slices.Chunk(data, len(data)/len(w.codes.Shape)) {
		var padded [8]byte
		copy(padded[:], size)
		shape = append(shape, int64(binary.LittleEndian.Uint64(padded[:])))
	}
	return shape
}

func (w *compressedIntegers) load(b *model.Band) error {
	if w.packing.bits == 0 {
		return cmp.Or(w.codes.Fill(b.Codes, b.First*w.Cols), w.loadScales(b), w.loadZeros(b, 0), b.ReadGroupOf(w.order))
	}
	return cmp.Or(w.checkShape(b), w.packing.loadRows(b, w.codes, w.Cols), w.loadScales(b), w.loadZeros(b, 1<<(w.Bits-1)), b.ReadGroupOf(w.order))
}

func (w *compressedIntegers) checkShape(b *model.Band) error {
	if b.First > 0 {
		return nil
	}
	data := b.Stage(0, w.storedShape.Bytes)
	if err := w.storedShape.Fill(data, 0); err != nil {
		return err
	}
	if shape := w.parseShape(data); !slices.Equal(shape, w.shape) {
		return b.Fault("%s gives its shape as %v, but its codes and scales are those of %v", quote(w.storedShape.Name), shape, w.shape)
	}
	return nil
}

func (w *compressedIntegers) loadScales(b *model.Band) error {
	if w.scales.Len() > 1 {
		return b.ReadFloats(b.Scales, w.scales, b.First*w.Groups)
	}
	err := b.ReadFloats(b.Scales[:1], w.scales, 0)
	fill(b.Scales, b.Scales[0])
	return err
}

func fill(dst []float32, x float32) {
	dst[0] = x
	for done := 1; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// loadZeros gives the zero points the offset that the codes have.
func (w *compressedIntegers) loadZeros(b *model.Band, offset int) error {
	switch {
	case w.zeros == nil:
		fill(b.Zeros, float32(offset))
		return nil
	case w.zeros.DType == "i32":
		return w.loadPackedZeros(b)
	}
	zeros := b.Stage(0, min(int64(len(b.Zeros)), w.zeros.Len()))
	err := w.zeros.Fill(zeros, min(b.First*w.Groups, w.zeros.Len()-1))
	for i := range b.Zeros {
		b.Zeros[i] = float32(int(int8(zeros[min(i, len(zeros)-1)])) + offset)
	}
	return err
}

// loadPackedZeros reads zero points that are packed down the columns of each matrix.
func (w *compressedIntegers) loadPackedZeros(b *model.Band) error {
	height, stride := w.shape[len(w.shape)-2], 4*w.Groups
	place := func(row int64) (word int64, shift uint) {
		word, shift = w.packing.place(row % height)
		return row/height*w.packing.words(height) + word, shift
	}
	first, _ := place(b.First)
	last, _ := place(b.First + b.Rows - 1)
	words := b.Stage(0, min((last+2)*stride, w.zeros.Bytes)-first*stride)
	if err := w.zeros.Fill(words, first*stride); err != nil {
		return err
	}
	for row := range b.Rows {
		word, shift := place(b.First + row)
		for group := range w.Groups {
			b.Zeros[row*w.Groups+group] = float32(w.packing.at(words[(word-first)*stride+4*group:], shift, stride))
		}
	}
	return nil
}

// disagreementOnIntegers returns what g declares that is not true of some integers, or "".
func (g *group) disagreementOnIntegers(integers *model.Grouped) string {
	switch w := g.Weights; {
	case cmp.Or(w.Bits, 8) != integers.Bits || w.Type == "float":
		return fmt.Sprintf("%d-bit weights of type %s", w.Bits, quote(w.Type))
	case g.Format == "pack-quantized" && integers.Packing == simd.SignedBytes, g.Format == "int-quantized" && integers.Packing != simd.SignedBytes:
		return "the format " + quote(g.Format)
	case min(max(w.GroupSize, 0), integers.Cols)%integers.Cols != integers.GroupLen%integers.Cols:
		return fmt.Sprintf("groups of %d", w.GroupSize)
	}
	return ""
}
