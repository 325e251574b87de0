//go:build !purego

package simd

func (t Tier) quantizeRuns(from wideness, dst, src, next *byte, n, run, period int, c *Codec, d *divisor, peaks *uint32, stream bool) {
	switch wide, measure := t == AVX512, peaks != nil; {
	case from == wideBF16 && wide:
		quantizeRunsBF16AVX512(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	case from == wideBF16:
		quantizeRunsBF16AVX2(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	case from == wideF16 && wide:
		quantizeRunsF16AVX512(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	case from == wideF16:
		quantizeRunsF16AVX2(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	case wide:
		quantizeRunsF32AVX512(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	default:
		quantizeRunsF32AVX2(dst, src, next, n, run, period, c, d, peaks, measure, stream)
	}
}

func (t Tier) quantizeMX(dst, codes, src *byte, n int, c *Codec, r *wordRule, stream bool) bool {
	if t == AVX512 {
		return quantizeMXAVX512(dst, codes, src, n, c, r, stream)
	}
	return quantizeMXAVX2(dst, codes, src, n, c, r, stream)
}
