package soft

import "math"

// Class is the kind of value that a code holds.
type Class uint8

// The classes, in order of magnitude.
const (
	Zero Class = iota
	Subnormal
	Normal
	Inf
	NaN
)

// Parts is a code taken apart. A finite one is ±Significand × 2^(Exponent-FractionBits).
type Parts struct {
	Class       Class
	Negative    bool
	Exponent    int
	Significand uint64
}

// Split takes a code apart. It ignores bits above the format's width.
func (f Format) Split(code uint64) Parts {
	s := f.s
	p := Parts{Class: Normal, Negative: code&s.signBit != 0, Exponent: s.minExponent}
	magnitude := code & s.magnitudes
	hidden := uint64(1) << s.FractionBits
	switch {
	case s.TwosComplement:
		p.Significand = magnitude
		if p.Negative {
			p.Significand = s.signBit - magnitude
		}
		if p.Significand == 0 {
			p.Class = Zero
		}
	case magnitude > s.maxFinite:
		if magnitude == s.maxFinite+1 && !s.NoInf {
			return Parts{Class: Inf, Negative: p.Negative}
		}
		return Parts{Class: NaN, Negative: p.Negative}
	case magnitude >= hidden || s.NoZero:
		p.Exponent = int(magnitude>>s.FractionBits) - s.Bias
		p.Significand = hidden | magnitude&(hidden-1)
	case magnitude != 0:
		p.Class, p.Significand = Subnormal, magnitude
	case p.Negative && s.NaN == NaNNegativeZero:
		return Parts{Class: NaN} // that bit is no sign here
	default:
		p.Class = Zero
	}
	return p
}

// Decode returns the exact value of a code. A NaN keeps its sign and drops its payload.
func (f Format) Decode(code uint64) float64 {
	p := f.Split(code)
	var magnitude uint64
	switch p.Class {
	case NaN:
		magnitude = 0x7ff8 << 48
	case Inf:
		magnitude = 0x7ff0 << 48
	default:
		magnitude = math.Float64bits(float64(int64(p.Significand)) * powerOfTwo(p.Exponent-f.s.FractionBits))
	}
	return math.Float64frombits(bit(p.Negative)<<63 | magnitude)
}

// Convert returns the code in f for the value that code has in from.
func (f Format) Convert(code uint64, from Format, m Mode) (uint64, Flags) {
	p := from.Split(code)
	switch p.Class {
	case NaN:
		return f.s.notANumber(p.Negative)
	case Inf:
		return f.s.infinity(p.Negative, m)
	default:
		return f.Round(p.Negative, p.Significand, p.Exponent-from.s.FractionBits, false, m)
	}
}

// powerOfTwo returns 2^n for n in [-1074, 1023].
func powerOfTwo(n int) float64 {
	if n < -1022 {
		return math.Float64frombits(1 << (n + 1074))
	}
	return math.Float64frombits(uint64(n+1023) << 52)
}
