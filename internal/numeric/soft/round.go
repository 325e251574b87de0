package soft

import (
	"math"
	"math/bits"
)

// Rounding says which neighbour an inexact value goes to.
type Rounding uint8

// The root package documents each.
const (
	ToNearestEven Rounding = iota
	ToNearestAway
	ToZero
	ToPositiveInf
	ToNegativeInf
	ToOdd
	Stochastic
)

// Mode is everything, besides the format, that decides a result.
type Mode struct {
	Rounding        Rounding
	Saturate        bool
	FlushSubnormals bool
	Seed, Index     uint64
}

// Flags says what a rounding lost.
type Flags uint8

// The root package documents each.
const (
	Inexact Flags = 1 << iota
	Overflow
	Underflow
	Invalid
)

// Round returns the code for ±significand × 2^exponent, rounded once. Sticky
// says that the true magnitude is above that by less than 2^exponent; a caller
// that sets it must give at least two bits more than f's precision.
func (f Format) Round(negative bool, significand uint64, exponent int, sticky bool, m Mode) (uint64, Flags) {
	s := f.s
	switch {
	case significand == 0:
		return s.zero(negative, m)
	case negative && s.Unsigned:
		return s.nan, Invalid
	}
	zeros := bits.LeadingZeros64(significand)
	significand = significand<<zeros | bit(sticky)
	exponent += 63 - zeros

	var flags Flags
	tiny := exponent < s.minExponent
	switch {
	case exponent > s.maxExponent+1:
		return s.overflow(negative, m), Overflow | Inexact
	case tiny && s.NoZero:
		return s.signed(negative, 0), Underflow | Inexact
	}

	// Split the significand at the format's last place. The hidden bit of a
	// normal number stays in, where it adds one to the exponent field.
	binade := max(exponent, s.minExponent)
	kept, rest := split(significand, uint(63-s.FractionBits+binade-exponent))
	magnitude := uint64(binade-s.minExponent)<<s.FractionBits + kept
	odd := magnitude & 1
	if s.NoZero {
		magnitude -= 1 << s.FractionBits
		odd = kept & 1
	}
	_, carry := bits.Add64(rest, m.Nudge(negative, odd), 0)
	magnitude += carry

	if tiny && m.FlushSubnormals && f.HasSubnormals() && magnitude>>s.FractionBits == 0 {
		return s.signed(negative, 0), Underflow | Inexact
	}
	if magnitude > s.limit(negative, m) {
		return s.overflow(negative, m), Overflow | Inexact
	}
	if rest != 0 {
		flags = Inexact
		if tiny && (!s.TwosComplement || kept == 0) {
			flags |= Underflow
		}
	}
	return s.signed(negative, magnitude), flags
}

// split returns x / 2^shift as an integer and a 64-bit fraction, whose last bit
// is set if anything below it was.
func split(x uint64, shift uint) (integer, fraction uint64) {
	if shift <= 64 {
		return x >> shift, x << (64 - shift)
	}
	fraction = x >> (shift - 64)
	return 0, fraction | bit(fraction<<(shift-64) != x)
}

// Nudge is the amount which, added to the fraction that rounding drops, carries
// exactly when the magnitude must go up.
func (m Mode) Nudge(negative bool, odd uint64) uint64 {
	const half = 1 << 63
	switch m.Rounding {
	case ToNearestEven:
		return half - 1 + odd
	case ToNearestAway:
		return half
	case ToZero:
		return 0
	case ToPositiveInf:
		return -bit(!negative)
	case ToNegativeInf:
		return -bit(negative)
	case ToOdd:
		return odd - 1
	case Stochastic:
		return uint64(m.Key().Draw(uint32(m.Index))) << 32
	}
	panic("narrow: unknown rounding mode")
}

// Encode returns the code for x.
func (f Format) Encode(x float64, m Mode) (uint64, Flags) {
	b := math.Float64bits(x)
	negative, biased, fraction := b>>63 != 0, int(b>>52&0x7ff), b&(1<<52-1)
	switch {
	case biased == 0:
		return f.Round(negative, fraction, -1074, false, m)
	case biased != 0x7ff:
		return f.Round(negative, 1<<52|fraction, biased-1075, false, m)
	case fraction != 0:
		return f.s.notANumber(negative)
	}
	return f.s.infinity(negative, m)
}

// EncodeInt returns the code for x, which need not be exact in float64.
func (f Format) EncodeInt(x int64, m Mode) (uint64, Flags) {
	if x < 0 {
		return f.Round(true, -uint64(x), 0, false, m)
	}
	return f.Round(false, uint64(x), 0, false, m)
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
