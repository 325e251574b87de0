package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A grid describes the magnitudes of a format to the kernels, which round in float32.
type grid struct {
	normal  float32 // the start of the last binade that is as finely spaced as zero's neighbours
	largest float32
	lift    float32 // takes the start of a binade to the float32 whose last place is that binade's step

	// Lifted by codeLift, a sum has a code in its two words: (low×weights[0] + high×weights[1]) × lower >> 16.
	// Its low bits are a negative word, which cancels the bias of the exponent in the high one.
	codeLift float32
	weights  uint32
	lower    uint16

	largestCode uint8
	signBits    uint8 // flipped in a negative element
}

// hasGrid reports whether the kernels can round to f, a format of at most 8 bits.
func hasGrid(f soft.Format) bool {
	// With no fraction, a tie would go to the even significand, and not to the even code.
	return isSignMagnitude(f) && f.Layout().FractionBits > 0 && holds(soft.BF16, f, 2) &&
		smallestStep(f) > 0x1p-100 && f.Max() < 0x1p100 // lifted, all must be normal and finite
}

func gridOf(f soft.Format) grid {
	return newGrid(f, f.Layout().FractionBits, float32(f.MinNormal()), uint8(f.SignBit()))
}

// integerGridOf is for evenly spaced codes in two's complement.
func integerGridOf(f soft.Format) grid { return newGrid(f, 7, 128*float32(f.Decode(1)), math.MaxUint8) }

func newGrid(f soft.Format, fraction int, normal float32, signBits uint8) grid {
	lift := float32(int32(1) << (23 - fraction))
	bias := math.Float32bits(normal*lift) >> 23 << fraction
	return grid{
		normal: normal, largest: float32(f.Max()), lift: lift,
		codeLift: math.Float32frombits(math.Float32bits(lift) | uint32(-uint16(bias))),
		weights:  1<<16 | 1<<(7-fraction), lower: 1 << (9 + fraction),
		largestCode: uint8(f.MaxCode()), signBits: signBits,
	}
}
