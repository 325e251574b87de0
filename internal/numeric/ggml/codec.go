// Package ggml quantizes to the integer block types of ggml, such as Q4_K. Package simd decodes them.
//
// A short block is one group of values, and a long one several. A group has a scale, and in some types an offset.
// In a long block, those are small integer multiples of f16 numbers that the block shares.
package ggml

import (
	"cmp"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A Codec writes one type.
type Codec struct {
	name                     string
	blockLen, size, groupLen int
	bits                     int // of a code
	isNonLinear              bool
	// hasOffset is set if the lowest level is 0, and an offset follows the f16 scale.
	hasOffset bool
	scaleAt   int // where a block has its f16 scale

	// These are nil for a short block, which is one group.
	planes  []plane
	factors *factorPacking

	trials   []ends
	emphasis int // 0 for the usual one

	once   sync.Once
	tables tables
}

// tables are what a codec works out at its first use.
type tables struct {
	levels []float32
	ladder *simd.Ladder
	trials []simd.Trial
	places [][]place // for each plane
}

var codecs = []*Codec{
	{name: "q4_0", blockLen: 32, size: 18, groupLen: 32, bits: 4, trials: trialsOf4Bits},
	{name: "q5_0", blockLen: 32, size: 22, groupLen: 32, bits: 5, trials: trialsOf5Bits},
	{name: "q5_1", blockLen: 32, size: 24, groupLen: 32, bits: 5, hasOffset: true, trials: trialsOf5BitsWithOffset},
	{name: "iq4_nl", blockLen: 32, size: 18, groupLen: 32, bits: 4, isNonLinear: true, trials: nonLinearTrials},
	{
		name: "iq4_xs", blockLen: 256, size: 136, groupLen: 32, bits: 4, isNonLinear: true,
		planes: []plane{{8, 16, 0, 4}}, factors: &signedSixBits, trials: nonLinearTrials,
	},
	{
		name: "q4_k", blockLen: 256, size: 144, groupLen: 32, bits: 4, hasOffset: true,
		planes: []plane{{16, 32, 0, 4}}, factors: &pairsOfSixBits, trials: trialsOf4BitsWithOffset,
	},
	{
		name: "q5_k", blockLen: 256, size: 176, groupLen: 32, bits: 5, hasOffset: true,
		planes: []plane{{48, 32, 0, 4}, {16, 32, 4, 1}}, factors: &pairsOfSixBits, trials: trialsOf5BitsWithOffset,
	},
	{
		name: "q6_k", blockLen: 256, size: 210, groupLen: 16, bits: 6, scaleAt: 208,
		planes: []plane{{0, 64, 0, 4}, {128, 32, 4, 2}}, factors: &signedBytes, trials: trialsOf6Bits, emphasis: emphasisForHeads,
	},
}

// All returns every codec.
func All() []*Codec { return slices.Clone(codecs) }

// Named returns the codec of a type, whose name is in lower case, or nil.
func Named(name string) *Codec {
	if i := slices.IndexFunc(codecs, func(c *Codec) bool { return c.name == name }); i >= 0 {
		return codecs[i]
	}
	return nil
}

func (c *Codec) String() string { return c.name }

// BlockLen returns the number of values in a block: 32 or 256.
func (c *Codec) BlockLen() int { return c.blockLen }

// BlockSize returns the bytes of a block.
func (c *Codec) BlockSize() int { return c.size }

// GroupLen returns the number of values that share a scale: 16 or 32.
func (c *Codec) GroupLen() int { return c.groupLen }

// Width returns the bits of a code.
func (c *Codec) Width() int { return c.bits }

// HasOffset reports whether a group has an offset as well as a scale.
func (c *Codec) HasOffset() bool { return c.hasOffset }

// Size returns the bytes of n values, which fill whole blocks.
func (c *Codec) Size(n int64) int64 { return n / int64(c.blockLen) * int64(c.size) }

// Levels returns them in ascending order, so that a level's index is its code. The caller must not change them.
func (c *Codec) Levels() []float32 { return c.prepared().levels }

const (
	largestF16  = 65504
	smallestF16 = 0x1p-24
)

// Max returns the magnitude up to which the f16 scales can follow the values. Encode clamps what lies beyond.
func (c *Codec) Max() float32 {
	reach := float32(largestF16)
	if c.factors != nil {
		reach *= float32(c.factors.most)
	}
	if c.hasOffset {
		return reach
	}
	return reach * -c.Levels()[0]
}

// Floor returns the magnitude under which a group is given a scale of zero, or one much too coarse for it.
func (c *Codec) Floor() float32 {
	levels := c.Levels()
	return smallestF16 / 2 * (levels[len(levels)-1] - levels[0]) / 2
}

// Decode fills dst from whole blocks that Encode or SetGroup wrote.
func (c *Codec) Decode(dst []float32, src []byte) {
	simd.Active.DecodeGGML(dst, src, simd.GGMLTypeNamed(c.name), false)
}

// middle returns the level that is 0 on the codec's ladder, which counts from the middle even where the type does not.
func (c *Codec) middle() float32 {
	if c.hasOffset {
		return float32(int(1) << c.bits / 2)
	}
	return 0
}

func (c *Codec) prepared() *tables {
	c.once.Do(c.prepare)
	return &c.tables
}

func (c *Codec) prepare() {
	t, count := &c.tables, 1<<c.bits
	for code := range count {
		t.levels = append(t.levels, float32(code-count/2)+c.middle())
	}
	switch {
	case c.isNonLinear:
		t.ladder, t.levels = simd.NonLinearLadder(), simd.NonLinearLevels()
	case c.hasOffset:
		t.ladder = simd.OffsetLadder(c.bits, c.factors != nil)
	default:
		t.ladder = simd.EvenLadder(c.bits, c.groupLen)
	}
	t.ladder.SetEmphasis(cmp.Or(c.emphasis, usualEmphasis))
	for _, e := range c.trials {
		low, high := c.placesOf(e, t.levels)
		t.trials = append(t.trials, t.ladder.Trial(low-c.middle(), high-c.middle()))
	}
	for _, p := range c.planes {
		t.places = append(t.places, p.places(c.blockLen))
	}
}
