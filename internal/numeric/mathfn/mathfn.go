// Package mathfn defines each math built-in once, for a format known at run time.
//
// A function has two forms. Code maps codes to the code of the exact result, rounded once to nearest even.
// Value, for callers that decode and encode in bulk, maps values of the format to a float64 that rounds
// to that same code. The code is the same on every CPU; the last bits of the float64 need not be.
//
// An invalid operation, or a NaN argument, gives the positive quiet NaN.
package mathfn

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// MaxWidth is the width of the widest format that a narrow function takes.
// Of those formats it takes the built-in ones, which are all that its rounding is proved for.
const MaxWidth = 16

// Unary is a function of one number.
type Unary struct {
	Narrow bool // see MaxWidth
	value  func(f soft.Format, x float64) float64
}

// Value returns a number that rounds to the result in f.
func (u *Unary) Value(f soft.Format, x float64) float64 { return plainNaN(u.value(f, x)) }

// Code returns the result in f.
func (u *Unary) Code(f soft.Format, x uint64) uint64 { return encode(f, u.Value(f, f.Decode(x))) }

// Binary is a function of two numbers.
type Binary struct {
	Narrow bool // see MaxWidth
	value  func(f soft.Format, x, y float64) float64
}

// Value returns a number that rounds to the result in f.
func (b *Binary) Value(f soft.Format, x, y float64) float64 { return plainNaN(b.value(f, x, y)) }

// Code returns the result in f.
func (b *Binary) Code(f soft.Format, x, y uint64) uint64 {
	return encode(f, b.Value(f, f.Decode(x), f.Decode(y)))
}

// WithInt is a function of a number and an integer.
type WithInt struct {
	Narrow bool // see MaxWidth
	value  func(f soft.Format, x float64, n int) float64
}

// Value returns a number that rounds to the result in f.
func (w *WithInt) Value(f soft.Format, x float64, n int) float64 { return plainNaN(w.value(f, x, n)) }

// Code returns the result in f.
func (w *WithInt) Code(f soft.Format, x uint64, n int) uint64 {
	return encode(f, w.Value(f, f.Decode(x), n))
}

func encode(f soft.Format, x float64) uint64 {
	code, _ := f.Encode(x, soft.Mode{})
	return code
}

// plainNaN drops the sign and the payload of a NaN, which differ between CPUs.
func plainNaN(x float64) float64 {
	if math.IsNaN(x) {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return x
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// shortened returns x rounded to so many significant bits.
func shortened(x float64, bits int) float64 {
	unit := uint64(1) << (53 - bits)
	return math.Float64frombits((math.Float64bits(x) + unit/2) &^ (unit - 1))
}
