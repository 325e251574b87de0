package simd

// This file has the other steps in reading a matrix transposed. Its blocks then run down the columns,
// so that each value of a row has its own factor.

// EveryOther fills dst from the first, the third and so on of the items in src, which have 2, 4 or 8 bytes.
func (t Tier) EveryOther(dst, src []byte, size int) {
	if size == 2 && t >= AVX2 {
		// The kernel reads whole pairs, and src may end in half of one.
		for n := 0; min(len(dst), len(src)/2) >= 64; dst, src = dst[n:], src[2*n:] {
			n = min(len(dst), len(src)/2, maxCall) &^ 63
			t.evenWords(&dst[0], &src[0], n)
		}
	}
	switch size {
	case 2:
		everyOther[uint16](dst, src, size)
	case 4:
		everyOther[uint32](dst, src, size)
	default:
		everyOther[uint64](dst, src, size)
	}
}

func everyOther[T uint16 | uint32 | uint64](dst, src []byte, size int) {
	to, from := view[T](dst, len(dst)/size), view[T](src, len(src)/size)
	for i := range to {
		to[i] = from[2*i]
	}
}

// MultiplyEach multiplies each value by the factor at its place.
func (t Tier) MultiplyEach(values, factors []float32) {
	factors = factors[:len(values)]
	for n := 0; t >= AVX2 && len(values) >= 16; values, factors = values[n:], factors[n:] {
		n = min(len(values)&^15, maxCall)
		t.multiplyEach(&values[0], &factors[0], n)
	}
	for i, factor := range factors {
		values[i] *= factor
	}
}

// ScaleNibbles sets each element of dst to the value of a nibble times its factor. The nibble is at the given shift, 0 or 4,
// in the element's byte of codes.
func (t Tier) ScaleNibbles(dst []float32, codes []byte, factors []float32, values *[16]float32, shift uint32) {
	codes, factors = codes[:len(dst)], factors[:len(dst)]
	for n := 0; t >= AVX2 && len(dst) >= 16; dst, codes, factors = dst[n:], codes[n:], factors[n:] {
		n = min(len(dst)&^15, maxCall)
		t.scaleNibbles(&dst[0], &codes[0], &factors[0], n, values, shift)
	}
	for i, code := range codes {
		dst[i] = values[code>>(shift&4)&15] * factors[i]
	}
}
