//go:build !purego

package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// calculate runs the arithmetic kernel for f on size bytes, a positive multiple of calculationBytes.
func (t Tier) calculate(op Operation, f soft.Format, dst, x, y, z *byte, size int, stream bool) {
	switch wide := t == AVX512; {
	case f == soft.F16 && wide:
		calculateF16AVX512(dst, x, y, z, size, uint8(op), stream)
	case f == soft.F16:
		calculateF16AVX2(dst, x, y, z, size, uint8(op), stream)
	case f == soft.BF16 && wide:
		calculateBF16AVX512(dst, x, y, z, size, uint8(op), stream)
	case f == soft.BF16:
		calculateBF16AVX2(dst, x, y, z, size, uint8(op), stream)
	case f == soft.F32 && wide:
		calculateF32AVX512(dst, x, y, z, size, uint8(op), stream)
	case f == soft.F32:
		calculateF32AVX2(dst, x, y, z, size, uint8(op), stream)
	case f == soft.F64 && wide:
		calculateF64AVX512(dst, x, y, z, size, uint8(op), stream)
	case f == soft.F64:
		calculateF64AVX2(dst, x, y, z, size, uint8(op), stream)
	}
}

func (t Tier) moveSigns(s *Signs, dst, x, y *byte, size int) {
	if t == AVX512 {
		moveSignsAVX512(s, dst, x, y, size)
	} else {
		moveSignsAVX2(s, dst, x, y, size)
	}
}

// compute runs the kernel of a formula for f on n elements, a positive multiple of the block.
func (t Tier) compute(formula Formula, f soft.Format, dst, src *byte, n int, c *corrections, stream bool) {
	if t == AVX512 {
		computeAVX512(formula, f, dst, src, n, c, stream)
	} else {
		computeAVX2(formula, f, dst, src, n, c, stream)
	}
}

func computeAVX512(formula Formula, f soft.Format, dst, src *byte, n int, c *corrections, stream bool) {
	switch half := f == soft.F16; {
	case formula == ExpFormula && half:
		expF16AVX512(dst, src, n, c, stream)
	case formula == ExpFormula:
		expBF16AVX512(dst, src, n, c, stream)
	case formula == LogFormula && half:
		logF16AVX512(dst, src, n, c, stream)
	case formula == LogFormula:
		logBF16AVX512(dst, src, n, c, stream)
	case formula == TanhFormula && half:
		tanhF16AVX512(dst, src, n, c, stream)
	case formula == TanhFormula:
		tanhBF16AVX512(dst, src, n, c, stream)
	case half:
		logbF16AVX512(dst, src, n, c, stream)
	case f == soft.BF16:
		logbBF16AVX512(dst, src, n, c, stream)
	case f == soft.F32:
		logbF32AVX512(dst, src, n, stream)
	default:
		logbF64AVX512(dst, src, n, stream)
	}
}

func computeAVX2(formula Formula, f soft.Format, dst, src *byte, n int, c *corrections, stream bool) {
	switch half := f == soft.F16; {
	case formula == ExpFormula && half:
		expF16AVX2(dst, src, n, c, stream)
	case formula == ExpFormula:
		expBF16AVX2(dst, src, n, c, stream)
	case formula == LogFormula && half:
		logF16AVX2(dst, src, n, c, stream)
	case formula == LogFormula:
		logBF16AVX2(dst, src, n, c, stream)
	case formula == TanhFormula && half:
		tanhF16AVX2(dst, src, n, c, stream)
	case formula == TanhFormula:
		tanhBF16AVX2(dst, src, n, c, stream)
	case half:
		logbF16AVX2(dst, src, n, c, stream)
	case f == soft.BF16:
		logbBF16AVX2(dst, src, n, c, stream)
	case f == soft.F32:
		logbF32AVX2(dst, src, n, stream)
	default:
		logbF64AVX2(dst, src, n, stream)
	}
}
