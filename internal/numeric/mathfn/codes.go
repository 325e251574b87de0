package mathfn

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// This file has the functions that see more of a code than its value.

// HasFreeSign reports whether flipping the sign bit negates every code of f, zero and NaN included.
func HasFreeSign(f soft.Format) bool {
	l := f.Layout()
	return !l.Unsigned && !l.TwosComplement && l.NaN != soft.NaNNegativeZero
}

// Signbit reports whether x is negative, -0, or a NaN with its sign set.
func Signbit(f soft.Format, x uint64) bool { return f.Split(x).Negative }

// Abs returns x without its sign.
func Abs(f soft.Format, x uint64) uint64 { return withSign(f, x, false) }

// Neg returns x with the other sign.
func Neg(f soft.Format, x uint64) uint64 { return withSign(f, x, !Signbit(f, x)) }

// Copysign returns x with the sign of y.
func Copysign(f soft.Format, x, y uint64) uint64 { return withSign(f, x, Signbit(f, y)) }

func withSign(f soft.Format, x uint64, negative bool) uint64 {
	switch free := HasFreeSign(f); {
	case free && negative:
		return magnitude(f, x) | f.SignBit()
	case free:
		return magnitude(f, x)
	case negative:
		return encode(f, -math.Abs(f.Decode(x)))
	}
	return encode(f, math.Abs(f.Decode(x)))
}

func magnitude(f soft.Format, x uint64) uint64 { return x & (1<<f.Width() - 1) &^ f.SignBit() }

// NaN returns a positive quiet NaN, with as many of the low bits of payload as f has room for.
func NaN(f soft.Format, payload uint64) uint64 {
	if l := f.Layout(); l.NaN == soft.NaNIEEE {
		return encode(f, math.NaN()) | payload&(1<<(l.FractionBits-1)-1)
	}
	return encode(f, math.NaN())
}

// Compare returns -1, 0 or +1 by the total order of IEEE 754. A NaN that has no sign comes last.
func Compare(f soft.Format, x, y uint64) int { return cmp.Compare(rank(f, x), rank(f, y)) }

func rank(f soft.Format, x uint64) int64 {
	p, m := f.Split(x), int64(magnitude(f, x))
	switch {
	case p.Class == soft.NaN && !HasFreeSign(f):
		return math.MaxInt64
	case !p.Negative:
		return m
	case f.Layout().TwosComplement:
		return m - int64(f.SignBit())
	}
	return -1 - m
}

// Classes is a set of classes, and so a test of a number.
type Classes uint8

// The classification tests.
const (
	IsZero      Classes = 1 << soft.Zero
	IsSubnormal Classes = 1 << soft.Subnormal
	IsNormal    Classes = 1 << soft.Normal
	IsInf       Classes = 1 << soft.Inf
	IsNaN       Classes = 1 << soft.NaN
	IsFinite            = IsZero | IsSubnormal | IsNormal
)

// Holds reports whether x is of one of the classes.
func (c Classes) Holds(f soft.Format, x uint64) bool { return c>>f.Split(x).Class&1 != 0 }

// Magnitudes returns the run of codes, less their signs, that the test holds for in a format with a free sign.
func (c Classes) Magnitudes(f soft.Format) (first, count uint64) {
	inf, nan := f.MaxCode()+1, f.MaxCode()+1
	if f.HasInf() {
		nan++
	}
	starts := [...]uint64{0, 1, 1 << f.Layout().FractionBits, inf, nan, f.SignBit()} // of each class, and the end
	first = starts[bits.TrailingZeros8(uint8(c))]
	return first, starts[bits.Len8(uint8(c))] - first
}

// Relation is a set of the four ways in which two numbers can stand, and so a comparison.
type Relation uint8

// The comparisons.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered

	LessEqual    = Less | Equal
	GreaterEqual = Greater | Equal
	LessGreater  = Less | Greater
	NotEqual     = Less | Greater | Unordered
	Ordered      = Less | Equal | Greater
)

// Holds reports whether x stands to y in one of the ways.
func (r Relation) Holds(x, y float64) bool {
	var actual Relation
	if x < y {
		actual = Less
	}
	if x == y {
		actual = Equal
	}
	if x > y {
		actual = Greater
	}
	if actual == 0 {
		actual = Unordered
	}
	return r&actual != 0
}
