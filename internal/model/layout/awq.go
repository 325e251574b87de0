package layout

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const awqName = "awq"

// AWQ's layout is only read. A weight is stored as [inputs, outputs], with the 4-bit codes of eight outputs in a word.
var _ = register(&Layout{
	Name: awqName, Fuses: true, order: 20,

	names:        naming{afterLayer: []string{"scales", "qzeros"}},
	recognize:    recognizeAWQ,
	isDeclaredBy: func(method string, _ *config.Quantization) bool { return method == awqName },
	unsupported:  unsupportedAWQ,
})

// awqOutputs has the output, of a word's eight, that each of its nibbles belongs to.
var awqOutputs = [8]int64{0, 2, 4, 6, 1, 3, 5, 7}

func unsupportedAWQ(q *config.Quantization) string {
	// The other versions pack differently, under the same names.
	for _, key := range []string{"version", "format", "checkpoint_format"} {
		if version := strings.ToLower(q.Whole.Text(key)); version != "" && version != "gemm" {
			return "AWQ in the version " + quote(version)
		}
	}
	switch bits := cmp.Or(q.Whole.Int("bits"), q.Whole.Int("w_bit"), 4); {
	case q.Whole.Text("backend") == "llm-awq":
		return "AWQ for the backend llm-awq"
	case bits != 4:
		return fmt.Sprintf("AWQ in %d bits", bits)
	case q.Whole.Has("zero_point") && !q.Whole.IsTrue("zero_point"):
		return "AWQ without zero points"
	}
	return ""
}

func recognizeAWQ(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	if r.declared != awqName || c.Name != c.layer+"qweight" {
		return nil, nil
	}
	scales, zeros, refusal := r.scalesAndZeros(c, "AWQ")
	if refusal != nil {
		return nil, refusal
	}
	if order := c.part(c.layer + "g_idx"); order != nil {
		return nil, r.unknown(c, fmt.Sprintf("AWQ with reordered columns (%s)", quote(order.Name)))
	}
	inputs, outputs := c.Shape[0], 8*c.Shape[1]
	g := &model.Grouped{
		Scales: scales, Others: []*model.Stored{zeros}, Bits: 4, Cols: inputs, GroupLen: inputs,
		Packing: simd.LowNibbleFirst, RowBytes: 8 * container.CeilDiv(inputs, 16), IsTransposed: true,
	}
	if size := cmp.Or(r.quantization.Whole.Int("group_size"), r.quantization.Whole.Int("q_group_size"), 128); size > 0 {
		g.GroupLen = min(size, inputs)
	}
	switch g.Groups = container.CeilDiv(inputs, g.GroupLen); {
	case !isMatrixOf(scales, scales.DType, g.Groups, outputs):
		return nil, r.misfit(c, scales, fmt.Sprintf("[%d %d] for groups of %d", g.Groups, outputs, g.GroupLen))
	case !isMatrixOf(zeros, "i32", g.Groups, c.Shape[1]):
		return nil, r.misfitPart(c, zeros, "i32", g.Groups, c.Shape[1])
	}
	codes := c.Stored
	g.DType, g.Load = integerName(g), func(b *model.Band) error {
		return cmp.Or(loadAWQCodes(b, codes, g.RowBytes), loadAWQZeros(b, zeros), loadTransposedScales(b, scales))
	}
	return r.newGrouped(c, awqName, c.layer+"weight", []int64{outputs, inputs}, g)
}

// scalesAndZeros returns the parts that AWQ and GPTQ both have, once it has checked the types and ranks.
func (r *recognizer) scalesAndZeros(c *candidate, method string) (scales, zeros *model.Stored, refusal *model.Fault) {
	scales, zeros = c.part(c.layer+"scales"), c.part(c.layer+"qzeros")
	switch {
	case c.DType != "i32" || len(c.Shape) != 2 || c.Len() == 0:
		refusal = r.unknown(c, fmt.Sprintf("%s in words of %s %v", method, c.DType, c.Shape))
	case scales == nil:
		refusal = r.missing(c.Name, c.layer+"scales")
	case zeros == nil:
		refusal = r.missing(c.Name, c.layer+"qzeros")
	case !isWideFloat(scales) || len(scales.Shape) != 2 || scales.Len() == 0:
		refusal = r.misfit(c, scales, "a matrix of f16, bf16 or f32")
	}
	return scales, zeros, refusal
}

// awqColumns is the share of a band in a part that is packed along the outputs.
func awqColumns(b *model.Band, part *model.Stored) rectangle {
	return rectangle{part, 4 * part.Shape[1], 0, part.Shape[0], b.First / 2, b.Rows / 2}
}

func loadAWQZeros(b *model.Band, zeros *model.Stored) error {
	groups := zeros.Shape[0]
	return awqColumns(b, zeros).inStrips(b, 16, func(data []byte, stride, top, count int64) {
		for row := int64(0); row < b.Rows; row += 8 {
			for i := range count {
				word := binary.LittleEndian.Uint32(data[i*stride+row/2:])
				for _, output := range awqOutputs {
					b.Zeros[(row+output)*groups+top+i], word = float32(word&15), word>>4
				}
			}
		}
	})
}

func loadAWQCodes(b *model.Band, codes *model.Stored, rowBytes int64) error {
	const strip = 128 // inputs, whose codes fill a cache line of each row
	return awqColumns(b, codes).inStrips(b, strip, func(data []byte, stride, top, count int64) {
		for row := int64(0); row < b.Rows; row += 8 {
			for input := int64(0); input < count; input += 16 {
				var words [16]uint32
				for i := range min(16, count-input) {
					words[i] = binary.LittleEndian.Uint32(data[(input+i)*stride+row/2:])
				}
				for nibble, sixteen := range transposeNibbles(&words) {
					binary.LittleEndian.PutUint64(b.Codes[(row+awqOutputs[nibble])*rowBytes+(top+input)/2:], sixteen)
				}
			}
		}
	})
}

// transposeNibbles returns, for each place in a word, the nibbles that the words have there.
// It turns two squares of 8×8 at once, by trading the off-diagonal quarters of ever larger squares.
func transposeNibbles(words *[16]uint32) [8]uint64 {
	load := func(i int) uint64 { return uint64(words[i]) | uint64(words[i+8])<<32 }
	trade := func(upper, lower uint64, shift uint, mask uint64) (uint64, uint64) {
		difference := (upper>>shift ^ lower) & mask
		return upper ^ difference<<shift, lower ^ difference
	}
	const ones, twos, fours = 0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff, 0x0000ffff0000ffff
	a, b := trade(load(0), load(1), 4, ones)
	c, d := trade(load(2), load(3), 4, ones)
	e, f := trade(load(4), load(5), 4, ones)
	g, h := trade(load(6), load(7), 4, ones)
	a, c = trade(a, c, 8, twos)
	b, d = trade(b, d, 8, twos)
	e, g = trade(e, g, 8, twos)
	f, h = trade(f, h, 8, twos)
	a, e = trade(a, e, 16, fours)
	b, f = trade(b, f, 16, fours)
	c, g = trade(c, g, 16, fours)
	d, h = trade(d, h, 16, fours)
	return [8]uint64{a, b, c, d, e, f, g, h}
}

// refuseScaledActivations finds the scales by which AWQ divides an activation where no layer can absorb them, as in
// Falcon and BLOOM. A dense model has no such step, and would compute wrongly without a word.
func (r *recognizer) refuseScaledActivations() {
	for s := range r.AllStored {
		if r.declared == awqName && s.Role == model.Plain && len(s.Shape) == 1 && strings.HasSuffix(s.Name, ".scales") {
			r.refuse(r.Fault(model.UnknownLayout, s.Name, "divides an activation for AWQ, which a dense model cannot do"), s)
		}
	}
}
