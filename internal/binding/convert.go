package binding

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/overlap"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Convert converts n elements, as [narrow.Convert] does. The source may be of integers.
// As the command does, it refuses a NaN that the destination could only hold as zero.
func Convert(dst []byte, to string, src []byte, from string, n int, m narrow.Mode) error {
	out, err := runOf("the destination", to, dst, n)
	if err != nil {
		return err
	}
	in, err := runOf("the source", from, src, n)
	if err != nil {
		return err
	}
	if overlap.Of(out.bytes).Clobbers(overlap.Of(in.bytes)) {
		return errors.New("the destination overlaps the source; to convert in place, it must start at the same address and be no wider")
	}
	return convertRun(out, in, m, 0)
}

// convertRun counts from first in an error.
func convertRun(dst, src run, m narrow.Mode, first int64) error {
	if err := dst.checkFloat(); err != nil {
		return err
	}
	mode := soft.Mode{Rounding: soft.Rounding(m.Rounding), Saturate: m.Saturate, FlushSubnormals: m.FlushSubnormals, Seed: m.Seed, Index: m.Index}
	if dst.Format().HasNaN() || !src.IsFloat() || !src.Format().HasNaN() {
		transcode(dst, src, mode)
		return nil
	}
	hasNaN, isRefused := nanDetector(src), false
	if overlap.Of(dst.bytes).Touches(overlap.Of(src.bytes)) { // converting would overwrite it
		if isRefused = hasNaN(0, src.n); !isRefused {
			transcode(dst, src, mode)
		}
	} else {
		simd.Active.ConvertInPieces(dst.operand(), src.operand(), src.n, mode, func(start, count int) bool {
			isRefused = hasNaN(start, count)
			return !isRefused
		})
	}
	if !isRefused {
		return nil
	}
	at := 0
	for !math.IsNaN(src.Decode(src.Load(src.bytes, at))) {
		at++
	}
	return kindError{fmt.Errorf("the value at index %d is NaN, and %v has no NaN", first+int64(at), dst.Type), BadValue}
}

func transcode(dst, src run, m soft.Mode) {
	if src.IsFloat() {
		simd.Active.Convert(dst.operand(), src.operand(), src.n, m)
		return
	}
	// No float holds every integer of 64 bits, so each is rounded from its own bits.
	isSigned, f := src.Type == element.Integer(src.Width(), true), soft.Format(dst.Format())
	for i, spare := 0, 64-src.Width(); i < src.n; i, m.Index = i+1, m.Index+1 {
		code := src.Load(src.bytes, i)
		if isSigned {
			code, _ = f.EncodeInt(int64(code<<spare)>>spare, m)
		} else {
			code, _ = f.Round(false, code, 0, false, m)
		}
		dst.Store(dst.bytes, i, code)
	}
}

// nanDetector returns a function that reports whether some elements of r, from one that starts a byte, include a NaN.
// The bits of magnitudes sort as their values do, with NaN above Inf.
func nanDetector(r run) func(start, count int) bool {
	if f := r.Format(); f == f32 || f == bf16 || f == f16 {
		bits, data := f.Width(), r.bytes
		infinity, _ := f.Encode(math.Inf(1), narrow.Mode{})
		return func(start, count int) bool {
			return simd.Active.Peak(data[start*bits/8:][:count*bits/8], bits, 1<<(bits-1)-1) > uint32(infinity)
		}
	}
	return func(start, count int) bool { return exceeds(r.part(start, count), float32(math.Inf(1))) }
}

// exceeds reports whether any element, once rounded to float32, is NaN or has a magnitude above the limit.
func exceeds(r run, limit float32) bool {
	var room [1024]float32
	for start := 0; start < r.n; start += len(room) {
		part := r.part(start, len(room))
		floats := simd.Floats(room[:part.n])
		simd.Active.Convert(floats, part.operand(), part.n, soft.Mode{})
		if simd.Active.Peak(floats.Bytes, 32, math.MaxInt32) > math.Float32bits(limit) {
			return true
		}
	}
	return false
}

// isAligned reports whether the elements may be seen as a slice.
func (r run) isAligned() bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(r.bytes)))%uintptr(r.Size(1)) == 0
}
