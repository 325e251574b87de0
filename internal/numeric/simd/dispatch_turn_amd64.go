//go:build !purego

package simd

func (t Tier) turn(dst *byte, dstStride int, src *byte, srcStride, n, cols, size int) {
	switch {
	case t == AVX512 && size == 1:
		turnBytesAVX512(dst, dstStride, src, srcStride, n, cols)
	case t == AVX512:
		turnWordsAVX512(dst, dstStride, src, srcStride, n, cols)
	case size == 1:
		turnBytesAVX2(dst, dstStride, src, srcStride, n, cols)
	default:
		turnWordsAVX2(dst, dstStride, src, srcStride, n, cols)
	}
}

func (t Tier) evenWords(dst, src *byte, n int) {
	if t == AVX512 {
		evenWordsAVX512(dst, src, n)
	} else {
		evenWordsAVX2(dst, src, n)
	}
}

func (t Tier) multiplyEach(dst, factors *float32, n int) {
	if t == AVX512 {
		multiplyEachAVX512(dst, factors, n)
	} else {
		multiplyEachAVX2(dst, factors, n)
	}
}

func (t Tier) scaleNibbles(dst *float32, codes *byte, factors *float32, n int, values *[16]float32, shift uint32) {
	if t == AVX512 {
		scaleNibblesAVX512(dst, codes, factors, n, values, shift)
	} else {
		scaleNibblesAVX2(dst, codes, factors, n, values, shift)
	}
}

func (t Tier) turnNibbles(dst *byte, stride int, rows *[8]*byte, n int) {
	if t == AVX512 {
		turnNibblesAVX512(dst, stride, rows, n)
	} else {
		turnNibblesAVX2(dst, stride, rows, n)
	}
}
