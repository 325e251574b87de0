package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// encoding describes a format of at most 8 bits to the encode kernels. Their Go twin is a table.
type encoding struct {
	grid     grid  // its largest code is the one that overflow gives
	nan      uint8 // the code for NaN
	signless uint8 // this code becomes 0 whatever the sign

	unusualSign bool // the sign bit is not 0x80, or signless is in use
}

// fit sets e, and reports whether the kernels can do f.
func (e *encoding) fit(f soft.Format, m soft.Mode) bool {
	if !hasGrid(f) {
		return false
	}
	l := f.Layout()
	overflow, _ := f.Encode(math.MaxFloat64, m)
	nan, _ := f.Encode(math.NaN(), m)
	*e = encoding{grid: gridOf(f), nan: uint8(nan), signless: math.MaxUint8}
	e.grid.largestCode = uint8(overflow)
	switch l.NaN {
	case soft.NaNNone:
		e.nan = e.signless
	case soft.NaNNegativeZero:
		e.signless = 0
	case soft.NaNIEEE, soft.NaNAllOnes:
	}
	e.unusualSign = f.Width() != 8 || l.NaN == soft.NaNNone || l.NaN == soft.NaNNegativeZero
	return true
}
