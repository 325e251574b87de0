package visualizer

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A format is what a debugger needs to decode a code. A magnitude is a code without its sign bit.
type format struct {
	narrow.Layout
	Width, StorageWidth, Padding int
	SignBit                      uint64 // 0 if there is none
	Magnitudes                   uint64 // mask
	MaxFinite                    uint64 // any magnitude above it is NaN, but for Inf
	Inf                          uint64 // 0 if there is none
	NaNIsNegativeZero            bool
	MinNormal                    uint64 // the least magnitude with a hidden bit; 0 if all have one
	MinExponent                  int
}

func describe(f narrow.Format) format {
	d := format{Layout: f.Layout(), Width: f.Width(), StorageWidth: f.StorageWidth(), Padding: padding(f)}
	d.Magnitudes = 1<<(d.ExponentBits+d.FractionBits) - 1
	d.SignBit, d.MaxFinite = soft.Format(f).SignBit(), soft.Format(f).MaxCode()
	d.MinExponent = f.Inspect(0).Exponent
	d.NaNIsNegativeZero = d.NaN == narrow.NaNNegativeZero
	if f.HasInf() {
		d.Inf, _ = f.Encode(math.Inf(1), narrow.Mode{})
	}
	if !d.NoZero {
		d.MinNormal = 1 << d.FractionBits
	}
	return d
}

// padding is the number of unused bits below a stored code.
func padding(f narrow.Format) int { return soft.Format(f).Padding() }
