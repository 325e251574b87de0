//go:build !purego

package simd

import (
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A kernel that is called in a loop goes through a Go function that is
// not inlined, whose prologue lets the scheduler preempt that loop.

// call runs the kernel of s on n elements, a positive multiple of the block.
func (Tier) call(s *step, dst, src *byte, n int, _ bool) {
	switch s.kernel {
	case f32ToF32:
		convertF32ToF32NEON(dst, src, n, s.limit, s.saturate)
	case f32ToF16:
		convertF32ToF16NEON(dst, src, n, s.limit, s.saturate)
	case f32ToBF16:
		convertF32ToBF16NEON(dst, src, n, s.limit, s.saturate)
	case f16ToF32:
		convertF16ToF32NEON(dst, src, n, s.limit, s.saturate)
	case f16ToBF16:
		convertF16ToBF16NEON(dst, src, n, s.limit, s.saturate)
	case bf16ToF32:
		convertBF16ToF32NEON(dst, src, n, s.limit, s.saturate)
	case bf16ToF16:
		convertBF16ToF16NEON(dst, src, n, s.limit, s.saturate)
	case f32ToByte:
		encodeF32NEON(dst, src, n, new(s.encoding.inBytes()))
	case f16ToByte:
		encodeF16NEON(dst, src, n, new(s.encoding.inBytes()))
	case bf16ToByte:
		encodeBF16NEON(dst, src, n, new(s.encoding.inBytes()))
	case byteToWord:
		decodeToWordsNEON(dst, src, n, &s.decoding)
	case byteToF32:
		decodeToF32NEON(dst, src, n, &s.decoding)
	case byteToNibble:
		packNibblesNEON(dst, src, n)
	case nibbleToByte:
		unpackNibblesNEON(dst, src, n)
	}
}

//go:noinline
func (Tier) peakWords(src *byte, n int, mask uint32) uint32 { return peakWordsNEON(src, n, mask) }

//go:noinline
func (Tier) peakDwords(src *byte, n int, mask uint32) uint32 { return peakDwordsNEON(src, n, mask) }

//go:noinline
func (Tier) difference(l *lanes, x, y *float32, n int) { differenceNEON(l, x, y, n) }

func (Tier) blockPeaks(from wideness, peaks *uint32, src *byte, n int, shift uint8) {
	switch from {
	case wideBF16:
		blockPeaksBF16NEON(peaks, src, n, shift)
	case wideF16:
		blockPeaksF16NEON(peaks, src, n, shift)
	default:
		blockPeaksF32NEON(peaks, src, n, shift)
	}
}

func (Tier) exponents(codes *byte, peaks *uint32, n int, r *ExponentRule) {
	exponentsNEON(codes, peaks, n, r)
}

func (Tier) ratios(scales, peaks *float32, n int, r *Ratio) { ratiosNEON(scales, peaks, n, r) }

func (Tier) search(s *Search, codes *byte, peaks *uint32, x *float32, n int) {
	searchNEON(codes, peaks, x, n, s)
}

func (Tier) estimate(s *Search, winners, codes *byte, peaks *uint32, x *float32, n int, _ float32) {
	estimateNEON(winners, codes, peaks, x, n, s)
}

func (Tier) int4Errors(errors, x, scales *float32, n int) { int4ErrorsNEON(errors, x, scales, n) }

func (Tier) quantizeInt4(dst *byte, x, scales *float32, n int) { quantizeInt4NEON(dst, x, scales, n) }

func (Tier) quantize(from wideness, dst, src *byte, n int, q *Quantizer, f *cursor, tiesAway bool) {
	switch r := new(q.Codec.grid.inBytes()); from {
	case wideBF16:
		quantizeBF16NEON(dst, src, n, q.Codec, r, f, q.Divide, tiesAway)
	case wideF16:
		quantizeF16NEON(dst, src, n, q.Codec, r, f, q.Divide, tiesAway)
	default:
		quantizeF32NEON(dst, src, n, q.Codec, r, f, q.Divide, tiesAway)
	}
}

func (Tier) dequantize(to wideness, dst, src *byte, n int, c *Codec, f *cursor, _ bool) {
	switch to {
	case wideBF16:
		dequantizeToBF16NEON(dst, src, n, c, f)
	case wideF16:
		dequantizeToF16NEON(dst, src, n, c, f)
	default:
		dequantizeToF32NEON(dst, src, n, c, f)
	}
}

func (Tier) dot(f soft.Format, d *dots, w *byte, stride, rows int, x *float32, n int) {
	for r := 0; r < rows; r += 2 {
		lanes, totals, row, twoRows := &d.lanes[r][0], &d.totals[r], (*byte)(unsafe.Add(unsafe.Pointer(w), r*stride)), r+1 < rows
		switch f {
		case soft.BF16:
			dotBF16NEON(lanes, totals, row, stride, x, n, twoRows)
		case soft.F16:
			dotF16NEON(lanes, totals, row, stride, x, n, twoRows)
		default:
			dotF32NEON(lanes, totals, row, stride, x, n, twoRows)
		}
	}
}

//go:noinline
func (Tier) scaledDot(p *Products, src *byte, x *float32, n int, c *Codec, f *cursor) float32 {
	return scaledDotNEON(p, src, x, n, c, f)
}

//go:noinline
func (Tier) dotMXFP4(dst *float32, elements, scales *byte, rows, apart int, x *float32, n int, tables *byte) {
	dotMXFP4NEON(dst, elements, scales, rows, apart, x, n, tables)
}
