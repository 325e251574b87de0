//go:build !purego

package simd

// NEON has no masks, so the last elements go through a buffer.
func (Tier) callActivation(f activation, dst, src []float32, a, b float32) (sum float32) {
	var sums [expLanes]float32
	whole := len(src) &^ (expLanes - 1)
	if whole > 0 {
		f.callNEON(&dst[0], &src[0], whole, a, b, &sums)
	}
	if whole < len(src) {
		var last, unused [expLanes]float32
		n := copy(last[:], src[whole:])
		f.callNEON(&last[0], &last[0], expLanes, a, b, &unused)
		for i, y := range last[:n] {
			dst[whole+i] = y
			sums[i] += y
		}
	}
	return totalOf(&sums)
}

func (f activation) callNEON(dst, src *float32, n int, a, b float32, sums *[expLanes]float32) {
	switch f {
	case scaling:
		scaleNEON(dst, src, n, a)
	case silu:
		siluNEON(dst, src, n)
	case gelu:
		geluNEON(dst, src, n)
	case softCap:
		tanhNEON(dst, src, n, a, b)
	case exponent:
		expNEON(dst, src, n, a, b, &sums[0])
	}
}

func (Tier) largest(x []float32) float32 {
	largest, whole := x[0], len(x)&^(expLanes-1)
	if whole > 0 {
		largest = largestNEON(&x[0], whole)
	}
	for _, element := range x[whole:] {
		largest = max(largest, element)
	}
	return largest
}
