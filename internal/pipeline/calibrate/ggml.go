package calibrate

import (
	"fmt"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/gemm"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
	"github.com/narrowfloat/narrow/internal/numeric/gptq"
)

// A ggmlCoder is that of one of ggml's integer types, whose scales lie among the elements.
type ggmlCoder struct {
	*ggml.Codec
	cols int
}

func (ggmlCoder) setPeak(float32, bool) block.Global { return block.Global{} }

func (c ggmlCoder) encode(b *band, values gemm.View) error {
	peak, err := block.AbsMax(values.Data)
	if err == nil && peak > c.Max() {
		err = fmt.Errorf("%g is out of range for %v, whose scales are f16; --skip leaves the tensor unquantized", peak, c.Codec)
	}
	if err == nil {
		c.Encode(b.elements, values.Data)
	}
	return err
}

func (c ggmlCoder) decode(dst []float32, b *band) { c.Decode(dst, b.elements) }

func (c ggmlCoder) groupLen() int { return c.GroupLen() }

func (c ggmlCoder) grid(b *band) gptq.Grid {
	levels := c.Levels()
	g := &ggmlGrid{ggmlCoder: c, blocks: b.elements, integers: integers{least: levels[0], most: levels[len(levels)-1]}}
	for code, level := range levels {
		g.codeOf[uint8(int8(level))] = uint8(code)
	}
	// Levels are integers, so all the values from one half up to the next have the same nearest.
	for i, code := 0, 0; g.integers.most-g.integers.least >= float32(len(levels)) && i < 2*256; i++ {
		for code+1 < len(levels) && float32(i-256) >= levels[code]+levels[code+1] {
			code++
		}
		g.byHalves = append(g.byHalves, levels[code])
	}
	return g
}

type ggmlGrid struct {
	ggmlCoder
	blocks   []byte
	integers integers
	byHalves []float32 // the nearest level from −128 on, unless every integer in their range is one
	codeOf   [256]uint8
	scalings []ggml.Scaling
	codes    [32]uint8
}

func (g *ggmlGrid) blockOf(row, group int) (block []byte, inBlock int) {
	first := row*g.cols + group*g.GroupLen()
	return g.blocks[first/g.BlockLen()*g.BlockSize():][:g.BlockSize()], first % g.BlockLen() / g.GroupLen()
}

func (g *ggmlGrid) Scalings(dst []gptq.Scaling, row, group int, values []float32) []gptq.Scaling {
	block, _ := g.blockOf(row, group)
	g.scalings = g.Codec.Scalings(g.scalings[:0], block, values)
	for _, s := range g.scalings {
		dst = append(dst, gptq.Scaling(s))
	}
	return dst
}

func (g *ggmlGrid) Snap(values []float32) {
	if g.byHalves == nil {
		g.integers.snap(values)
		return
	}
	g.integers.clamp(values)
	for i, x := range values {
		values[i] = g.byHalves[int(2*float64(x)+256)]
	}
}

func (g *ggmlGrid) Set(row, group int, s gptq.Scaling, levels []float32) {
	for i, level := range levels {
		g.codes[i] = g.codeOf[uint8(int8(level))]
	}
	block, inBlock := g.blockOf(row, group)
	g.SetGroup(block, inBlock, ggml.Scaling(s), g.codes[:len(levels)])
}
