//go:build !purego

package simd

func (t Tier) callActivation(f activation, dst, src []float32, a, b float32) (sum float32) {
	to, from, n := &dst[0], &src[0], len(src)
	switch wide := t == AVX512; {
	case f == exponent && wide:
		return expAVX512(to, from, n, a, b)
	case f == exponent:
		return expAVX2(to, from, n, a, b)
	case f == scaling && wide:
		scaleAVX512(to, from, n, a)
	case f == scaling:
		scaleAVX2(to, from, n, a)
	case f == silu && wide:
		siluAVX512(to, from, n)
	case f == silu:
		siluAVX2(to, from, n)
	case f == gelu && wide:
		geluAVX512(to, from, n)
	case f == gelu:
		geluAVX2(to, from, n)
	case wide:
		tanhAVX512(to, from, n, a, b)
	default:
		tanhAVX2(to, from, n, a, b)
	}
	return 0
}

func (t Tier) largest(x []float32) float32 {
	if t == AVX512 {
		return largestAVX512(&x[0], len(x))
	}
	return largestAVX2(&x[0], len(x))
}
