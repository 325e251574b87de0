package run

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// The limits of NVFP4 under a global scale of 1, which is all that a block of GGUF has.
const (
	nvLargest       = 6 * 448
	nvOutOfRange    = 7 * 448 // from here on, a value would round to more than the largest element
	nvSmallestScale = 0x01
	nvLargestScale  = 0x7e
)

// beyondBlockScales counts the values that NVFP4 loses for want of a global scale: those that became zero in a block
// that needed a smaller scale than there is, and those that were clipped in one that needed a larger.
func beyondBlockScales[T narrow.Float](m *block.Matrix, values []T) (vanished, clipped int64) {
	const lowBits = 0x1111_1111_1111_1111
	elements := m.Elements.Bytes()
	for i, scale := range m.Scales.Bytes() {
		switch scale {
		case nvSmallestScale:
			codes := binary.LittleEndian.Uint64(elements[8*i:])
			if codes&(codes>>1)&(codes>>2)&lowBits != 0 {
				continue // it reaches the largest element, so the scale was small enough
			}
			for zeros := ^(codes | codes>>1 | codes>>2) & lowBits; zeros != 0; zeros &= zeros - 1 {
				if narrow.Float64(values[16*i+bits.TrailingZeros64(zeros)/4]) != 0 {
					vanished++
				}
			}
		case nvLargestScale:
			for _, x := range values[16*i:][:16] {
				if math.Abs(narrow.Float64(x)) >= nvOutOfRange {
					clipped++
				}
			}
		}
	}
	return vanished, clipped
}
