package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
)

// IsNaN sets dst[i] to [nmath.IsNaN] of src[i].
func IsNaN[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsNaN, dst, src) }

// IsInf sets dst[i] to [nmath.IsInf] of src[i].
func IsInf[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsInf, dst, src) }

// IsFinite sets dst[i] to [nmath.IsFinite] of src[i].
func IsFinite[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsFinite, dst, src) }

// IsNormal sets dst[i] to [nmath.IsNormal] of src[i].
func IsNormal[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsNormal, dst, src) }

// IsSubnormal sets dst[i] to [nmath.IsSubnormal] of src[i].
func IsSubnormal[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsSubnormal, dst, src) }

// IsZero sets dst[i] to [nmath.IsZero] of src[i].
func IsZero[T narrow.Float](dst []bool, src []T) { classify(mathfn.IsZero, dst, src) }

// Signbit sets dst[i] to [nmath.Signbit] of src[i].
func Signbit[T narrow.Float](dst []bool, src []T) {
	checkUnary(dst, src)
	f := formatOf[T]()
	if mathfn.HasFreeSign(f) {
		within(dst, src, f.SignBit(), f.SignBit(), 1)
		return
	}
	for i, x := range src {
		dst[i] = mathfn.Signbit(f, narrow.Bits(x))
	}
}

func classify[T narrow.Float](c mathfn.Classes, dst []bool, src []T) {
	checkUnary(dst, src)
	f := formatOf[T]()
	if mathfn.HasFreeSign(f) {
		first, count := c.Magnitudes(f)
		within(dst, src, f.SignBit()-1, first, count)
		return
	}
	for i, x := range src {
		dst[i] = c.Holds(f, narrow.Bits(x))
	}
}

// within reports for each code whether its masked bits are among count numbers, from first up.
func within[T narrow.Float](dst []bool, src []T, mask, first, count uint64) {
	switch formatOf[T]().StorageWidth() {
	case 16:
		codesWithin(dst, narrow.Cast[uint16](src), mask, first, count)
	case 32:
		codesWithin(dst, narrow.Cast[uint32](src), mask, first, count)
	case 64:
		codesWithin(dst, narrow.Cast[uint64](src), mask, first, count)
	default:
		codesWithin(dst, bytesOf(src), mask, first, count)
	}
}

func codesWithin[Code narrow.Word](dst []bool, src []Code, mask, first, count uint64) {
	dst = dst[:len(src)]
	for i, code := range src {
		dst[i] = uint64(code)&mask-first < count
	}
}

// Equal sets dst[i] to [nmath.Equal] of x[i] and y[i].
func Equal[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.Equal, dst, x, y) }

// NotEqual sets dst[i] to [nmath.NotEqual] of x[i] and y[i].
func NotEqual[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.NotEqual, dst, x, y) }

// Less sets dst[i] to [nmath.Less] of x[i] and y[i].
func Less[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.Less, dst, x, y) }

// LessEqual sets dst[i] to [nmath.LessEqual] of x[i] and y[i].
func LessEqual[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.LessEqual, dst, x, y) }

// Greater sets dst[i] to [nmath.Greater] of x[i] and y[i].
func Greater[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.Greater, dst, x, y) }

// GreaterEqual sets dst[i] to [nmath.GreaterEqual] of x[i] and y[i].
func GreaterEqual[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.GreaterEqual, dst, x, y) }

// LessGreater sets dst[i] to [nmath.LessGreater] of x[i] and y[i].
func LessGreater[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.LessGreater, dst, x, y) }

// Ordered sets dst[i] to [nmath.Ordered] of x[i] and y[i].
func Ordered[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.Ordered, dst, x, y) }

// Unordered sets dst[i] to [nmath.Unordered] of x[i] and y[i].
func Unordered[T narrow.Float](dst []bool, x, y []T) { relate(mathfn.Unordered, dst, x, y) }

func relate[T narrow.Float](r mathfn.Relation, dst []bool, x, y []T) {
	checkBinary(dst, x, y)
	switch formatOf[T]().Width() {
	case 64:
		relateValues(r, dst, narrow.Cast[float64](x), narrow.Cast[float64](y))
	case 32:
		relateValues(r, dst, narrow.Cast[float32](x), narrow.Cast[float32](y))
	default:
		var a, b [stretch]float32
		for at := 0; at < len(x); at += stretch {
			relateValues(r, dst[at:], decode(&a, x[at:]), decode(&b, y[at:]))
		}
	}
}

// relateValues has a loop for each of the five comparisons that the others mirror or deny.
func relateValues[V float32 | float64](r mathfn.Relation, dst []bool, x, y []V) {
	denied := r&mathfn.Unordered != 0
	if denied {
		r = ^r & mathfn.Ordered
	}
	if r == mathfn.Greater || r == mathfn.GreaterEqual {
		r, x, y = r^mathfn.LessGreater, y, x
	}
	dst, y = dst[:len(x)], y[:len(x)]
	switch r {
	case mathfn.Less:
		for i := range x {
			dst[i] = x[i] < y[i]
		}
	case mathfn.LessEqual:
		for i := range x {
			dst[i] = x[i] <= y[i]
		}
	case mathfn.Equal:
		for i := range x {
			dst[i] = (x[i] == y[i]) != denied
		}
	case mathfn.LessGreater:
		for i := range x {
			dst[i] = (x[i] < y[i]) != (x[i] > y[i])
		}
	default:
		for i := range x {
			dst[i] = (x[i] == x[i] && y[i] == y[i]) != denied
		}
	}
}

// Compare sets dst[i] to [nmath.Compare] of x[i] and y[i].
func Compare[T narrow.Float](dst []int32, x, y []T) {
	checkBinary(dst, x, y)
	f := formatOf[T]()
	for i := range x {
		dst[i] = int32(mathfn.Compare(f, narrow.Bits(x[i]), narrow.Bits(y[i])))
	}
}
