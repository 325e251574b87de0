package ggml

import (
	"math"
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

const (
	batchGroups = simd.FitGroups
	batchLen    = 32 * batchGroups // at most
)

// An encoder works on a batch of groups at a time. Its offsets are the values at the middle of the ladder.
type encoder struct {
	*Codec
	*workspace
	tier simd.Tier
}

// A workspace has no pointers, so that Go allocates it with no header, and its vectors do not straddle cache lines.
type workspace struct {
	fit        simd.Fit
	scalings   simd.Scalings
	candidates [4]simd.Scalings
	factorsOf  [4][batchGroups]struct{ scale, minimum uint8 } // the candidates
	choices    [batchGroups]int32
	codes      [batchLen]uint8
	halves     halves // of the blocks

	// The last batch is padded in these.
	lastValues [batchLen]float32
	lastBlocks [batchLen]byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Encode quantizes whole blocks of finite values, and searches for each group's scaling.
// A block's bytes depend on its own values alone.
func (c *Codec) Encode(dst []byte, src []float32) { c.encode(simd.Active, dst, src) }

func (c *Codec) encode(tier simd.Tier, dst []byte, src []float32) {
	c.prepared()
	e := encoder{c, workspaces.Get().(*workspace), tier}
	defer workspaces.Put(e.workspace)
	n := batchGroups * c.groupLen
	size := n / c.blockLen * c.size
	for ; len(src) >= n; dst, src = dst[size:], src[n:] {
		e.encodeBatch(dst[:size], src[:n])
	}
	if len(src) > 0 {
		clear(e.lastValues[copy(e.lastValues[:], src):])
		e.encodeBatch(e.lastBlocks[:size], e.lastValues[:n])
		copy(dst[:len(src)/c.blockLen*c.size], e.lastBlocks[:])
	}
}

func (e *encoder) encodeBatch(dst []byte, src []float32) {
	t := &e.tables
	e.tier.LoadFit(&e.fit, t.ladder, src)
	e.tier.BestScalings(&e.scalings, &e.fit, t.ladder, t.trials)
	if e.factors == nil {
		e.roundScalings()
	} else {
		e.shareScalings(dst)
	}
	e.tier.RoundGroups(e.codes[:], src, t.ladder, &e.scalings)
	c, w := e.Codec, e.workspace
	for b := range len(src) / c.blockLen {
		block := dst[b*c.size:][:c.size]
		le.PutUint16(block[c.scaleAt:], w.halves.codes[b])
		if c.hasOffset {
			le.PutUint16(block[c.scaleAt+2:], w.halves.codes[secondHalves+b])
		}
		if codes := w.codes[b*c.blockLen:][:c.blockLen]; c.factors == nil {
			c.putShortBlock(block, (*[32]uint8)(codes))
		} else {
			c.putCodes(block, 0, codes)
		}
	}
}

// roundScalings makes the scalings storable, in a type whose blocks are one group.
func (e *encoder) roundScalings() {
	s, middle := &e.scalings, e.middle()
	scales, offsets := e.halves.values[:batchGroups], e.halves.values[secondHalves:]
	for g, scale := range s.Scale {
		scales[g], offsets[g] = scale, s.Offset[g]-float32(scale*middle)
	}
	e.halves.round()
	for g, scale := range scales {
		s.Scale[g], s.Offset[g] = scale, offsets[g]+float32(scale*middle)
	}
}

// shareScalings does the same where a block has several groups, and stores their factors.
// Of the storable scalings on either side of a group's own, it takes the one with the least error.
func (e *encoder) shareScalings(dst []byte) {
	perBlock := e.blockLen / e.groupLen
	for b := range batchGroups / perBlock {
		e.halves.values[b], e.halves.values[secondHalves+b] = e.sharedBy(b*perBlock, perBlock)
	}
	e.halves.round()

	count := 2
	if e.hasOffset {
		count = 4
	}
	for b := range batchGroups / perBlock {
		e.listCandidates(b*perBlock, perBlock, e.newSharing(e.halves.values[b], e.halves.values[secondHalves+b]))
	}
	e.tier.ChooseScalings(&e.choices, &e.fit, e.tables.ladder, e.candidates[:count])
	for b := range batchGroups / perBlock {
		for group := range perBlock {
			g := b*perBlock + group
			i := e.choices[g]
			e.scalings.Scale[g], e.scalings.Offset[g] = e.candidates[i].Scale[g], e.candidates[i].Offset[g]
			e.factors.put(dst[b*e.size:], group, e.factorsOf[i][g].scale, e.factorsOf[i][g].minimum)
		}
	}
}

// sharedBy returns the scale and the minimum for a block, with which its factors span all that they can.
func (e *encoder) sharedBy(first, count int) (scale, minimum float32) {
	s, middle := &e.scalings, e.middle()
	var low, high float32
	for g := first; g < first+count; g++ {
		if e.hasOffset {
			// The lowest level cannot be above zero. If it is, the highest stays where it is.
			if foot := s.Offset[g] - float32(s.Scale[g]*middle); foot > 0 {
				s.Scale[g] += foot / float32(middle+middle-1)
				s.Offset[g] = s.Scale[g] * middle
			}
			minimum = max(minimum, float32(s.Scale[g]*middle)-s.Offset[g])
		}
		low, high = min(low, s.Scale[g]), max(high, s.Scale[g])
	}
	if scale = high; -low > high && !e.hasOffset {
		scale = low
	}
	// The smallest f16 numbers are far apart, and to round down among them would clip the largest groups.
	const nudge = 0.45 * smallestF16
	longest := e.factors.longest()
	scale /= longest
	return scale + float32(math.Copysign(nudge, float64(scale))), minimum/longest + nudge
}

func (e *encoder) listCandidates(first, count int, shared sharing) {
	middle := e.middle()
	for g := first; g < first+count; g++ {
		below := shared.factorBelow(e.scalings.Scale[g] * shared.perScale)
		for i := range int32(2) {
			scale := float32(shared.scale * float32(below+i))
			if !e.hasOffset {
				e.candidates[i].Scale[g], e.candidates[i].Offset[g], e.factorsOf[i][g].scale = scale, 0, uint8(below+i)
				continue
			}
			// The minimum follows the scale, so that the middle of the ladder moves least.
			rise := float32(scale * middle)
			lesser := shared.factorBelow((rise - e.scalings.Offset[g]) * shared.perMinimum)
			for j := range int32(2) {
				n := 2*i + j
				e.candidates[n].Scale[g], e.candidates[n].Offset[g] = scale, rise-float32(shared.minimum*float32(lesser+j))
				e.factorsOf[n][g].scale, e.factorsOf[n][g].minimum = uint8(below+i), uint8(lesser+j)
			}
		}
	}
}

// A sharing is what the groups of a block share.
type sharing struct {
	scale, minimum       float32
	perScale, perMinimum float32 // their inverses, or 0
	least, most          float32 // factor
}

func (c *Codec) newSharing(scale, minimum float32) sharing {
	inverse := func(x float32) float32 {
		if x == 0 {
			return 0
		}
		return 1 / x
	}
	return sharing{scale, minimum, inverse(scale), inverse(minimum), float32(c.factors.least), float32(c.factors.most)}
}

// factorBelow returns the lesser of the two neighbouring factors that are nearest to x.
func (s *sharing) factorBelow(x float32) int32 { return s.floorWithin(x, s.most-1) }

// nearestFactor returns the factor that is nearest to x.
func (s *sharing) nearestFactor(x float32) int32 { return s.floorWithin(x+0.5, s.most) }

func (s *sharing) floorWithin(x, most float32) int32 {
	switch {
	case x >= most:
		return int32(most)
	case x > s.least:
		return int32(float32(x)-s.least) + int32(s.least) // the conversion keeps a caller's product from being fused
	}
	return int32(s.least)
}
