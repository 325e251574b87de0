// Package soft is the plain reference for every number in this module: the one
// table of formats and the one rounding routine, in integer arithmetic.
// Kernels build their tables from it and are tested against it.
package soft

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

// NaNRule says which codes of a format are NaN.
type NaNRule uint8

// The rules that formats in use follow.
const (
	NaNIEEE         NaNRule = iota // an all-ones exponent with a nonzero fraction
	NaNAllOnes                     // all ones, with either sign
	NaNNegativeZero                // the code that would be -0
	NaNNone
)

// Layout describes a format. The root package documents its fields.
type Layout struct {
	Name           string
	ExponentBits   int
	FractionBits   int
	Bias           int
	Unsigned       bool
	NaN            NaNRule
	NoInf          bool
	NoZero         bool
	TwosComplement bool
}

// Format is a comparable handle on a layout and what follows from it.
type Format struct{ s *spec }

// A magnitude is a code without its sign bit. Magnitudes sort as values do.
type spec struct {
	Layout
	self        Format
	id          uint32
	aliases     []string
	width       int
	signBit     uint64 // 0 if unsigned
	magnitudes  uint64 // mask
	maxFinite   uint64
	nan         uint64 // the canonical NaN, positive where NaN has a sign
	minExponent int    // of the smallest normal
	maxExponent int
}

var (
	lastID      atomic.Uint32
	userFormats sync.Map // Layout to Format
)

// New returns the format with layout l. Equal layouts give equal formats.
func New(l Layout) (Format, error) {
	for _, f := range Formats {
		if f.s.Layout == l {
			return f, nil
		}
	}
	if err := l.check(); err != nil {
		return Format{}, err
	}
	f := define(l)
	if f.s.maxFinite == 0 {
		return Format{}, errors.New("the special values leave no code for a positive number")
	}
	if lowest := f.s.minExponent - l.FractionBits; lowest < -1074 || f.s.maxExponent > 1023 {
		return Format{}, fmt.Errorf("bias %d gives values from 2^%d to 2^%d, which float64 cannot all hold",
			l.Bias, lowest, f.s.maxExponent)
	}
	known, _ := userFormats.LoadOrStore(l, f)
	return known.(Format), nil
}

func (l Layout) check() error {
	_, taken := builtIn(l.Name)
	switch {
	case l.Name == "":
		return errors.New("a layout needs a name")
	case taken:
		return errors.New("a built-in format has that name")
	case l.ExponentBits < 1 || l.ExponentBits > 11:
		return fmt.Errorf("%d exponent bits; want 1 to 11", l.ExponentBits)
	case l.FractionBits < 0 || l.FractionBits > 52:
		return fmt.Errorf("%d fraction bits; want 0 to 52", l.FractionBits)
	case l.Bias < -2048 || l.Bias > 2048:
		return fmt.Errorf("bias %d gives values that float64 cannot hold", l.Bias)
	case l.NaN > NaNNone:
		return fmt.Errorf("unknown NaN rule %d", l.NaN)
	case l.NaN == NaNIEEE && (l.NoInf || l.FractionBits == 0):
		return errors.New("the IEEE rule for NaN needs Inf and a fraction bit; choose another rule")
	case l.NaN == NaNNegativeZero && (l.Unsigned || l.NoZero):
		return errors.New("NaN cannot take the code of -0 in a format that has none")
	case l.NaN == NaNAllOnes && !l.NoInf && l.ExponentBits+l.FractionBits < 2:
		return errors.New("the special values leave no code for a positive number")
	case l.TwosComplement && (l.ExponentBits != 1 || l.Unsigned || l.NoZero || !l.NoInf || l.NaN != NaNNone):
		return errors.New("two's complement needs a sign, one exponent bit, a zero, no Inf and no NaN")
	}
	return nil
}

func define(l Layout, aliases ...string) Format {
	s := &spec{Layout: l, id: lastID.Add(1), aliases: aliases, width: l.ExponentBits + l.FractionBits}
	s.magnitudes = 1<<s.width - 1
	if !l.Unsigned {
		s.signBit = 1 << s.width
		s.width++
	}
	s.maxFinite = s.magnitudes
	switch l.NaN {
	case NaNIEEE:
		s.maxFinite = s.magnitudes &^ (1<<l.FractionBits - 1)
		s.nan = s.maxFinite | 1<<(l.FractionBits-1)
	case NaNAllOnes:
		s.nan = s.magnitudes
		s.maxFinite--
	case NaNNegativeZero:
		s.nan = s.signBit
	case NaNNone:
	}
	if !l.NoInf {
		s.maxFinite--
	}
	s.minExponent = 1 - l.Bias
	if l.NoZero {
		s.minExponent--
	}
	s.maxExponent = max(int(s.maxFinite>>l.FractionBits)-l.Bias, s.minExponent)
	s.self = Format{s}
	return s.self
}

func (f Format) String() string {
	if f.s == nil {
		return "none"
	}
	return f.s.Name
}

// ID is a number that no other format has.
func (f Format) ID() uint32 { return f.s.id }

// Detached returns f, by a way that escape analysis does not trace back to f.
// Keeping the result then leaves a slice stored beside f free to stay on the stack.
func (f Format) Detached() Format { return f.s.self }

// Layout returns the description that f was made from.
func (f Format) Layout() Layout { return f.s.Layout }

// Width is the number of bits in a code.
func (f Format) Width() int { return f.s.width }

// StorageWidth is the number of bits that an element takes in an array.
func (f Format) StorageWidth() int {
	switch w := f.s.width; {
	case w == 4 || w == 6:
		return w
	case w <= 8:
		return 8
	case w <= 16:
		return 16
	case w <= 32:
		return 32
	}
	return 64
}

// Size is the number of bytes that n elements take in an array.
func (f Format) Size(n int64) int64 {
	w := int64(f.StorageWidth())
	return n/8*w + (n%8*w+7)/8
}

// SignBit is the mask of the sign, or 0 if f has none.
func (f Format) SignBit() uint64 { return f.s.signBit }

// MaxCode is the code of the largest finite value.
func (f Format) MaxCode() uint64 { return f.s.maxFinite }

// HasInf reports whether f has a code for infinity.
func (f Format) HasInf() bool { return !f.s.NoInf }

// HasNaN reports whether f has a code for NaN.
func (f Format) HasNaN() bool { return f.s.NaN != NaNNone }

// HasSubnormals reports whether f has values between zero and its smallest normal.
func (f Format) HasSubnormals() bool {
	return f.s.FractionBits > 0 && !f.s.NoZero && !f.s.TwosComplement
}

// Max is the largest finite value.
func (f Format) Max() float64 { return f.Decode(f.s.maxFinite) }

// MinPositive is the smallest value above zero.
func (f Format) MinPositive() float64 {
	if f.s.NoZero {
		return f.Decode(0)
	}
	return f.Decode(1)
}

// MinNormal is the smallest positive value that is not subnormal.
func (f Format) MinNormal() float64 {
	if !f.HasSubnormals() {
		return f.MinPositive()
	}
	return powerOfTwo(f.s.minExponent)
}

// Epsilon is the step from 1 to the next value above it.
func (f Format) Epsilon() float64 { return powerOfTwo(max(f.s.minExponent, 0) - f.s.FractionBits) }

// FitsFloat32 reports whether every value of f is one of float32.
func (f Format) FitsFloat32() bool {
	return f.s.FractionBits <= F32.s.FractionBits && f.Max() <= F32.Max() &&
		f.s.minExponent-f.s.FractionBits >= F32.s.minExponent-F32.s.FractionBits
}
