package vec

import (
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Abs sets dst[i] to [nmath.Abs] of src[i].
func Abs[T narrow.Float](dst, src []T) {
	f := formatOf[T]()
	for i := moveSigns(dst, src, src, 0, 0); i < len(src); i++ {
		dst[i] = narrow.FromBits[T](mathfn.Abs(f, narrow.Bits(src[i])))
	}
}

// Neg sets dst[i] to [nmath.Neg] of src[i].
func Neg[T narrow.Float](dst, src []T) {
	f := formatOf[T]()
	for i := moveSigns(dst, src, src, math.MaxUint64, math.MaxUint64); i < len(src); i++ {
		dst[i] = narrow.FromBits[T](mathfn.Neg(f, narrow.Bits(src[i])))
	}
}

// Copysign sets dst[i] to [nmath.Copysign] of x[i] and y[i].
func Copysign[T narrow.Float](dst, x, y []T) {
	f := formatOf[T]()
	for i := moveSigns(dst, x, y, math.MaxUint64, 0); i < len(x); i++ {
		dst[i] = narrow.FromBits[T](mathfn.Copysign(f, narrow.Bits(x[i]), narrow.Bits(y[i])))
	}
}

// moveSigns joins the magnitudes of x to the signs of y&keep^flip, eight bytes at a time.
// It returns how many elements that did: none, if a sign of T is more than a bit.
func moveSigns[T narrow.Float](dst, x, y []T, keep, flip uint64) int {
	checkBinary(dst, x, y)
	f := formatOf[T]()
	if !mathfn.HasFreeSign(f) {
		return 0
	}
	bits := max(f.StorageWidth(), 8)
	everyElement := math.MaxUint64 / (uint64(1)<<bits - 1)
	signs, magnitudes := f.SignBit()*everyElement, (f.SignBit()-1)*everyElement
	size := len(bytesOf(x)) &^ 7
	simd.Active.MoveSigns(simd.Signs{Magnitudes: magnitudes, Keep: keep & signs, Flip: flip & signs}, bytesOf(dst)[:size], bytesOf(x), bytesOf(y))
	return size / (bits / 8)
}
