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
	r := e.grid.inBytes()
	r.nan, r.signless, r.unusualSign = e.nan, e.signless, e.unusualSign
	return r
}

func (g *grid) inBytes() byteRounding {
	fractionBits := uint8(127 + 23 - math.Float32bits(g.lift)>>23)
	normal := fractionBits + 2
	return byteRounding{
		vanishing: uint8(math.Float32bits(g.normal)>>23) - normal, normal: normal, fractionBits: fractionBits,
		overflow: g.largestCode, signBit: g.signBits,
	}
}
