package vec

import (
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Dot returns the sum of a[i]*b[i], in float32. It panics if the lengths differ.
//
// The order is the same on every CPU. Elements become float32, which rounds only a float64.
// Each product is rounded, and added to partial sum i%32; those start at +0. Then the upper
// half of the partial sums is added to the lower half, until one is left.
func Dot[T narrow.Float](a, b []T) float32 {
	sameLength(len(a), len(b))
	return simd.Active.Dot(operand(a), operand(b), len(a))
}

// Sum returns the sum of src, in float32 and in the order of [Dot].
func Sum[T narrow.Float](src []T) float32 { return simd.Active.Sum(operand(src), len(src)) }

// AbsMax returns the largest magnitude in src: NaN if src holds a NaN, and 0 if it is empty.
// Only a float64 is rounded.
func AbsMax[T narrow.Float](src []T) float32 { return simd.Active.AbsMax(operand(src), len(src)) }

// MatVec sets dst[i] to the dot product of row i of w with x, in the order of [Dot].
// It panics unless w is len(dst) rows of len(x), and neither overlaps dst.
func MatVec[T narrow.Float](dst []float32, w []T, x []float32) {
	if int64(len(dst))*int64(len(x)) != int64(len(w)) {
		panic(fmt.Sprintf("vec: the matrix has %d elements, but dst and x call for %d rows of %d", len(w), len(dst), len(x)))
	}
	if out := overlap.Of(dst); out.Touches(overlap.Of(w)) || out.Touches(overlap.Of(x)) {
		panic("vec: the destination of MatVec overlaps the matrix or the vector")
	}
	simd.Active.MatVec(dst, operand(w), x)
}

func formatOf[T narrow.Float]() soft.Format { return soft.Format(narrow.FormatOf[T]()) }

func operand[T narrow.Float](s []T) simd.Operand {
	return simd.Operand{Format: formatOf[T](), Bytes: narrow.Cast[byte](s)}
}
