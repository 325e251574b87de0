//go:build !purego

package simd

// callTruncation runs the kernel of s on up to n elements, a positive multiple of the block, and returns how many it did.
func (t Tier) callTruncation(s *step, dst, src *byte, n int, d *dice, stream bool) int {
	switch wide := t == AVX512; {
	case s.kernel == truncateToByte && wide:
		return truncateToByteAVX512(dst, src, n, d, &s.fixedPoint, &s.encoding, stream)
	case s.kernel == truncateToByte:
		return truncateToByteAVX2(dst, src, n, d, &s.fixedPoint, &s.encoding, stream)
	case wide:
		truncateToBF16AVX512(dst, src, n, d, s.limit, s.saturate, stream)
	default:
		truncateToBF16AVX2(dst, src, n, d, s.limit, s.saturate, stream)
	}
	return n
}
