package narrow

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Layout describes a format: a sign bit, then the exponent, then the fraction.
// With only the name, widths and bias set, it follows IEEE 754.
type Layout struct {
	Name         string
	ExponentBits int // 1 to 11
	FractionBits int // 0 to 52, without the hidden bit
	Bias         int
	Unsigned     bool // there is no sign bit
	NaN          NaNRule

	// NoInf leaves infinity out. Otherwise it takes the highest magnitude that is not NaN.
	NoInf bool

	// NoZero makes the lowest exponent an ordinary one, as in e8m0,
	// so that there is no zero and there are no subnormals.
	NoZero bool

	// TwosComplement makes the code a fixed-point integer, as in mxint8.
	// It needs one exponent bit, NoInf and NaNNone.
	TwosComplement bool
}

// NaNRule says which codes of a format are NaN.
type NaNRule uint8

// The rules that formats in use follow.
const (
	NaNIEEE         = NaNRule(soft.NaNIEEE)         // an all-ones exponent with a nonzero fraction
	NaNAllOnes      = NaNRule(soft.NaNAllOnes)      // all ones, with either sign, as in e4m3fn
	NaNNegativeZero = NaNRule(soft.NaNNegativeZero) // the code of -0, as in e4m3fnuz and IEEE P3109
	NaNNone         = NaNRule(soft.NaNNone)         // no code, as in e2m1
)

// NewFormat returns the format with the given layout, all of whose values must
// be exact in float64. Equal layouts give equal formats. A format and the tables
// that its kernels use are kept until the program ends. A format of up to 8 bits
// uses the same SIMD kernels as the built-in ones, where they fit it.
//
// An IEEE P3109 format of width K and precision P has P-1 fraction bits, NoInf if it is finite, and:
//
//	          ExponentBits  Bias       NaN
//	signed    K-P           2^(K-P-1)  NaNNegativeZero
//	Unsigned  K-P+1         2^(K-P)    NaNAllOnes
func NewFormat(l Layout) (Format, error) {
	f, err := soft.New(soft.Layout{
		Name: l.Name, ExponentBits: l.ExponentBits, FractionBits: l.FractionBits, Bias: l.Bias, Unsigned: l.Unsigned,
		NaN: soft.NaNRule(l.NaN), NoInf: l.NoInf, NoZero: l.NoZero, TwosComplement: l.TwosComplement,
	})
	if err != nil {
		return Format{}, fmt.Errorf("narrow: layout %q: %w", l.Name, err)
	}
	return Format(f), nil
}

// Layout returns the description of f.
func (f Format) Layout() Layout {
	l := f.soft().Layout()
	return Layout{
		Name: l.Name, ExponentBits: l.ExponentBits, FractionBits: l.FractionBits, Bias: l.Bias, Unsigned: l.Unsigned,
		NaN: NaNRule(l.NaN), NoInf: l.NoInf, NoZero: l.NoZero, TwosComplement: l.TwosComplement,
	}
}
