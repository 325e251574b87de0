package describe

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// maxLength bounds the exact arithmetic. The digits of any float64 fit nine times over.
const maxLength = 10_000

// A NoCodeError refuses well-formed text that one format cannot take, though another might.
type NoCodeError struct{ message string }

func (e *NoCodeError) Error() string { return e.message }

func noCode(format string, args ...any) error { return &NoCodeError{fmt.Sprintf(format, args...)} }

// Rounded is the value that some text became.
type Rounded struct {
	Value
	Flags narrow.Flags

	// Error is the value less the number given, worked out from all its digits and then rounded to float64.
	// It is 0 if nothing was lost, and also if the loss is too small for float64: Flags tells them apart.
	Error float64
}

// ParseCode reads a code in hexadecimal (0x3c00), binary (0b0110) or decimal.
func ParseCode(f narrow.Format, text string) (Value, error) {
	digits, base := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", ""), 10
	if rest, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = rest, 16
	} else if rest, ok := strings.CutPrefix(digits, "0b"); ok {
		digits, base = rest, 2
	}
	bits, err := strconv.ParseUint(digits, base, f.Width())
	if errors.Is(err, strconv.ErrRange) {
		return Value{}, noCode("code %.40q does not fit %v, whose codes run from 0 to %#x", text, f, bits)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%.40q is not a code; want hexadecimal (0x3c00), binary (0b0110) or a whole number", text)
	}
	return Code(f, bits), nil
}

// Parse rounds a decimal or hexadecimal number, inf or nan, once and from all its digits.
// The policy takes the place of m.Saturate, and means what it does when a tensor is converted.
func Parse(f narrow.Format, text string, m narrow.Mode, policy stats.Overflow) (Rounded, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxLength {
		return Rounded{}, fmt.Errorf("a number may have %d characters; %.20q... has %d", maxLength, text, len(text))
	}
	// Rounded to odd, a finite number stays finite and a nonzero one nonzero.
	f64 := narrow.FormatOf[float64]()
	bits, _, err := f64.Parse(text, narrow.Mode{Rounding: narrow.ToOdd})
	if err != nil {
		return Rounded{}, fmt.Errorf("%.40q is not a number; want a decimal (-1.5, 6e-8), a hex float (0x1.8p3), inf or nan", text)
	}
	given := Code(f64, bits)

	m.Saturate = policy == stats.Saturate || policy != stats.Nonfinite && given.Finite()
	bits, flags, err := f.Parse(text, m)
	if err != nil {
		return Rounded{}, err
	}
	r := Rounded{Value: Code(f, bits), Flags: flags}
	if err := r.refusal(text, given, policy); err != nil {
		return Rounded{}, err
	}
	if flags != 0 {
		r.Error = difference(r.Value, text)
	}
	return r, nil
}

func (r Rounded) refusal(text string, given Value, policy stats.Overflow) error {
	f := r.Format
	switch {
	case given.Class == narrow.NaN && !f.HasNaN():
		return noCode("%v has no NaN; it holds finite numbers only", f)
	case policy == stats.Nonfinite:
	case given.Float < 0 && !f.Signed():
		return noCode("%.40s is negative, and %v has no sign", text, f)
	case policy == stats.Saturate:
	case given.Class == narrow.Inf && !f.HasInf():
		return noCode("%v has no infinity; its largest value is %g", f, f.Max())
	case policy == stats.Fail && r.Flags&narrow.Overflow != 0:
		return noCode("%.40s is out of range for %v, whose largest value is %g", text, f, f.Max())
	}
	return nil
}

// difference returns v less the well-formed number in text.
func difference(v Value, text string) float64 {
	// Beyond float64's range the digits no longer matter, and the exponent may be enormous.
	near, _ := strconv.ParseFloat(text, 64)
	switch {
	case !v.Finite():
		return v.Float
	case near == 0 || math.IsInf(near, 0):
		return v.Float - near
	}
	given, _ := new(big.Rat).SetString(text)
	rounded, _ := given.Sub(new(big.Rat).SetFloat64(v.Float), given).Float64()
	return rounded
}
