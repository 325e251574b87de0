package narrow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Mode says how to round. The zero value is IEEE 754's default.
type Mode struct {
	Rounding Rounding

	// Saturate turns overflows and infinities into the largest finite value of that sign.
	Saturate bool

	// FlushSubnormals turns results that are subnormal after rounding into zero of that sign.
	// Inputs are never flushed.
	FlushSubnormals bool

	// Under Stochastic, element i of a slice draws 32 bits from a pure function of Seed
	// and Index+i. To convert a long slice in pieces, give each its offset as Index.
	Seed, Index uint64
}

func (m Mode) soft() (s soft.Mode) {
	m.setSoft(&s)
	return s
}

// setSoft is for a soft.Mode whose address is taken. Copying one whole, just after its small fields were stored, stalls the CPU.
func (m *Mode) setSoft(s *soft.Mode) {
	s.Rounding, s.Saturate, s.FlushSubnormals = soft.Rounding(m.Rounding), m.Saturate, m.FlushSubnormals
	s.Seed, s.Index = m.Seed, m.Index
}

// Rounding says which neighbour an inexact value goes to.
// Rounding with a value that is none of the constants panics, or is an error in a call that returns one.
type Rounding uint8

// A finite value does not overflow to Inf or NaN under ToZero, ToOdd, or a
// direction that points towards zero: it stops at the largest finite value.
const (
	ToNearestEven = Rounding(soft.ToNearestEven) // IEEE 754 roundTiesToEven
	ToNearestAway = Rounding(soft.ToNearestAway) // IEEE 754 roundTiesToAway
	ToZero        = Rounding(soft.ToZero)        // IEEE 754 roundTowardZero
	ToPositiveInf = Rounding(soft.ToPositiveInf) // IEEE 754 roundTowardPositive
	ToNegativeInf = Rounding(soft.ToNegativeInf) // IEEE 754 roundTowardNegative
	ToOdd         = Rounding(soft.ToOdd)         // to the neighbour whose last bit is set
	Stochastic    = Rounding(soft.Stochastic)    // to each neighbour in proportion to its nearness
)

var roundingNames = []string{"nearest-even", "nearest-away", "zero", "up", "down", "odd", "stochastic"}

// String returns nearest-even, nearest-away, zero, up, down, odd or stochastic.
func (r Rounding) String() string {
	if int(r) >= len(roundingNames) {
		return fmt.Sprintf("Rounding(%d)", uint8(r))
	}
	return roundingNames[r]
}

// MarshalText returns the name that String gives.
func (r Rounding) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText accepts the names that String gives, in any case.
func (r *Rounding) UnmarshalText(text []byte) error {
	i := slices.Index(roundingNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown rounding %.40q; want one of %s", text, strings.Join(roundingNames, ", "))
	}
	*r = Rounding(i)
	return nil
}

// Flags says what a rounding lost.
type Flags uint8

const (
	// Inexact means that the result is not the value given.
	Inexact = Flags(soft.Inexact)
	// Overflow means that the rounded value was out of range, or that an infinity was not kept.
	Overflow = Flags(soft.Overflow)
	// Underflow means that the value was below the smallest normal, and not kept exactly.
	Underflow = Flags(soft.Underflow)
	// Invalid means that the format has nothing like the value: no NaN, no negatives or no zero.
	Invalid = Flags(soft.Invalid)
)

// String returns the flags that are set, as in "inexact|overflow", or "exact".
func (f Flags) String() string {
	var set []string
	for i, name := range []string{"inexact", "overflow", "underflow", "invalid"} {
		if f&(1<<i) != 0 {
			set = append(set, name)
		}
	}
	if set == nil {
		return "exact"
	}
	return strings.Join(set, "|")
}
