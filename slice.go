package narrow

import (
	"fmt"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Word is any sized integer type.
type Word interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64
}

// Convert sets dst[i] to the value of src[i], rounded once under m, for every
// element of src. It panics if dst is shorter than src.
//
// The slices may start at the same address if D is no larger than S. If the elements
// that it would write overlap src in any other way, it panics before it writes.
//
// The first call for a pair of types and a mode may build a table; later calls do not allocate.
func Convert[D, S Float](dst []D, src []S, m Mode) {
	checkRoom(len(dst), len(src))
	checkOverlap(overlap.Of(dst[:len(src)]), overlap.Of(src))
	var mode soft.Mode
	m.setSoft(&mode)
	plan := simd.PlanFor(FormatOf[D]().soft(), FormatOf[S]().soft(), false, false, &mode)
	simd.Active.Run(plan, Cast[byte](dst), Cast[byte](src), len(src), &mode)
}

// Cast returns the memory of src as a slice of D, with no copy, so that a write
// to either shows in both. Elements are in the machine's byte order.
//
// It panics if src does not hold a whole number of D, or is not aligned for D.
func Cast[D, S Float | Word](src []S) []D {
	if len(src) == 0 {
		return nil
	}
	var d D
	start, size := unsafe.Pointer(&src[0]), uintptr(len(src))*unsafe.Sizeof(src[0])
	if size%unsafe.Sizeof(d) != 0 {
		panic(fmt.Sprintf("narrow: cannot cast %d bytes to []%T, whose elements take %d", size, d, unsafe.Sizeof(d)))
	}
	if uintptr(start)%unsafe.Alignof(d) != 0 {
		panic(fmt.Sprintf("narrow: cannot cast to []%T from an address that is not a multiple of %d", d, unsafe.Alignof(d)))
	}
	return unsafe.Slice((*D)(start), size/unsafe.Sizeof(d))
}

func operandOf[T Float](s []T) simd.Operand {
	return simd.Operand{Format: FormatOf[T]().soft(), Bytes: Cast[byte](s)}
}

func transcode(dst simd.Operand, room int, src simd.Operand, n int, m Mode) {
	checkRoom(room, n)
	written := dst.Bytes
	if room > n {
		written = written[:sizeOf(dst, n)]
	}
	checkOverlap(overlap.Of(written), overlap.Of(src.Bytes))
	simd.Active.Convert(dst, src, n, m.soft())
}

// sizeOf returns the number of bytes that hold the first n elements of o.
func sizeOf(o simd.Operand, n int) int64 {
	if !o.Packed && o.Format.StorageWidth() < 8 {
		return int64(n)
	}
	return o.Format.Size(int64(n))
}

func checkOverlap(dst, src overlap.Span) {
	if dst.Clobbers(src) {
		panic("narrow: destination overlaps source; to convert in place, it must start at the same address and be no wider")
	}
}

func checkRoom(room, n int) {
	if room < n {
		panic(fmt.Sprintf("narrow: destination holds %d elements, but source has %d", room, n))
	}
}
