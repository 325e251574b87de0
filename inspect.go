package narrow

import (
	"fmt"
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Class is the kind of value that a code holds.
type Class uint8

// The classes, in order of magnitude.
const (
	Zero      = Class(soft.Zero)
	Subnormal = Class(soft.Subnormal)
	Normal    = Class(soft.Normal)
	Inf       = Class(soft.Inf)
	NaN       = Class(soft.NaN)
)

// String returns zero, subnormal, normal, inf or nan.
func (c Class) String() string {
	if c > NaN {
		return fmt.Sprintf("Class(%d)", uint8(c))
	}
	return [...]string{"zero", "subnormal", "normal", "inf", "nan"}[c]
}

// Fields is a code taken apart. A finite value is ±Significand × 2^Exponent.
type Fields struct {
	Class    Class
	Negative bool

	// Exponent is that of the smallest normal for zeros and subnormals, and 0 for Inf and NaN.
	Exponent int

	// Significand is in [1, 2) for normal values, below 1 for subnormals, and 0 for
	// zeros, Inf and NaN. In a fixed-point format such as mxint8 it is the magnitude.
	Significand float64

	// BiasedExponent and Fraction are the bit fields as they are stored.
	BiasedExponent int
	Fraction       uint64
}

// Inspect takes x apart.
func Inspect[T Float](x T) Fields { return FormatOf[T]().Inspect(Bits(x)) }

// Inspect takes a code apart.
func (f Format) Inspect(bits uint64) Fields {
	l, p := f.soft().Layout(), f.soft().Split(bits)
	return Fields{
		Class:          Class(p.Class),
		Negative:       p.Negative,
		Exponent:       p.Exponent,
		Significand:    math.Ldexp(float64(p.Significand), -l.FractionBits),
		BiasedExponent: int(bits >> l.FractionBits & (1<<l.ExponentBits - 1)),
		Fraction:       bits & (1<<l.FractionBits - 1),
	}
}
