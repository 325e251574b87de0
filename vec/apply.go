package vec

import (
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/mathfn"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A function that has no table or kernel is applied to stretches of elements, decoded to float64 on the stack.
const stretch = 512

type stage [2][stretch]float64

// decode returns the values of the first stretch of src, in buffer.
func decode[V, T narrow.Float](buffer *[stretch]V, src []T) []V {
	n := min(len(src), stretch)
	narrow.Convert(buffer[:n], src[:n], narrow.Mode{})
	return buffer[:n]
}

func encode[T narrow.Float](dst []T, values []float64) { narrow.Convert(dst, values, narrow.Mode{}) }

// bytesOf is [narrow.Cast] without the checks, which bytes always pass and which would keep it from being inlined.
func bytesOf[T narrow.Float](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(s[0]))
}

func unary[T narrow.Float](fn *mathfn.Unary, dst, src []T) {
	checkUnary(dst, src)
	if f := formatOf[T](); f.Width() <= mathfn.MaxWidth {
		simd.Active.Lookup(tableOf(fn, f), bytesOf(dst), bytesOf(src))
	} else {
		unaryByValue(fn, dst, src)
	}
}

func unaryByValue[T narrow.Float](fn *mathfn.Unary, dst, src []T) {
	var buffer [stretch]float64
	f := formatOf[T]()
	for at := 0; at < len(src); at += stretch {
		values := decode(&buffer, src[at:])
		for i, x := range values {
			values[i] = fn.Value(f, x)
		}
		encode(dst[at:], values)
	}
}

// pair applies two functions to one source, which may be either destination.
func pair[T narrow.Float](first, second *mathfn.Unary, firstDst, secondDst, src []T) {
	checkTwoResults(firstDst, secondDst, src)
	if overlap.Of(firstDst[:len(src)]).Touches(overlap.Of(src)) {
		first, second, firstDst, secondDst = second, first, secondDst, firstDst
	}
	unary(first, firstDst, src)
	unary(second, secondDst, src)
}

// pairWithInt is pair where the second result is an integer.
func pairWithInt[T narrow.Float](first *mathfn.Unary, second *toInt, firstDst []T, secondDst []int32, src []T) {
	checkTwoResults(firstDst, secondDst, src)
	if overlap.Of(firstDst[:len(src)]).Touches(overlap.Of(src)) {
		integers(second, secondDst, src)
		unary(first, firstDst, src)
	} else {
		unary(first, firstDst, src)
		integers(second, secondDst, src)
	}
}

func binary[T narrow.Float](fn *mathfn.Binary, dst, x, y []T) {
	checkBinary(dst, x, y)
	f := formatOf[T]()
	if f.Width() <= 8 {
		table, d, a, b := pairTableOf(fn, f), bytesOf(dst)[:len(x)], bytesOf(x), bytesOf(y)[:len(x)]
		for i := range d {
			d[i] = table[a[i]][b[i]]
		}
		return
	}
	var s stage
	for at := 0; at < len(x); at += stretch {
		a, b := decode(&s[0], x[at:]), decode(&s[1], y[at:])
		for i := range a {
			a[i] = fn.Value(f, a[i], b[i])
		}
		encode(dst[at:], a)
	}
}

func withInt[T narrow.Float](fn *mathfn.WithInt, dst, x []T, y []int32) {
	checkBinary(dst, x, y)
	var buffer [stretch]float64
	f := formatOf[T]()
	for at := 0; at < len(x); at += stretch {
		values := decode(&buffer, x[at:])
		for i, a := range values {
			values[i] = fn.Value(f, a, int(y[at+i]))
		}
		encode(dst[at:], values)
	}
}

func integers[T narrow.Float](fn *toInt, dst []int32, src []T) {
	checkUnary(dst, src)
	switch f := formatOf[T](); {
	case f.Width() <= 8:
		lookUp(dst, bytesOf(src), intTableOf(fn, f))
	case f.Width() <= mathfn.MaxWidth:
		lookUp(dst, narrow.Cast[uint16](src), intTableOf(fn, f))
	default:
		integersByValue(fn, dst, src)
	}
}

func integersByValue[T narrow.Float](fn *toInt, dst []int32, src []T) {
	var buffer [stretch]float64
	for at := 0; at < len(src); at += stretch {
		values := decode(&buffer, src[at:])
		for i, x := range values {
			dst[at+i] = int32(fn.of(x))
		}
	}
}
