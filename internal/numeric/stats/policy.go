package stats

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow"
)

// Overflow says what becomes of values that the target has no room for.
type Overflow uint8

// Under each, a NaN is kept, or refused if the target has none.
const (
	Auto      Overflow = iota // finite values saturate; Inf is kept, or refused if the target has none
	Saturate                  // finite values and Inf saturate
	Nonfinite                 // as IEEE 754, torch and ml_dtypes: Inf, or else NaN, or else the largest value
	Fail                      // finite values are refused; Inf as under Auto
)

var overflowNames = []string{"auto", "saturate", "nonfinite", "error"}

func (o Overflow) String() string { return overflowNames[o] }

// UnmarshalText accepts the names that String gives, in any case.
func (o *Overflow) UnmarshalText(text []byte) error {
	i := slices.Index(overflowNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown overflow policy %.40q; want one of %s", text, strings.Join(overflowNames, ", "))
	}
	*o = Overflow(i)
	return nil
}

// Cause is why a value was refused.
type Cause uint8

// The causes of a Refusal.
const (
	OutOfRange Cause = iota
	NoInf
	NoNaN
	Negative
)

// Refusal is the error for the first value that the policy does not let through.
type Refusal struct {
	Index int
	Value float64
	Cause Cause
}

func (r *Refusal) Error() string {
	why := [...]string{"is out of range", "has no code", "has no code", "is negative, and the format has no sign"}[r.Cause]
	return fmt.Sprintf("element %d, %g, %s", r.Index, r.Value, why)
}

// settle applies the policy to element i, whose value x is NaN or lies outside the target's range.
// It counts the element in l, and corrects its code in dst where the kernel's is not the one wanted.
func (c Converter) settle(l *Loss, dst narrow.Array, i int, x float64, m narrow.Mode) *Refusal {
	to := dst.Format()
	switch {
	case math.IsNaN(x):
		l.NaN++
		if !to.HasNaN() {
			return &Refusal{i, x, NoNaN}
		}
		return nil
	case math.IsInf(x, 0):
		l.Inf++
	}
	switch {
	case x < 0 && !to.Signed():
		if c.Overflow != Nonfinite {
			return &Refusal{i, x, Negative}
		}
		if !math.IsInf(x, 0) {
			l.Overflow++
		}
	case !math.IsInf(x, 0):
		m.Index += uint64(i)
		if _, flags := to.Encode(x, m); flags&(narrow.Overflow|narrow.Invalid) == 0 {
			break // it rounded down into range
		}
		if c.Overflow == Fail {
			return &Refusal{i, x, OutOfRange}
		}
		l.Overflow++
	case c.Overflow == Saturate || c.Overflow == Nonfinite && !to.HasInf():
		l.Overflow++
	case !to.HasInf():
		return &Refusal{i, x, NoInf}
	default:
		inf, _ := to.Encode(x, narrow.Mode{})
		dst.SetBits(i, inf)
	}
	return nil
}
