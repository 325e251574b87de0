//go:build !purego

package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

func (t Tier) dot(f soft.Format, d *dots, w *byte, stride, rows int, x *float32, n int) {
	switch wide := t == AVX512; {
	case f == soft.BF16 && wide:
		dotBF16AVX512(d, w, stride, rows, x, n)
	case f == soft.BF16:
		dotBF16AVX2(d, w, stride, rows, x, n)
	case f == soft.F16 && wide:
		dotF16AVX512(d, w, stride, rows, x, n)
	case f == soft.F16:
		dotF16AVX2(d, w, stride, rows, x, n)
	case wide:
		dotF32AVX512(d, w, stride, rows, x, n)
	default:
		dotF32AVX2(d, w, stride, rows, x, n)
	}
}
