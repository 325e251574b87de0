package narrow

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// Array is a run of elements in one [Format], laid out as files and hardware have
// them: little-endian, with two FP4 in a byte and four FP6 in three, the first in
// the low bits. A tf32 takes the top 19 bits of four bytes.
//
// Like a slice, an Array is a view: copies of it share their elements.
type Array struct {
	format Format
	bytes  []byte
	n      int
}

// NewArray returns an array of n elements with every bit zero.
func NewArray(f Format, n int) Array {
	return ArrayOf(f, make([]byte, max(f.Size(int64(n)), 0)), n)
}

// ArrayOf returns a view of the first n elements in data, which may have any
// alignment. It panics if data is too short.
func ArrayOf(f Format, data []byte, n int) Array {
	if n < 0 || int64(n)/2 > int64(len(data)) || f.Size(int64(n)) > int64(len(data)) {
		panic(fmt.Sprintf("narrow: %d bytes cannot hold %d elements of %v", len(data), n, f.String()))
	}
	return Array{f, data[:f.Size(int64(n))], n}
}

// Format returns the format of the elements.
func (a Array) Format() Format { return a.format }

// Len returns the number of elements.
func (a Array) Len() int { return a.n }

// Bytes returns the array's memory. Writes to the array leave spare bits in the last byte alone.
func (a Array) Bytes() []byte { return a.bytes }

// Bits returns the code of element i.
func (a Array) Bits(i int) uint64 {
	a.checkIndex(i)
	return a.format.soft().Load(a.bytes, i)
}

// SetBits sets the code of element i.
func (a Array) SetBits(i int, bits uint64) {
	a.checkIndex(i)
	a.format.soft().Store(a.bytes, i, bits)
}

// At returns the exact value of element i.
func (a Array) At(i int) float64 { return a.format.Decode(a.Bits(i)) }

// String returns the values, as a slice of them would print.
func (a Array) String() string {
	values := make([]any, a.n)
	for i := range values {
		values[i] = a.At(i)
		if x := a.At(i); a.format.Width() <= 32 && float64(float32(x)) == x {
			values[i] = float32(x)
		}
	}
	return fmt.Sprint(values)
}

func (a Array) checkIndex(i int) {
	if i < 0 || i >= a.n {
		panic(fmt.Sprintf("narrow: index %d is outside an array of %d elements", i, a.n))
	}
}

// Slice returns a view of elements i to j-1. It panics unless element i starts a byte.
func (a Array) Slice(i, j int) Array {
	if i < 0 || j < i || j > a.n {
		panic(fmt.Sprintf("narrow: slice [%d:%d] is outside an array of %d elements", i, j, a.n))
	}
	if i%8*a.format.StorageWidth()%8 != 0 {
		panic(fmt.Sprintf("narrow: element %d of an array of %v does not start a byte", i, a.format.String()))
	}
	return ArrayOf(a.format, a.bytes[a.format.Size(int64(i)):], j-i)
}

func (a Array) operand() simd.Operand {
	return simd.Operand{Format: a.format.soft(), Bytes: a.bytes, Packed: true}
}

// Pack is [Convert] from a slice to an array.
func Pack[T Float](dst Array, src []T, m Mode) {
	transcode(dst.operand(), dst.n, operandOf(src), len(src), m)
}

// Unpack is [Convert] from an array to a slice.
func Unpack[T Float](dst []T, src Array, m Mode) {
	transcode(operandOf(dst), len(dst), src.operand(), src.n, m)
}

// Transcode is [Convert] from one array to another.
func Transcode(dst, src Array, m Mode) {
	transcode(dst.operand(), dst.n, src.operand(), src.n, m)
}
