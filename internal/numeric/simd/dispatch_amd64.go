//go:build !purego

package simd

// Each call here goes through a Go function that is not inlined,
// whose prologue lets the scheduler preempt a long loop of calls.

// call runs the kernel of s on n elements, a positive multiple of the block.
func (t Tier) call(s *step, dst, src *byte, n int, stream bool) {
	if t == AVX512 {
		callAVX512(s, dst, src, n, stream)
	} else {
		callAVX2(s, dst, src, n, stream)
	}
}

func callAVX512(s *step, dst, src *byte, n int, stream bool) {
	switch s.kernel {
	case f32ToF32:
		convertF32ToF32AVX512(dst, src, n, s.limit, s.saturate, stream)
	case f32ToF16:
		convertF32ToF16AVX512(dst, src, n, s.limit, s.saturate, stream)
	case f32ToBF16:
		convertF32ToBF16AVX512(dst, src, n, s.limit, s.saturate, stream)
	case f16ToF32:
		convertF16ToF32AVX512(dst, src, n, s.limit, s.saturate, stream)
	case f16ToBF16:
		convertF16ToBF16AVX512(dst, src, n, s.limit, s.saturate, stream)
	case bf16ToF32:
		convertBF16ToF32AVX512(dst, src, n, s.limit, s.saturate, stream)
	case bf16ToF16:
		convertBF16ToF16AVX512(dst, src, n, s.limit, s.saturate, stream)
	case f32ToByte:
		encodeF32AVX512(dst, src, n, &s.encoding, stream)
	case f16ToByte:
		encodeF16AVX512(dst, src, n, &s.encoding, stream)
	case bf16ToByte:
		encodeBF16AVX512(dst, src, n, &s.encoding, stream)
	case byteToWord:
		decodeToWordsAVX512(dst, src, n, &s.decoding, stream)
	case byteToF32:
		decodeToF32AVX512(dst, src, n, &s.decoding, stream)
	case byteToNibble:
		packNibblesAVX512(dst, src, n, stream)
	case nibbleToByte:
		unpackNibblesAVX512(dst, src, n, stream)
	}
}

func callAVX2(s *step, dst, src *byte, n int, stream bool) {
	switch s.kernel {
	case f32ToF32:
		convertF32ToF32AVX2(dst, src, n, s.limit, s.saturate, stream)
	case f32ToF16:
		convertF32ToF16AVX2(dst, src, n, s.limit, s.saturate, stream)
	case f32ToBF16:
		convertF32ToBF16AVX2(dst, src, n, s.limit, s.saturate, stream)
	case f16ToF32:
		convertF16ToF32AVX2(dst, src, n, s.limit, s.saturate, stream)
	case f16ToBF16:
		convertF16ToBF16AVX2(dst, src, n, s.limit, s.saturate, stream)
	case bf16ToF32:
		convertBF16ToF32AVX2(dst, src, n, s.limit, s.saturate, stream)
	case bf16ToF16:
		convertBF16ToF16AVX2(dst, src, n, s.limit, s.saturate, stream)
	case f32ToByte:
		encodeF32AVX2(dst, src, n, &s.encoding, stream)
	case f16ToByte:
		encodeF16AVX2(dst, src, n, &s.encoding, stream)
	case bf16ToByte:
		encodeBF16AVX2(dst, src, n, &s.encoding, stream)
	case byteToWord:
		decodeToWordsAVX2(dst, src, n, &s.decoding, stream)
	case byteToF32:
		decodeToF32AVX2(dst, src, n, &s.decoding, stream)
	case byteToNibble:
		packNibblesAVX2(dst, src, n, stream)
	case nibbleToByte:
		unpackNibblesAVX2(dst, src, n, stream)
	}
}

func (t Tier) peakWords(src *byte, n int, mask uint32) uint32 {
	if t == AVX512 {
		return peakWordAVX512(src, n, mask)
	}
	return peakWordAVX2(src, n, mask)
}

func (t Tier) peakDwords(src *byte, n int, mask uint32) uint32 {
	if t == AVX512 {
		return peakDwordAVX512(src, n, mask)
	}
	return peakDwordAVX2(src, n, mask)
}

func (t Tier) difference(l *lanes, x, y *float32, n int) {
	if t == AVX512 {
		differenceAVX512(l, x, y, n)
	} else {
		differenceAVX2(l, x, y, n)
	}
}

func (t Tier) screen(s *Screen, got, want *float32, n int) {
	if t == AVX512 {
		screenAVX512(s, got, want, n)
	} else {
		screenAVX2(s, got, want, n)
	}
}
