package layout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const (
	bitsAndBytesName = "bitsandbytes"
	quantState       = ".quant_state.bitsandbytes__"
)

// The layout of bitsandbytes is only read. Each weight describes itself, so it is decoded with or without a config.
var _ = register(&Layout{
	Name: bitsAndBytesName, order: 22,

	names: naming{
		afterTensor: []string{".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map", quantState + "nf4", quantState + "fp4"},
		afterLayer:  []string{"SCB", "weight_format"},
	},
	recognize: func(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
		switch {
		case c.has(".absmax"), c.has(".quant_map"):
			return recognizeBitsAndBytes4(r, c)
		case c.has("SCB"):
			return recognizeBitsAndBytes8(r, c)
		}
		return nil, nil
	},
	isDeclaredBy: func(method string, q *config.Quantization) bool {
		return strings.HasPrefix(method, bitsAndBytesName) || method == "" && (q.Whole.IsTrue("load_in_4bit") || q.Whole.IsTrue("load_in_8bit"))
	},
	inputs: bitsAndBytesInputs,

	exemptions: func(*config.Object) (string, spelling) { return "llm_int8_skip_modules", plainSpelling },
})

// bitsAndBytesInputs follows LLM.int8(). The 4-bit formats leave inputs as they are.
func bitsAndBytesInputs(q *config.Quantization) func(*model.Tensor) (Inputs, error) {
	threshold, err := numberIn(q, "llm_int8_threshold", 6)
	return func(t *model.Tensor) (Inputs, error) {
		if t.Stored.DType != "i8" {
			return Inputs{}, nil
		}
		return Inputs{InputScheme: InputScheme{IntegerBits: 8, OmitsLeastInteger: true, LeastOutlier: threshold}}, err
	}
}

func recognizeBitsAndBytes8(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	scales, order := c.part(c.layer+"SCB"), c.part(c.layer+"weight_format")
	switch {
	case c.DType != "i8" || len(c.Shape) != 2 || c.Len() == 0:
		return nil, r.unknown(c, fmt.Sprintf("bitsandbytes in %s %v", c.DType, c.Shape))
	case scales == nil:
		return nil, r.missing(c.Name, c.layer+"SCB")
	case !isWideFloat(scales) || !slices.Equal(scales.Shape, c.Shape[:1]):
		return nil, r.misfit(c, scales, "one value for each row")
	case order != nil:
		number, refusal := r.readSmall(c, order)
		if refusal == nil && slices.ContainsFunc(number, func(b byte) bool { return b != 0 }) {
			refusal = r.unknown(c, fmt.Sprintf("bitsandbytes in tiles for a GPU (%s is not 0)", quote(order.Name)))
		}
		if refusal != nil {
			return nil, refusal
		}
	}
	codes, cols := c.Stored, c.Shape[1]
	return r.newGrouped(c, bitsAndBytesName, c.Name, c.Shape, &model.Grouped{
		DType: "int8-channel", Scales: scales, Others: []*model.Stored{order},
		Bits: 8, Cols: cols, Groups: 1, GroupLen: cols, Factor: 1.0 / 127, Packing: simd.SignedBytes, RowBytes: cols,
		Load: func(b *model.Band) error {
			return cmp.Or(codes.Fill(b.Codes, b.First*cols), b.ReadFloats(b.Scales, scales, b.First))
		},
	})
}

// A fourBitWeight has blocks that run over the flattened tensor, so each counts as a row. A value is the level of its code
// times the block's absmax. If those are nested, each is itself a level times a scale, plus an offset.
type fourBitWeight struct {
	Type           string  `json:"quant_type"`
	Shape          []int64 `json:"shape"`
	BlockLen       int64   `json:"blocksize"`
	NestedBlockLen int64   `json:"nested_blocksize"`
	NestedOffset   float32 `json:"nested_offset"`

	codes, levels, absMax, nestedLevels, nestedAbsMax *model.Stored
}

func recognizeBitsAndBytes4(r *recognizer, c *candidate) (*model.Tensor, *model.Fault) {
	state := cmp.Or(c.part(c.name+quantState+"nf4"), c.part(c.name+quantState+"fp4"))
	if state == nil {
		return nil, r.unknown(c, "bitsandbytes, but with no quant_state for NF4 or FP4")
	}
	w := &fourBitWeight{
		codes: c.Stored, levels: c.part(c.name + ".quant_map"), absMax: c.part(c.name + ".absmax"),
		nestedLevels: c.part(c.name + ".nested_quant_map"), nestedAbsMax: c.part(c.name + ".nested_absmax"),
	}
	text, refusal := r.readSmall(c, state)
	if refusal != nil {
		return nil, refusal
	}
	if err := config.Unmarshal(text, w); err != nil {
		return nil, r.Fault(model.BadScale, c.Name, "%s cannot be read: %v", quote(state.Name), err)
	}
	if refusal := w.check(r, c, state); refusal != nil {
		return nil, refusal
	}
	return r.newGrouped(c, bitsAndBytesName, c.Name, w.Shape, &model.Grouped{
		DType: fmt.Sprintf("%s-g%d", w.Type, w.BlockLen), Scales: w.absMax, Others: []*model.Stored{w.levels, w.nestedAbsMax, w.nestedLevels, state},
		Bits: 4, Cols: w.BlockLen, Groups: 1, GroupLen: w.BlockLen, Packing: simd.HighNibbleFirst, RowBytes: w.BlockLen / 2, Load: w.load,
	})
}

func (w *fourBitWeight) check(r *recognizer, c *candidate, state *model.Stored) *model.Fault {
	length := 1.0 // in a float, since it may overflow
	for _, n := range w.Shape {
		length *= float64(max(n, 0))
	}
	switch {
	case w.Type != "nf4" && w.Type != "fp4":
		return r.unknown(c, "bitsandbytes in the type "+quote(w.Type))
	case length == 0 || math.Ceil(length/2) != float64(c.Bytes) || len(w.Shape) > 8:
		return r.Fault(model.BadScale, c.Name, "has %d bytes, but %s gives its shape as %v", c.Bytes, quote(state.Name), w.Shape)
	case w.BlockLen <= 0 || w.BlockLen%2 != 0 || w.BlockLen > model.MaxGroupedRow:
		return r.Fault(model.BadScale, c.Name, "%s gives blocksize as %d", quote(state.Name), w.BlockLen)
	}
	type part struct {
		stored       *model.Stored
		suffix, kind string
		length       int64
	}
	blocks := container.CeilDiv(container.Product(w.Shape), w.BlockLen)
	parts := []part{{w.levels, ".quant_map", "f32", 16}, {w.absMax, ".absmax", "f32", blocks}}
	if w.NestedBlockLen > 0 {
		parts[1].kind = "u8"
		parts = append(parts, part{w.nestedLevels, ".nested_quant_map", "f32", 256},
			part{w.nestedAbsMax, ".nested_absmax", "f32", (blocks-1)/w.NestedBlockLen + 1})
	}
	for _, p := range parts {
		if p.stored == nil {
			return r.missing(c.Name, c.name+p.suffix)
		}
		if fits := p.stored.DType == p.kind || p.kind == "f32" && isWideFloat(p.stored); !fits || p.stored.Len() != p.length {
			return r.misfitPart(c, p.stored, p.kind, p.length)
		}
	}
	return nil
}

func (w *fourBitWeight) load(b *model.Band) error {
	offset := b.First * w.BlockLen / 2
	b.Levels = append(b.Levels, make([]float32, 16)...)
	if err := cmp.Or(w.codes.Fill(b.Codes[:min(int64(len(b.Codes)), w.codes.Bytes-offset)], offset), b.ReadFloats(b.Levels, w.levels, 0)); err != nil {
		return err
	}
	if i := slices.IndexFunc(b.Levels, func(x float32) bool { return x-x != 0 }); i >= 0 {
		return b.Fault("%s is %g at index [%d]", quote(w.levels.Name), b.Levels[i], i)
	}
	if w.NestedBlockLen <= 0 {
		return b.ReadFloats(b.Scales, w.absMax, b.First)
	}
	var levels [256]float32
	first, codes := b.First/w.NestedBlockLen, b.Stage(1, b.Rows)
	scales := make([]float32, (b.First+b.Rows-1)/w.NestedBlockLen-first+1)
	if err := cmp.Or(w.absMax.Fill(codes, b.First), b.ReadFloats(levels[:], w.nestedLevels, 0), b.ReadFloats(scales, w.nestedAbsMax, first)); err != nil {
		return err
	}
	left := w.NestedBlockLen - b.First%w.NestedBlockLen
	for i, code := range codes {
		if left == 0 {
			scales, left = scales[1:], w.NestedBlockLen
		}
		b.Scales[i], left = float32(levels[code]*scales[0])+w.NestedOffset, left-1
	}
	return nil
}
