//go:build !purego

package simd

func (t Tier) sumAligned(s *AlignedSums, a *Factor, b *Factors16, n int, bias uint32) {
	if t == AVX512 {
		sumAlignedAVX512(s, a, b, n, bias)
	} else {
		sumAlignedAVX2(s, a, b, n, bias)
	}
}
