package ggml

import "github.com/narrowfloat/narrow"

// A Scaling gives the values of a group: each is Scale × level + Offset.
type Scaling struct {
	Scale, Offset float32
	// Bits is how a block stores it: the two f16 numbers of a block that is one group, or else the group's two factors.
	Bits uint32
}

// ScalingOf returns the scaling that a group of a block has.
func (c *Codec) ScalingOf(block []byte, group int) Scaling {
	scale, second := c.halvesOf(block)
	if c.factors == nil {
		return Scaling{scale.Float32(), second.Float32(), uint32(scale.Bits) | uint32(second.Bits)<<16}
	}
	shared := sharing{scale: scale.Float32(), minimum: second.Float32()}
	return shared.scaling(c.factors.get(block, group))
}

func (c *Codec) halvesOf(block []byte) (scale, second narrow.F16) {
	if c.hasOffset {
		second = narrow.F16{Bits: le.Uint16(block[c.scaleAt+2:])}
	}
	return narrow.F16{Bits: le.Uint16(block[c.scaleAt:])}, second
}

func (s *sharing) scaling(scale, minimum uint8) Scaling {
	return Scaling{s.scale * float32(int8(scale)), 0 - float32(s.minimum*float32(minimum)), uint32(scale) | uint32(minimum)<<16}
}

// Scalings appends those that are worth trying for one group's values, and that the block can store without a change
// to its other groups. Their number is fixed for the type. Some may be equal, and a Scale may be 0.
func (c *Codec) Scalings(dst []Scaling, block []byte, values []float32) []Scaling {
	var h halves
	scales, offsets := h.values[:len(c.trials)], h.values[secondHalves:]
	c.layOut(scales, offsets, values)
	if c.factors == nil {
		h.round()
		for i, scale := range scales {
			dst = append(dst, Scaling{scale, offsets[i], uint32(h.codes[i]) | uint32(h.codes[secondHalves+i])<<16})
		}
		return dst
	}
	scale, minimum := c.halvesOf(block)
	shared, middle := c.newSharing(scale.Float32(), minimum.Float32()), c.middle()
	for i, scale := range scales {
		factor := shared.nearestFactor(float32(scale * shared.perScale))
		rise := float32((float32(shared.scale*float32(factor)) - scale) * middle) // of the middle level, which the minimum takes back
		dst = append(dst, shared.scaling(uint8(factor), uint8(shared.nearestFactor(float32((rise-offsets[i])*shared.perMinimum)))))
	}
	return dst
}

// layOut gives the scaling that puts the ends of a group where each trial has them.
func (c *Codec) layOut(scales, offsets, values []float32) {
	low, high := values[0], values[0]
	for _, x := range values[1:] {
		if x < low {
			low = x
		}
		if x > high {
			high = x
		}
	}
	switch {
	case c.hasOffset && c.factors != nil:
		low = min(low, 0)
	case c.hasOffset:
	case high >= -low:
		low, high = high, -high
	default:
		high = -low
	}
	levels := c.Levels()
	for i, e := range c.trials {
		from, to := c.placesOf(e, levels)
		if scales[i] = (high - low) / (to - from); c.hasOffset {
			offsets[i] = low - float32(from*scales[i])
		}
	}
}

// SetGroup stores a group's scaling, which is from Scalings or ScalingOf, and the indexes of its levels.
func (c *Codec) SetGroup(block []byte, group int, s Scaling, codes []uint8) {
	c.prepared()
	switch {
	case c.factors != nil:
		c.factors.put(block, group, uint8(s.Bits), uint8(s.Bits>>16))
		c.putCodes(block, group*c.groupLen, codes[:c.groupLen])
		return
	case c.hasOffset:
		le.PutUint32(block[c.scaleAt:], s.Bits)
	default:
		le.PutUint16(block[c.scaleAt:], uint16(s.Bits))
	}
	c.putShortBlock(block, (*[32]uint8)(codes))
}
