//go:build !purego

package simd

func (t Tier) sift(s *Sieve, got, want *byte, n int) {
	if t == AVX512 {
		siftAVX512(s, got, want, n)
	} else {
		siftAVX2(s, got, want, n)
	}
}
