package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/soft"
)

// encoding describes a format of at most 8 bits to the encode kernels, which
// read bf16 magnitudes. Their Go twin is a table.
type encoding struct {
	floor    uint16 // half the smallest step; this and all below it round to zero
	ceiling  uint16 // above the floor: the value of the code that overflow gives
	normal   uint16 // above the floor: the smallest normal
	nan      uint16 // the code for NaN
	signBit  uint8
	signless uint8 // this code becomes 0 whatever the sign

	unusualSign bool // signBit is not 0x80, or signless is in use
}

// fit sets e for rounding to nearest even, and reports whether the kernels can do f.
func (e *encoding) fit(f soft.Format, m soft.Mode) bool {
	l := f.Layout()
	floor := 127 - l.Bias - l.FractionBits
	if !isSignMagnitude(f) || !holds(soft.BF16, f, 2) || floor < 1 {
		return false
	}
	ceiling := f.Max()
	if overflow, _ := f.Encode(math.Inf(1), m); overflow != f.MaxCode() {
		ceiling += math.Ldexp(1, f.Split(f.MaxCode()).Exponent-l.FractionBits)
	}
	top, _ := soft.BF16.Encode(ceiling, soft.Mode{})
	nan, _ := f.Encode(math.NaN(), m)
	*e = encoding{
		floor: uint16(floor << 7), ceiling: uint16(int(top) - floor<<7), normal: uint16((l.FractionBits + 1) << 7),
		nan: uint16(nan), signBit: uint8(f.SignBit()), signless: math.MaxUint8,
	}
	switch l.NaN {
	case soft.NaNNone:
		e.nan = uint16(e.signless)
	case soft.NaNNegativeZero:
		e.signless = 0
	case soft.NaNIEEE, soft.NaNAllOnes:
	}
	e.unusualSign = f.Width() != 8 || l.NaN == soft.NaNNone || l.NaN == soft.NaNNegativeZero
	return ceiling < soft.BF16.Max()
}
