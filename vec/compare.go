package vec

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/mathfn"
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
	haveRoom(len(dst), len(src))
	f := formatOf[T]()
	for i, x := range src {
		dst[i] = mathfn.Signbit(f, narrow.Bits(x))
	}
}

func classify[T narrow.Float](c mathfn.Classes, dst []bool, src []T) {
	haveRoom(len(dst), len(src))
	f := formatOf[T]()
	for i, x := range src {
		dst[i] = c.Holds(f, narrow.Bits(x))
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
	sameLength(len(x), len(y))
	haveRoom(len(dst), len(x))
	var s stage
	for at := 0; at < len(x); at += stretch {
		a, b := decode(&s[0], x[at:]), decode(&s[1], y[at:])
		for i := range a {
			dst[at+i] = r.Holds(a[i], b[i])
		}
	}
}

// Compare sets dst[i] to [nmath.Compare] of x[i] and y[i].
func Compare[T narrow.Float](dst []int32, x, y []T) {
	sameLength(len(x), len(y))
	haveRoom(len(dst), len(x))
	f := formatOf[T]()
	for i := range x {
		dst[i] = int32(mathfn.Compare(f, narrow.Bits(x[i]), narrow.Bits(y[i])))
	}
}
