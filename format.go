package narrow

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Format is a floating-point format known at run time. Formats are opaque and comparable.
// The zero Format is no format: its name is "none", and methods that need a format panic,
// unless they return an error.
//
// Methods take and give codes in the low Width bits of a uint64. Higher bits
// are ignored on reading and written as zero.
type Format soft.Format

func (f Format) soft() soft.Format { return soft.Format(f) }

// Formats returns the built-in formats: the sixteen narrow ones, then f32 and f64.
func Formats() []Format {
	formats := make([]Format, len(soft.Formats))
	for i, f := range soft.Formats {
		formats[i] = Format(f)
	}
	return formats
}

// ParseFormat returns the format with the given name. It ignores case,
// and knows the spellings of torch, ml_dtypes, safetensors, ONNX, GLSL and MLIR.
// "e4m3" is e4m3fn, as in safetensors; "float8_e4m3" is e4m3ieee, as in ml_dtypes.
//
// Any other name of the form eXmY[bBIAS][fn|fnuz], such as "e8m13", gives a format as from [NewFormat], with X bits of
// exponent and Y of fraction. It follows IEEE 754, unless the suffix gives it the special values of e4m3fn or e4m3fnuz.
func ParseFormat(name string) (Format, error) {
	f, err := soft.Lookup(name)
	return Format(f), err
}

// String returns the format's full name, such as "e4m3fn".
func (f Format) String() string { return f.soft().String() }

// MarshalText returns the format's full name. Only one that [ParseFormat] knows can be read back.
func (f Format) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText accepts what [ParseFormat] does, and "none" for the zero Format.
func (f *Format) UnmarshalText(text []byte) error {
	parsed, err := ParseFormat(string(text))
	if err != nil && string(text) != parsed.String() {
		return err
	}
	*f = parsed
	return nil
}

// Width returns the number of bits in a code.
func (f Format) Width() int { return f.soft().Width() }

// StorageWidth returns the number of bits that an element takes in an [Array]:
// Width if that is 4 or 6, and otherwise the first of 8, 16, 32 and 64 that holds it.
func (f Format) StorageWidth() int { return f.soft().StorageWidth() }

// Size returns the number of bytes that n elements take in an [Array].
func (f Format) Size(n int64) int64 { return f.soft().Size(n) }

// Max returns the largest finite value.
func (f Format) Max() float64 { return f.soft().Max() }

// MinNormal returns the smallest positive value that is not subnormal.
func (f Format) MinNormal() float64 { return f.soft().MinNormal() }

// MinPositive returns the smallest value above zero.
func (f Format) MinPositive() float64 { return f.soft().MinPositive() }

// Epsilon returns the step from 1 to the next value above it.
func (f Format) Epsilon() float64 { return f.soft().Epsilon() }

// HasInf reports whether f has a code for infinity.
func (f Format) HasInf() bool { return f.soft().HasInf() }

// HasNaN reports whether f has a code for NaN.
func (f Format) HasNaN() bool { return f.soft().HasNaN() }

// HasSubnormals reports whether f has values between zero and MinNormal.
func (f Format) HasSubnormals() bool { return f.soft().HasSubnormals() }

// Signed reports whether f has negative values.
func (f Format) Signed() bool { return f.soft().SignBit() != 0 }

// Encode returns the code for x, rounded once.
func (f Format) Encode(x float64, m Mode) (bits uint64, flags Flags) {
	bits, lost := f.soft().Encode(x, m.soft())
	return bits, Flags(lost)
}

// EncodeInt returns the code for x, rounded once. Encode(float64(x)) would round twice.
func (f Format) EncodeInt(x int64, m Mode) (bits uint64, flags Flags) {
	bits, lost := f.soft().EncodeInt(x, m.soft())
	return bits, Flags(lost)
}

// EncodeUint returns the code for x, rounded once.
func (f Format) EncodeUint(x uint64, m Mode) (bits uint64, flags Flags) {
	bits, lost := f.soft().Round(false, x, 0, false, m.soft())
	return bits, Flags(lost)
}

// Decode returns the exact value of a code.
func (f Format) Decode(bits uint64) float64 { return f.soft().Decode(bits) }

// Parse returns the code for the number in s, rounded once from all its digits.
// It accepts what [strconv.ParseFloat] does, and a sign on NaN. The error for other
// text wraps [strconv.ErrSyntax]; a value out of range shows in the flags.
// The zero Format and an unknown rounding are errors too.
func (f Format) Parse(s string, m Mode) (bits uint64, flags Flags, err error) {
	switch {
	case f == Format{}:
		return 0, 0, f.parseError(s, errors.New("no format is given"))
	case m.Rounding > Stochastic:
		return 0, 0, f.parseError(s, fmt.Errorf("unknown rounding %d", m.Rounding))
	}
	bits, lost, err := f.soft().Parse(s, m.soft())
	if err != nil {
		return 0, 0, f.parseError(s, err)
	}
	return bits, Flags(lost), nil
}

func (f Format) parseError(s string, cause error) error {
	const shown = 60
	if len(s) > shown {
		s = s[:shown] + "..."
	}
	return fmt.Errorf("narrow: parsing %s as %v: %w", strconv.Quote(s), f, cause)
}

// Shortest returns the fewest decimal digits that parse back to a code.
// The largest f16 is 65504, and its shortest form is "65500".
func (f Format) Shortest(bits uint64) string { return f.soft().Shortest(bits) }
