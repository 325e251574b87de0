package layout

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const gptqName = "gptq"

// GPTQ's layout is only read. A weight is stored as [inputs, outputs], and each column is packed along the inputs.
var _ = register(&Layout{
	Name: gptqName, Fuses: true, order: 21,

	names:        naming{afterLayer: []string{"scales", "qzeros", "g_idx"}},
	recognize:    recognizeGPTQ,
	isDeclaredBy: func(method string, _ *config.Quantization) bool { return method == gptqName },
	unsupported:  unsupportedGPTQ,

	exempt: exemptFromGPTQ,
})

var gptqBits = []int{2, 3, 4, 8}

// gptqFormat returns "gptq" if each stored zero point is one too small, and "gptq_v2" if not.
func gptqFormat(q *config.Quantization) string {
	return strings.ToLower(cmp.Or(q.Whole.Text("checkpoint_format"), q.Whole.Text("format"), gptqName))
}

func unsupportedGPTQ(q *config.Quantization) string {
	switch format, bits := gptqFormat(q), q.Whole.Int("bits"); {
	case format != gptqName && format != "gptq_v2":
		return "GPTQ in the format " + quote(format)
	case q.Whole.IsTrue("is_marlin_format"):
		return `GPTQ in the format "marlin"`
	case q.Whole.Has("rotation"), q.Whole.Object("meta").Has("rotation"):
		return "GPTQ with rotated weights"
	case !slices.Contains(gptqBits, int(bits)):
		return fmt.Sprintf("GPTQ in %d bits", bits)
	}
	return ""
}

func recognizeGPTQ(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	switch {
	case c.Name != c.layer+"qweight" || c.IsFloat():
		return nil, nil
	case r.declared != gptqName:
		// Nothing in the tensors tells the versions of either apart.
		return nil, r.undeclared(c, "AWQ or GPTQ")
	}
	scales, zeros, refusal := r.scalesAndZeros(c, "GPTQ")
	if refusal != nil {
		return nil, refusal
	}
	order, outputs := c.part(c.layer+"g_idx"), c.Shape[1]
	g := &model.Grouped{Scales: scales, Others: []*model.Stored{zeros, order}, Groups: scales.Shape[0], IsTransposed: true}
	f := r.sizeGPTQ(g, c, zeros, order)
	switch groups := container.CeilDiv(g.Cols, g.GroupLen); {
	case order == nil && r.quantization.Whole.IsTrue("desc_act") && groups > 1:
		return nil, r.missing(c.Name, c.layer+"g_idx")
	case order != nil && (order.DType != "i32" || len(order.Shape) != 1 || order.Len() != g.Cols):
		return nil, r.misfitPart(c, order, "i32", g.Cols)
	case !isMatrixOf(scales, scales.DType, groups, outputs):
		return nil, r.misfit(c, scales, fmt.Sprintf("[%d %d] for %d bits in groups of %d", groups, outputs, f.bits, g.GroupLen))
	case !isMatrixOf(zeros, "i32", groups, f.words(outputs)):
		return nil, r.misfitPart(c, zeros, "i32", groups, f.words(outputs))
	case f.words(g.Cols) != c.Shape[0]:
		return nil, r.Fault(model.BadScale, c.Name, "is %v, which is no whole number of %d-bit codes", c.Shape, f.bits)
	}
	f.describe(g)
	codes, isFirstVersion := c.Stored, gptqFormat(r.quantization) == gptqName
	g.DType, g.Load = integerName(g), func(b *model.Band) error {
		return cmp.Or(loadGPTQCodes(b, codes, f, g), loadGPTQZeros(b, zeros, f, isFirstVersion), loadTransposedScales(b, scales), b.ReadGroupOf(order))
	}
	t, refusal := r.newGrouped(c, gptqName, c.layer+"weight", []int64{outputs, g.Cols}, g)
	if refusal == nil && r.architecture().IsEmbedding(t) {
		return nil, r.unknown(c, "GPTQ in an embedding, whose weight is transposed")
	}
	return t, refusal
}

// sizeGPTQ sets the length of a row and of a group, and returns the packing. They are as the config says, unless
// that gives some layers other settings, under "dynamic". The shapes then show what those are.
func (r *recognizer) sizeGPTQ(g *model.Grouped, c *candidate, zeros, order *model.Stored) fields {
	declared := r.quantization.Whole
	f, hasOverrides := fields{bits: int(declared.Int("bits"))}, declared.Has("dynamic")
	fitsZeros := func(bits int) bool { return isMatrixOf(zeros, "i32", g.Groups, fields{bits: bits}.words(c.Shape[1])) }
	if i := slices.IndexFunc(gptqBits, fitsZeros); hasOverrides && i >= 0 && !fitsZeros(f.bits) {
		f.bits = gptqBits[i]
	}
	if g.Cols = c.Shape[0] * 32 / int64(f.bits); order != nil && f.words(order.Len()) == c.Shape[0] {
		g.Cols = order.Len() // the last word may not be full
	}
	if g.GroupLen = min(declared.Int("group_size"), g.Cols); g.GroupLen <= 0 {
		g.GroupLen = g.Cols
	}
	if hasOverrides && container.CeilDiv(g.Cols, g.GroupLen) != g.Groups && (order != nil || g.Cols%g.Groups == 0) {
		g.GroupLen = container.CeilDiv(g.Cols, g.Groups)
	}
	return f
}

func loadGPTQCodes(b *model.Band, codes *model.Stored, f fields, g *model.Grouped) error {
	all := columns{codes, 4 * b.First, 4 * b.Rows}
	if f.isReadAsStored() {
		return all.inStrips(b, 16, func(s strip) { transposeWords(b.Codes[4*s.top:], g.RowBytes, s.data, s.stride, s.rows, b.Rows) })
	}
	// A strip must end with a code.
	return all.inStrips(b, 48, func(s strip) {
		size := 4 * s.rows
		words := b.Stage(1, b.Rows*size)
		transposeWords(words, size, s.data, s.stride, s.rows, b.Rows)
		from, to := s.top*32/int64(f.bits), min((s.top+s.rows)*32/int64(f.bits), g.Cols)
		for row := range b.Rows {
			f.unpack(b.Codes[row*g.RowBytes:][from:to], words[row*size:])
		}
	})
}

// loadGPTQZeros undoes the offset of the first version as GPTQModel does: by adding to whole words, so that a field
// of all ones carries into the next. It adds to fields of 3 bits one by one.
func loadGPTQZeros(b *model.Band, zeros *model.Stored, f fields, isFirstVersion bool) error {
	var toWord uint32
	var toField byte
	if mask := uint32(1<<f.bits - 1); isFirstVersion && f.bits == 3 {
		toField = 1
	} else if isFirstVersion {
		toWord = ^uint32(0) / mask
	}
	firstWord, firstShift := f.place(b.First)
	share := columns{zeros, 4 * firstWord, 4 * (f.words(b.First+b.Rows) - firstWord)}
	return share.loadGroups(b, b.Zeros, func(values []float32, row []byte) {
		for word := range slices.Chunk(row, 4) {
			binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)+toWord)
		}
		if f.bits == 4 { // a band starts with a word
			simd.Active.DecodeGroups(values, row, &simd.Groups{Len: len(values), Zeros: []float32{0}, Scales: []float32{1}}, false)
			return
		}
		for i := range values {
			bit := firstShift + uint(i*f.bits)
			values[i] = float32((f.at(row[bit/32*4:], bit%32, 4) + toField) & byte(1<<f.bits-1))
		}
	})
}

// exemptFromGPTQ puts a negative pattern for each module ahead of the others, since the first that matches decides.
func exemptFromGPTQ(declared *config.Object, modules []string) (err error) {
	patterns := new(config.Object)
	for _, module := range modules {
		err = errors.Join(err, patterns.Set("-:"+regexp.QuoteMeta(module)+"$", object{}))
	}
	patterns.Update(declared.Object("dynamic"))
	return errors.Join(err, declared.Set("dynamic", patterns))
}
