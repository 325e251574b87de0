// Package describe says all there is to say about one value in one format:
// its fields, its exact digits, its neighbours, and what rounding to it lost.
package describe

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/narrowfloat/narrow"
)

// A Value is one code of a format, taken apart.
type Value struct {
	Format narrow.Format
	Bits   uint64
	Float  float64 // exact
	narrow.Fields
}

// Code describes a code, which must fit the format's width.
func Code(f narrow.Format, bits uint64) Value {
	return Value{Format: f, Bits: bits, Float: f.Decode(bits), Fields: f.Inspect(bits)}
}

// Finite reports whether v is neither infinite nor NaN.
func (v Value) Finite() bool { return v.Class < narrow.Inf }

// Hex returns the code with as many digits as the format's largest has, such as "0x3c00".
func (v Value) Hex() string { return fmt.Sprintf("0x%0*x", (v.Format.Width()+3)/4, v.Bits) }

// Binary returns the digits of each bit field. A field that the format lacks is empty.
// A fixed-point format has no exponent: all but its sign is the fraction.
func (v Value) Binary() (sign, exponent, fraction string) {
	digits, layout := fmt.Sprintf("%0*b", v.Format.Width(), v.Bits), v.Format.Layout()
	if !layout.Unsigned {
		sign, digits = digits[:1], digits[1:]
	}
	if layout.TwosComplement {
		return sign, "", digits
	}
	return sign, digits[:layout.ExponentBits], digits[layout.ExponentBits:]
}

// String returns the value as float32 prints it, or as float64 does in that format; or else inf, -inf or nan.
func (v Value) String() string {
	if !v.Finite() || v.Format.Width() > 32 {
		return Text(v.Float, -1)
	}
	return strconv.FormatFloat(v.Float, 'g', -1, 32)
}

// Exact returns every decimal digit of the value, with no exponent.
func (v Value) Exact() string {
	if !v.Finite() {
		return Text(v.Float, -1)
	}
	places, _ := new(big.Rat).SetFloat64(v.Float).FloatPrec()
	return strconv.FormatFloat(v.Float, 'f', places, 64)
}

// Text returns x to so many significant digits, or the fewest that identify it if digits is -1.
// It spells inf, -inf and nan as a person types them.
func Text(x float64, digits int) string {
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	case math.IsInf(x, -1):
		return "-inf"
	}
	return strconv.FormatFloat(x, 'g', digits, 64)
}

// ULP returns the worth of the last bit, which is the step away from zero. It is NaN unless v is finite.
func (v Value) ULP() float64 {
	if !v.Finite() {
		return math.NaN()
	}
	return math.Ldexp(1, v.Exponent-v.Format.Layout().FractionBits)
}

// Below returns the greatest value less than v, if there is one. It may be -inf.
func (v Value) Below() (Value, bool) {
	next := v.step(math.Inf(-1), narrow.ToNegativeInf)
	return next, next.Float < v.Float
}

// Above returns the least value greater than v, if there is one. It may be inf.
func (v Value) Above() (Value, bool) {
	next := v.step(math.Inf(1), narrow.ToPositiveInf)
	return next, next.Float > v.Float
}

func (v Value) step(towards float64, rounding narrow.Rounding) Value {
	bits, _ := v.Format.Encode(math.Nextafter(v.Float, towards), narrow.Mode{Rounding: rounding})
	return Code(v.Format, bits)
}
