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
		Packing: simd.LowNibbleFirst, RowBytes: 4 * container.CeilDiv(inputs, 8), IsTransposed: true,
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

func loadAWQZeros(b *model.Band, zeros *model.Stored) error {
	return columns{zeros, b.First / 2, b.Rows / 2}.loadGroups(b, b.Zeros, func(values []float32, row []byte) {
		for ; len(row) > 0; row, values = row[4:], values[8:] {
			word, eight := binary.LittleEndian.Uint32(row), (*[8]float32)(values)
			for _, output := range awqOutputs {
				eight[output&7], word = float32(word&15), word>>4
			}
		}
	})
}

// loadAWQCodes first makes words that each have eight inputs of one output, as GPTQ's do. Of each eight rows of a
// strip, the i'th then has those of the outputs in nibble i.
func loadAWQCodes(b *model.Band, codes *model.Stored, rowBytes int64) error {
	const height = 128 // inputs, whose codes fill a cache line of each row
	length := b.Rows / 2
	stride := (length+7)&^7 | 64
	return columns{codes, b.First / 2, length}.inStrips(b, height, func(s strip) {
		eights := container.CeilDiv(s.rows, 8)
		turned := b.Stage(1, 8*eights*stride)
		for top := int64(0); top < s.rows; top += 8 {
			var from [8][]byte
			for i := range from {
				// Past the last input, any codes will do.
				from[i] = s.data[min(top+int64(i), s.rows-1)*s.stride:][:length]
			}
			simd.Active.TurnNibbles(turned[top*stride:], int(stride), &from)
		}
		for nibble, output := range awqOutputs {
			transposeWords(b.Codes[output*rowBytes+s.top/2:], 8*rowBytes, turned[int64(nibble)*stride:], 8*stride, eights, length/4)
		}
	})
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
