//go:build !purego

package simd

import "unsafe"

func (t Tier) quantize(from wideness, dst, src *byte, n int, q *Quantizer, f *cursor, tiesAway bool) {
	switch wide, stream := t == AVX512, q.streamsTo(unsafe.Slice(dst, 1)); {
	case from == wideBF16 && wide:
		quantizeBF16AVX512(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	case from == wideBF16:
		quantizeBF16AVX2(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	case from == wideF16 && wide:
		quantizeF16AVX512(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	case from == wideF16:
		quantizeF16AVX2(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	case wide:
		quantizeF32AVX512(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	default:
		quantizeF32AVX2(dst, src, n, q.Codec, f, q.Divide, tiesAway, stream, q.Ahead)
	}
}

func (t Tier) dequantize(to wideness, dst, src *byte, n int, c *Codec, f *cursor, stream bool) {
	switch wide := t == AVX512; {
	case to == wideBF16 && wide:
		dequantizeToBF16AVX512(dst, src, n, c, f, stream)
	case to == wideBF16:
		dequantizeToBF16AVX2(dst, src, n, c, f, stream)
	case to == wideF16 && wide:
		dequantizeToF16AVX512(dst, src, n, c, f, stream)
	case to == wideF16:
		dequantizeToF16AVX2(dst, src, n, c, f, stream)
	case wide:
		dequantizeToF32AVX512(dst, src, n, c, f, stream)
	default:
		dequantizeToF32AVX2(dst, src, n, c, f, stream)
	}
}

func (t Tier) blockPeaks(from wideness, peaks *uint32, src *byte, n int, shift uint8) {
	switch wide := t == AVX512; {
	case from == wideBF16 && wide:
		blockPeaksBF16AVX512(peaks, src, n, shift)
	case from == wideBF16:
		blockPeaksBF16AVX2(peaks, src, n, shift)
	case from == wideF16 && wide:
		blockPeaksF16AVX512(peaks, src, n, shift)
	case from == wideF16:
		blockPeaksF16AVX2(peaks, src, n, shift)
	case wide:
		blockPeaksF32AVX512(peaks, src, n, shift)
	default:
		blockPeaksF32AVX2(peaks, src, n, shift)
	}
}

func (t Tier) exponents(codes *byte, peaks *uint32, n int, r *ExponentRule) {
	if t == AVX512 {
		exponentsAVX512(codes, peaks, n, r)
	} else {
		exponentsAVX2(codes, peaks, n, r)
	}
}

func (t Tier) ratios(scales, peaks *float32, n int, r *Ratio) {
	if t == AVX512 {
		ratiosAVX512(scales, peaks, n, r)
	} else {
		ratiosAVX2(scales, peaks, n, r)
	}
}

func (t Tier) search(s *Search, codes *byte, peaks *uint32, x *float32, n int) {
	factors, divide := s.Reciprocals, s.Reciprocals == nil
	if divide {
		factors = s.Scales
	}
	if t == AVX512 {
		searchAVX512(codes, peaks, x, n, s, uint8(s.Shift), s.Codec, &s.Scales[0], &factors[0], divide)
	} else {
		searchAVX2(codes, peaks, x, n, s, uint8(s.Shift), s.Codec, &s.Scales[0], &factors[0], divide)
	}
}

func (t Tier) estimate(s *Search, winners, codes *byte, peaks *uint32, x *float32, n int, perUnit float32) {
	if t == AVX512 {
		estimateAVX512(winners, codes, peaks, x, n, s, &perUnit)
	} else {
		estimateAVX2(winners, codes, peaks, x, n, s, &perUnit)
	}
}

func (t Tier) quantizeInt4(dst *byte, x, scales *float32, n int) {
	if t == AVX512 {
		quantizeInt4AVX512(dst, x, scales, n)
	} else {
		quantizeInt4AVX2(dst, x, scales, n)
	}
}

func (t Tier) int4Errors(errors, x, scales *float32, n int) {
	if t == AVX512 {
		int4ErrorsAVX512(errors, x, scales, n)
	} else {
		int4ErrorsAVX2(errors, x, scales, n)
	}
}

func (t Tier) scaledDot(p *Products, src *byte, x *float32, n int, c *Codec, f *cursor) float32 {
	if t == AVX512 {
		return scaledDotAVX512(p, src, x, n, c, f)
	}
	return scaledDotAVX2(p, src, x, n, c, f)
}

func (t Tier) dotMXFP4(dst *float32, elements, scales *byte, rows, apart int, x *float32, n int, tables *byte) {
	if t == AVX512 {
		dotMXFP4AVX512(dst, elements, scales, rows, apart, x, n, tables)
	} else {
		dotMXFP4AVX2(dst, elements, scales, rows, apart, x, n, tables)
	}
}

func (Tier) fence() { fenceAVX2() }
