//go:build !purego

package simd

import "math"

// byteRounding describes a format of at most 8 bits to the NEON kernels,
// which round with the exponent and the significand of a bf16 in a byte each.
type byteRounding struct {
	vanishing    uint8 // the biased exponent up to which all is less than half a step
	normal       uint8 // how many binades above that the smallest normal lies
	fractionBits uint8
	overflow     uint8 // the largest magnitude that a number may get

	// As in an encoding.
	nan, signBit, signless uint8
	unusualSign            bool
}

func (e *encoding) inBytes() byteRounding {
	binades := min(e.normal, e.ceiling&^0x7f)
	return byteRounding{
		vanishing: uint8(e.floor>>7 - 1), normal: uint8(e.normal>>7 + 1), fractionBits: uint8(e.normal>>7 - 1),
		overflow: uint8((e.ceiling - binades + 0x80) << (binades >> 7) >> 8),
		nan:      uint8(e.nan), signBit: e.signBit, signless: e.signless, unusualSign: e.unusualSign,
	}
}

func (g *grid) inBytes() byteRounding {
	fractionBits := uint8(127 + 23 - math.Float32bits(g.lift)>>23)
	normal := fractionBits + 2
	return byteRounding{
		vanishing: uint8(math.Float32bits(g.normal)>>23) - normal, normal: normal, fractionBits: fractionBits,
		overflow: g.largestCode, signBit: g.signBits,
	}
}
