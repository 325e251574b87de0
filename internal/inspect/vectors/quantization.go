package vectors

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/tensorfile"
)

// Quantization describes the vectors for quantizing a matrix to a scheme.
type Quantization struct {
	From  narrow.Format
	To    plan.Target
	Shape []int64 // rows and columns; nil for the usual
	Seed  uint64
}

// A grid is what the hard cases need to know of a scheme.
type grid struct {
	block.Shape           // of the values that share a scale
	levels      []float64 // the magnitudes that the elements have, in order
	peak        float64   // a block with this largest magnitude gets a scale of 1
	limit       float64   // the largest magnitude that suits the scheme
}

func (q Quantization) grid() (g grid) {
	if c := q.To.Codec; c != nil {
		for _, level := range c.Levels() {
			g.levels = append(g.levels, math.Abs(float64(level)))
		}
		slices.Sort(g.levels)
		return grid{block.Shape{Rows: 1, Cols: c.GroupLen()}, slices.Compact(g.levels), slices.Max(g.levels), float64(c.Max())}
	}
	s := q.To.Scheme
	elements := s.ElementFormat()
	for _, code := range everyCode(elements) {
		if x := elements.Decode(code); !math.Signbit(x) && x <= elements.Max() {
			g.levels = append(g.levels, x)
		}
	}
	g.Shape, g.peak = s.Block(), elements.Max()
	// With NVFP4, this limit makes the global scale 1.
	g.limit = min(g.peak*s.ScaleFormat(block.Options{}).Max(), math.MaxFloat32)
	switch s {
	case block.FP8Tensor:
		g.limit = g.peak // more would turn the other rows into zeros
	case block.Int4:
		g.peak += 0.5
	default:
	}
	return g
}

func (q Quantization) inputs(g grid, rows, cols int) narrow.Array {
	maker, values := newRowMaker(q.From, g.limit, q.Seed), make([]float64, rows*cols)
	for i := range rows {
		row, kind := values[i*cols:][:cols], hardCase(i/max(g.Rows, 1))%hardCases
		maker.fill(row, kind)
		for part := range slices.Chunk(row, cmp.Or(g.Cols, cols)) {
			switch {
			case kind == ties:
				maker.onTies(part, g)
			case kind == cancellation: // an offset that takes most of the levels
				offset := maker.between(16, 16)
				for j := range part {
					part[j] += offset
				}
			case kind == zeroBlocks && g.Rows > 1: // the first block of all its rows together
				clear(row[:min(g.Cols, cols)])
			}
		}
	}
	return maker.array(values)
}

// onTies gives a block a scale that is a power of two, and values halfway between levels or one step from there.
func (m *rowMaker) onTies(values []float64, g grid) {
	scale, from := 1.0, element.Packed(m.format)
	if g.Rows == 1 {
		scale = math.Ldexp(1, m.IntN(5)-2)
	}
	for i := range values {
		level := m.IntN(len(g.levels) - 1)
		code := from.Encode(scale * (g.levels[level] + g.levels[level+1]) / 2)
		if beside := from.Decode(code + uint64(m.IntN(3)) - 1); m.IntN(2) == 0 && math.Abs(beside) <= scale*g.peak {
			code = from.Encode(beside)
		}
		values[i] = m.sign() * from.Decode(code)
	}
	values[m.IntN(len(values))] = scale * g.peak
}

// Write implements [Job].
func (q Quantization) Write(ctx context.Context, path string, force bool) (Set, error) {
	if !q.To.IsScheme() || q.To.IsMedium {
		return Set{}, fmt.Errorf("%v is not one scheme; want one such as nvfp4, mxfp8 or fp8-block", q.To)
	}
	q.To = q.To.WithDefaultRule()
	g := q.grid()
	if q.Shape == nil {
		q.Shape = []int64{max(128, int64(g.Rows)*int64(hardCases)), 256}
	}
	if err := checkShape(q.Shape, "ROWSxCOLS", 2); err != nil {
		return Set{}, err
	}
	x := q.inputs(g, int(q.Shape[0]), int(q.Shape[1]))
	values := make([]float32, x.Len())
	narrow.Unpack(values, x, narrow.Mode{})
	set, quantize := wholeSet{Set: Set{RowsOfCase: g.Rows}}, q.toScheme
	set.add("x", "rows of hard cases", x, q.Shape...)
	if q.To.Codec != nil {
		quantize = q.toCodec
	}
	if err := quantize(&set, values); err != nil {
		return Set{}, err
	}
	set.add("want", "the values that these stand for", model.ArrayOf(values), q.Shape...)
	return set.save(ctx, path, force, map[string]string{
		"function": "quantize", "from": q.From.String(), "to": q.To.String(), "seed": strconv.FormatUint(q.Seed, 10),
	})
}

// toScheme adds the elements and the scales to the set, and replaces the values by what they become.
func (q Quantization) toScheme(set *wholeSet, values []float32) error {
	rows, cols := q.Shape[0], q.Shape[1]
	m, err := block.Quantize(values, int(rows), int(cols), q.To.Scheme, block.Options{ScaleRule: q.To.Rule})
	if err != nil {
		return err
	}
	switch f, data := m.Elements.Format(), m.Elements.Bytes(); {
	case !f.Layout().TwosComplement:
		set.add("want.elements", "the elements", m.Elements, rows, cols)
	case f.Width() == 8:
		set.addBytes(tensorfile.Tensor{Name: "want.elements", DType: "i8", Shape: q.Shape}, "the elements", data)
	default:
		set.addBytes(tensorfile.Tensor(model.ByteHeader("want.elements", []int64{rows, f.Size(cols)})), "the elements, in two's complement, low bits first", data)
	}
	down, across := m.Block.Grid(rows, cols)
	set.add("want.scales", "the scale of each block in "+q.To.String(), m.Scales, down, across)
	if q.To.Scheme.HasGlobalScale() {
		set.add("want.global", "what the scales are divided by", model.ArrayOf([]float32{m.Global.Scale}), 1)
	}
	block.Dequantize(values, m)
	return nil
}

// toCodec is toScheme for the types of ggml, whose blocks hold their own scales.
func (q Quantization) toCodec(set *wholeSet, values []float32) error {
	c, rows, cols := q.To.Codec, q.Shape[0], q.Shape[1]
	if cols%int64(c.BlockLen()) != 0 {
		return fmt.Errorf("%v needs rows of a multiple of %d elements, not %d", c, c.BlockLen(), cols)
	}
	blocks := make([]byte, c.Size(rows*cols))
	c.Encode(blocks, values)
	set.addBytes(tensorfile.Tensor(model.ByteHeader("want.blocks", []int64{rows, c.Size(cols)})), "the blocks, as GGUF stores them", blocks)
	c.Decode(values, blocks)
	return nil
}
