package simd

import (
	"sync"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A step is one pass over the elements. Kinds are switched on, rather than
// held as functions, because a call through a function makes its arguments escape.
type step struct {
	twin             twin
	kernel           kernel
	to, from         soft.Format
	dstBits, srcBits int

	limit      float32 // to.Max()
	saturate   bool
	encoding   encoding
	decoding   decoding
	fixedPoint fixedPoint
	table      func() []byte
}

// twin is the plain Go form of a step.
type twin uint8

const (
	reference twin = iota
	general
	lookup
	lookupOdd
	copyF32
	roundToF16
	roundToBF16
	widenF32
	narrowF64
	narrowF64ToOdd
	clearPadding
	pack
	unpack
)

// kernel is the assembly form of a step.
type kernel uint8

const (
	noKernel kernel = iota
	f32ToF32
	f32ToF16
	f32ToBF16
	f16ToF32
	f16ToBF16
	bf16ToF32
	bf16ToF16
	f32ToByte
	f16ToByte
	bf16ToByte
	byteToWord
	byteToF32
	byteToNibble
	nibbleToByte
	truncateToBF16
	truncateToByte
)

func newStep(t twin, to, from soft.Format, m soft.Mode) *step {
	s := &step{
		twin: t, to: to, from: from, dstBits: max(to.StorageWidth(), 8), srcBits: max(from.StorageWidth(), 8),
		limit: float32(min(to.Max(), soft.F32.Max())), saturate: m.Saturate,
	}
	if t == lookupOdd {
		from = soft.BF16
	}
	s.table = sync.OnceValue(func() []byte { return buildTable(to, from, m) })
	switch {
	case s.from == soft.F32 && t != copyF32 && !m.FlushSubnormals && (m.Rounding == soft.ToZero || m.Rounding == soft.Stochastic):
		s.kernel = s.findTruncation(m)
	case m.Rounding != soft.Stochastic || t == copyF32:
		s.kernel = s.findKernel(m)
	}
	return s
}

// findKernel returns the assembly that can do s, and sets the parameters for it.
func (s *step) findKernel(m soft.Mode) kernel {
	if s.srcBits == 8 {
		return s.decoding.fit(s.table(), s.dstBits)
	}
	if m.FlushSubnormals || m.Rounding != soft.ToNearestEven && s.to != soft.F32 {
		return noKernel
	}
	if s.dstBits == 8 && s.encoding.fit(s.to, m) {
		return map[soft.Format]kernel{soft.F32: f32ToByte, soft.F16: f16ToByte, soft.BF16: bf16ToByte}[s.from]
	}
	return map[[2]soft.Format]kernel{
		{soft.F32, soft.F32}: f32ToF32, {soft.F32, soft.F16}: f32ToF16, {soft.F32, soft.BF16}: f32ToBF16,
		{soft.F16, soft.F32}: f16ToF32, {soft.F16, soft.BF16}: f16ToBF16,
		{soft.BF16, soft.F32}: bf16ToF32, {soft.BF16, soft.F16}: bf16ToF16,
	}[[2]soft.Format{s.from, s.to}]
}

// packingStep moves the codes of f between shared bytes and a byte each.
func packingStep(t twin, f soft.Format) *step {
	s := &step{twin: t, to: f, from: f, dstBits: f.Width(), srcBits: 8, kernel: byteToNibble}
	if t == unpack {
		s.dstBits, s.srcBits, s.kernel = 8, f.Width(), nibbleToByte
	}
	if f.Width() != 4 {
		s.kernel = noKernel
	}
	return s
}

func (s *step) inGo(dst, src []byte, n int, m soft.Mode) {
	switch s.twin {
	case pack:
		packCodes(s.to, dst, src[:n])
	case unpack:
		unpackCodes(s.from, dst[:n], src)
	case copyF32:
		clampF32(view[uint32](dst, n), view[uint32](src, n), s.ceiling())
	case roundToF16:
		f16FromF32(view[uint16](dst, n), view[uint32](src, n), s.ceiling())
	case roundToBF16:
		bf16FromF32(view[uint16](dst, n), view[uint32](src, n), s.ceiling())
	case widenF32:
		f64FromF32(view[uint64](dst, n), view[uint32](src, n), s.saturate)
	case narrowF64:
		f32FromF64(view[uint32](dst, n), view[uint64](src, n), s.ceiling())
	case narrowF64ToOdd:
		oddF32FromF64(view[uint32](dst, n), view[uint64](src, n))
	case clearPadding:
		f32FromTF32(view[uint32](dst, n), view[uint32](src, n))
	case lookupOdd:
		lookUpOdd(dst[:n], view[uint32](src, n), s.table())
	case reference, general, lookup:
		switch s.dstBits {
		case 8:
			toWidth(s, view[uint8](dst, n), src, m)
		case 16:
			toWidth(s, view[uint16](dst, n), src, m)
		case 32:
			toWidth(s, view[uint32](dst, n), src, m)
		default:
			toWidth(s, view[uint64](dst, n), src, m)
		}
	}
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// toWidth does the steps whose output may have any width.
func toWidth[D unsigned](s *step, dst []D, src []byte, m soft.Mode) {
	n := len(dst)
	switch {
	case s.twin == general:
		roundF32(dst, view[uint32](src, n), s.to, m)
	case s.twin == lookup && s.srcBits == 8:
		lookUp(dst, src[:n], view[D](s.table(), 1<<8))
	case s.twin == lookup:
		lookUp(dst, view[uint16](src, n), view[D](s.table(), 1<<16))
	case s.srcBits == 8:
		oneByOne(dst, src[:n], s.to, s.from, m)
	case s.srcBits == 16:
		oneByOne(dst, view[uint16](src, n), s.to, s.from, m)
	case s.srcBits == 32:
		oneByOne(dst, view[uint32](src, n), s.to, s.from, m)
	default:
		oneByOne(dst, view[uint64](src, n), s.to, s.from, m)
	}
}

func oneByOne[D, S unsigned](dst []D, src []S, to, from soft.Format, m soft.Mode) {
	for i, x := range src {
		code, _ := to.Convert(uint64(x), from, m)
		dst[i] = D(code << to.Padding())
		m.Index++
	}
}
