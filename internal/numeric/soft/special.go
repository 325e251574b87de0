package soft

// This file says what becomes of zeros, NaNs, infinities and overflows.

// signed joins a sign to a magnitude.
func (s *spec) signed(negative bool, magnitude uint64) uint64 {
	sign := -bit(negative)
	switch {
	case s.TwosComplement:
		return (magnitude ^ sign - sign) & (s.signBit | s.magnitudes)
	case s.NaN == NaNNegativeZero && magnitude == 0:
		return 0
	}
	return magnitude | sign&s.signBit
}

// limit is the largest magnitude that a finite result may have.
func (s *spec) limit(negative bool, m Mode) uint64 {
	if s.TwosComplement && negative && !m.Saturate {
		return s.maxFinite + 1
	}
	return s.maxFinite
}

func (s *spec) zero(negative bool, m Mode) (uint64, Flags) {
	switch {
	case !s.NoZero:
		return s.signed(negative, 0), 0
	case m.Saturate || s.NaN == NaNNone:
		return s.signed(negative, 0), Underflow | Inexact
	}
	return s.signed(negative, s.nan), Invalid
}

func (s *spec) notANumber(negative bool) (uint64, Flags) {
	if s.NaN == NaNNone {
		return 0, Invalid
	}
	return s.signed(negative, s.nan), 0
}

func (s *spec) infinity(negative bool, m Mode) (uint64, Flags) {
	switch {
	case negative && s.Unsigned:
		return s.nan, Invalid
	case m.Saturate || s.NoInf:
		return s.beyondRange(negative, m), Overflow | Inexact
	}
	return s.beyondRange(negative, m), 0
}

// overflow is the code for a finite value that rounds past the limit.
func (s *spec) overflow(negative bool, m Mode) uint64 {
	inward := ToNegativeInf
	if negative {
		inward = ToPositiveInf
	}
	if m.Rounding == ToZero || m.Rounding == ToOdd || m.Rounding == inward {
		return s.signed(negative, s.limit(negative, m))
	}
	return s.beyondRange(negative, m)
}

// beyondRange is the nearest that the format and mode have to an infinity.
func (s *spec) beyondRange(negative bool, m Mode) uint64 {
	switch {
	case m.Saturate || s.NoInf && s.NaN == NaNNone:
		return s.signed(negative, s.limit(negative, m))
	case s.NoInf:
		return s.signed(negative, s.nan)
	}
	return s.signed(negative, s.maxFinite+1)
}
