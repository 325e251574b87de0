package nmath

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// IsNaN reports whether x is NaN.
func IsNaN[T narrow.Float](x T) bool { return is(mathfn.IsNaN, x) }

// IsInf reports whether x is an infinity of either sign.
func IsInf[T narrow.Float](x T) bool { return is(mathfn.IsInf, x) }

// IsFinite reports whether x is neither infinite nor NaN.
func IsFinite[T narrow.Float](x T) bool { return is(mathfn.IsFinite, x) }

// IsNormal reports whether x is finite, and neither zero nor subnormal.
func IsNormal[T narrow.Float](x T) bool { return is(mathfn.IsNormal, x) }

// IsSubnormal reports whether x is subnormal.
func IsSubnormal[T narrow.Float](x T) bool { return is(mathfn.IsSubnormal, x) }

// IsZero reports whether x is +0 or -0.
func IsZero[T narrow.Float](x T) bool { return is(mathfn.IsZero, x) }

// Signbit reports whether x is negative, -0, or a NaN with its sign set.
func Signbit[T narrow.Float](x T) bool { return mathfn.Signbit(formatOf[T](), narrow.Bits(x)) }

// Equal reports whether x = y as numbers: +0 equals -0, and NaN equals nothing. On the narrow types, == compares
// bits.
func Equal[T narrow.Float](x, y T) bool { return related(mathfn.Equal, x, y) }

// NotEqual reports whether [Equal] does not hold.
func NotEqual[T narrow.Float](x, y T) bool { return related(mathfn.NotEqual, x, y) }

// Less reports whether x < y. It is false if either is NaN.
func Less[T narrow.Float](x, y T) bool { return related(mathfn.Less, x, y) }

// LessEqual reports whether x ≤ y. It is false if either is NaN.
func LessEqual[T narrow.Float](x, y T) bool { return related(mathfn.LessEqual, x, y) }

// Greater reports whether x > y. It is false if either is NaN.
func Greater[T narrow.Float](x, y T) bool { return related(mathfn.Greater, x, y) }

// GreaterEqual reports whether x ≥ y. It is false if either is NaN.
func GreaterEqual[T narrow.Float](x, y T) bool { return related(mathfn.GreaterEqual, x, y) }

// LessGreater reports whether x < y or x > y. It is false if either is NaN.
func LessGreater[T narrow.Float](x, y T) bool { return related(mathfn.LessGreater, x, y) }

// Ordered reports whether neither x nor y is NaN.
func Ordered[T narrow.Float](x, y T) bool { return related(mathfn.Ordered, x, y) }

// Unordered reports whether x or y is NaN.
func Unordered[T narrow.Float](x, y T) bool { return related(mathfn.Unordered, x, y) }

// Compare returns -1, 0 or +1 as x comes before, with or after y in the total order of IEEE 754:
//
//	-NaN < -Inf < -1 < -0 < +0 < 1 < +Inf < +NaN
//
// It is 0 only for equal codes, and suits [slices.SortFunc]. A NaN that has no sign comes last.
func Compare[T narrow.Float](x, y T) int {
	return mathfn.Compare(formatOf[T](), narrow.Bits(x), narrow.Bits(y))
}
