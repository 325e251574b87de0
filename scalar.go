package narrow

import (
	"math"
	"strconv"
	"unsafe"
)

// Float is any type that holds one floating-point value.
type Float interface{ Small | float32 | float64 }

// From returns x rounded once, to nearest with ties to even.
func From[T Float](x float64) T {
	rounded, _ := Round[T](x, Mode{})
	return rounded
}

// Round returns x rounded once under m, and what that lost.
func Round[T Float](x float64, m Mode) (T, Flags) {
	bits, flags := FormatOf[T]().Encode(x, m)
	return FromBits[T](bits), flags
}

// Float64 returns the exact value of x. In a hot loop the method of the same name is faster.
func Float64[T Float](x T) float64 { return FormatOf[T]().Decode(Bits(x)) }

// Bits returns the code of x.
func Bits[T Float](x T) uint64 {
	switch p := unsafe.Pointer(&x); unsafe.Sizeof(x) {
	case 1:
		return uint64(*(*uint8)(p) & byteMask[T]())
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	default:
		return *(*uint64)(p)
	}
}

// FromBits returns the value whose code is b. It ignores bits above the format's width.
func FromBits[T Float](b uint64) (x T) {
	switch p := unsafe.Pointer(&x); unsafe.Sizeof(x) {
	case 1:
		*(*uint8)(p) = uint8(b) & byteMask[T]()
	case 2:
		*(*uint16)(p) = uint16(b)
	case 4:
		*(*uint32)(p) = uint32(b)
	default:
		*(*uint64)(p) = b
	}
	return x
}

func byteMask[T Float]() uint8 { return 1<<FormatOf[T]().Width() - 1 }

// Parse returns the number in s, rounded once from all its digits, to nearest
// with ties to even. It accepts what [Format.Parse] does.
//
// If T has no room for the number, Parse returns what [From] would, and an
// error that wraps [strconv.ErrRange]. Underflow is no error.
func Parse[T Float](s string) (T, error) {
	f := FormatOf[T]()
	bits, flags, err := f.Parse(s, Mode{})
	if flags&(Overflow|Invalid) != 0 {
		err = f.parseError(s, strconv.ErrRange)
	}
	return FromBits[T](bits), err
}

const (
	float32Inf      = 0x7f800000
	float32QuietNaN = 0x7fc00000
)

// Float32 returns the exact value of x.
func (x BF16) Float32() float32 {
	bits := uint32(x.Bits) << 16
	if x.IsNaN() {
		bits = bits&(1<<31) | float32QuietNaN
	}
	return math.Float32frombits(bits)
}

// Float32 returns the exact value of x.
func (x F16) Float32() float32 {
	magnitude := uint32(x.Bits & 0x7fff)
	bits := magnitude<<13 + (127-15)<<23
	switch {
	case magnitude < 0x400:
		bits = math.Float32bits(float32(magnitude) * 0x1p-24)
	case magnitude > 0x7c00:
		bits = float32QuietNaN
	case magnitude == 0x7c00:
		bits = float32Inf
	}
	return math.Float32frombits(uint32(x.Bits>>15)<<31 | bits)
}
