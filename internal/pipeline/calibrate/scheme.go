package calibrate

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/gptq"
	"github.com/narrowfloat/narrow/vec"
)

// A schemeCoder is that of a [block.Scheme].
type schemeCoder struct {
	*matrix
	options block.Options
	byCode  [256]float32 // the scales of one byte, under the global scale
}

func (c *schemeCoder) setPeak(peak float32, isMoved bool) block.Global {
	// This leaves NVFP4 larger scales to try for its largest block, and FP8 room for a weight to grow.
	const headroom = 448.0 / 256
	if isMoved {
		peak = min(peak*headroom, math.MaxFloat32)
	}
	if !c.hasUnitGlobal {
		c.options.AbsMax = max(peak, 0x1p-60)
	}
	var global block.Global
	if c.Scheme.HasGlobalScale() {
		zeros, _ := block.Quantize(make([]float32, c.groupLen()), 1, c.groupLen(), c.Scheme, c.options) // the options are the plan's
		global = zeros.Global
	}
	for code := 0; code < len(c.byCode) && c.ScaleFormat.StorageWidth() == 8; code++ {
		switch c.byCode[code] = float32(c.ScaleFormat.Decode(uint64(code))); global.Op {
		case block.GlobalMultiply:
			c.byCode[code] *= global.Scale
		case block.GlobalDivide:
			c.byCode[code] /= global.Scale
		case block.GlobalNone:
		}
	}
	return global
}

func (c *schemeCoder) matrixOf(b *band) *block.Matrix {
	m, err := block.MatrixOf(b.elements, b.scales, b.rows, int(c.Cols), c.Scheme, c.options)
	if err != nil {
		panic(err) // the plan has checked the shape, and the band has been sized for it
	}
	m.Global = c.Global
	return m
}

func (c *schemeCoder) encode(b *band, values gemm.View) error {
	return block.QuantizeInto(c.matrixOf(b), values.Data, c.options)
}

func (c *schemeCoder) decode(dst []float32, b *band) { block.Dequantize(dst, c.matrixOf(b)) }

// groupLen is a free choice where a scale covers whole rows.
func (c *schemeCoder) groupLen() int {
	if cols := c.Scheme.Block().Cols; cols > 0 {
		return cols
	}
	return 32
}

func (c *schemeCoder) grid(b *band) gptq.Grid {
	g := &schemeGrid{schemeCoder: c, codes: c.matrixOf(b), largest: float32(c.Scheme.ElementFormat().Max())}
	switch c.Scheme {
	case block.Int4:
		g.integers = &integers{least: -8, most: 7}
	case block.Q8_0:
		g.integers = &integers{least: -127, most: 127} // ggml's kernels negate a code, which −128 does not survive
	default:
	}
	return g
}

type schemeGrid struct {
	*schemeCoder
	codes    *block.Matrix
	largest  float32   // element
	integers *integers // nil unless the elements are
	snapped  []byte
}

func (g *schemeGrid) GroupLen() int { return g.groupLen() }

// The scales that are tried, around the one that takes a group's peak to the largest element. The first of equals wins.
var (
	nvOffsets     = []int{0, -1, 1, -2, 2, -3, 3, -4, 4, -5, 5, -6, 6, 7, 8} // in codes
	mxOffsets     = []int{0, 1, -1}                                          // in powers of two
	narrowFactors = []float32{0.93, 0.89, 0.97, 0.85, 1.01, 0.81, 0.77, 0.73, 0.69, 0.65, 0.6, 0.55}
	wideFactors   = []float32{1, 1.01, 1.02, 0.99}
)

func (g *schemeGrid) Scalings(dst []gptq.Scaling, row, group int, values []float32) []gptq.Scaling {
	if g.hasSharedScales() {
		var scale [1]float32
		i := g.scaleIndex(row, group)
		narrow.Unpack(scale[:], g.codes.Scales.Slice(i, i+1), narrow.Mode{})
		return append(dst, gptq.Scaling{Scale: scale[0]})
	}
	peak, format := vec.AbsMax(values), g.ScaleFormat
	byCodes := func(middle, least, most int, offsets []int) []gptq.Scaling {
		for _, offset := range offsets {
			code := min(max(middle+offset, least), most)
			dst = append(dst, gptq.Scaling{Scale: g.byCode[code], Bits: uint32(code)})
		}
		return dst
	}
	switch {
	case g.Scheme.HasGlobalScale():
		const one, most = 0x38, 0x7e // codes of e4m3fn
		code, _ := format.Encode(float64(peak/g.largest/g.byCode[one]), narrow.Mode{Saturate: true})
		return byCodes(int(code), 1, most, nvOffsets)
	case format.StorageWidth() == 8:
		const bias = 127
		top := math.Ilogb(float64(g.largest))
		return byCodes(math.Ilogb(max(float64(peak), 0x1p-100))-top+bias, 1, 2*bias-top, mxOffsets)
	}
	factors := narrowFactors
	if g.Scheme.ElementFormat().Width() > 4 {
		factors = wideFactors
	}
	for _, factor := range factors {
		code, _ := format.Encode(max(float64(peak/g.largest*factor), format.Decode(1), 0x1p-100), narrow.Mode{Saturate: true})
		dst = append(dst, gptq.Scaling{Scale: float32(format.Decode(code)), Bits: uint32(code)})
	}
	return dst
}

// hasSharedScales is true of the FP8 schemes, in which a scale is not one group's to choose.
func (g *schemeGrid) hasSharedScales() bool {
	return g.codes.Block.Rows != 1 || g.codes.Block.Cols == 0
}

// scaleIndex counts on a band being no higher than a block, unless that is one row.
func (g *schemeGrid) scaleIndex(row, group int) (i int) {
	_, across := g.codes.Block.Grid(1, g.Cols)
	if g.codes.Block.Rows == 1 {
		i = row * int(across)
	}
	if g.codes.Block.Cols > 0 {
		i += group
	}
	return i
}

func (g *schemeGrid) Snap(values []float32) {
	if g.integers != nil {
		g.integers.snap(values)
		return
	}
	format := g.Scheme.ElementFormat()
	if size := int(format.Size(int64(len(values)))); len(g.snapped) < size {
		g.snapped = make([]byte, size)
	}
	codes := narrow.ArrayOf(format, g.snapped, len(values))
	narrow.Pack(codes, values, narrow.Mode{Saturate: true})
	narrow.Unpack(values, codes, narrow.Mode{})
}

func (g *schemeGrid) Set(row, group int, s gptq.Scaling, levels []float32) {
	start := row*int(g.Cols) + group*g.groupLen()
	narrow.Pack(g.codes.Elements.Slice(start, start+len(levels)), levels, narrow.Mode{})
	if !g.hasSharedScales() {
		g.codes.Scales.SetBits(g.scaleIndex(row, group), uint64(s.Bits))
	}
}
