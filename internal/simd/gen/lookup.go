package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The kernels here stand in for a table. Each is good to about the last bit of a float32, which leaves
// a few results on the wrong side of a tie. Package simd finds those, and passes them in as corrections.

func lookupKernels(v isa) {
	for _, f := range []wideFormat{f16, bf16} {
		_, code := f.infAndNaN()
		nan := v.everyLane(16, code)
		apply := func(function func(wideFormat, vec) vec, src Mem) vec {
			halfUp := func(x vec) vec { return v.do(VPADDD, v.everyLane(32, 0x8000), x) } // no result is a tie
			return v.viaSingles(f, []Mem{src}, func(x []vec) vec { return function(f, x[0]) }, halfUp)
		}
		v.formulaKernel("exp", f, func(src Mem) vec {
			return v.do(VPMINUW, nan, apply(v.exp, src)) // no result is negative, and no quiet NaN is below this one
		})
		v.formulaKernel("log", f, func(src Mem) vec {
			words, codes := apply(v.log, src), v.load(src)
			v.setLogarithmsOfEnds(f, codes, v.withoutSign(16, codes), words)
			return words
		})
		v.formulaKernel("tanh", f, func(src Mem) vec {
			words, codes := apply(v.tanhOfMagnitude, src), v.load(src)
			magnitudes := v.withoutSign(16, codes)
			words = v.or(v.xor(magnitudes, codes), words)
			v.setWordsWhereNaN(f, magnitudes, words)
			return words
		})
	}
}

// formulaKernel emits a kernel from the step that gives the results for a vector of words.
func (v isa) formulaKernel(name string, f wideFormat, compute func(src Mem) vec) {
	v.kernel(name+f.name, "func(dst, src *byte, n int, c *corrections, stream bool)", "computes "+name+", and then applies c.")
	c := Dereference(Param("c"))
	count, pairs := Load(c.Field("count"), GP64()), address(c.Field("pairs").Index(0))
	v.eachBlock(16, func(src Mem) []vec {
		results, left := []vec{compute(src), compute(src.Offset(v.bytes))}, GP64()
		MOVQ(count, left)
		TESTQ(left, left)
		JZ(LabelRef("corrected"))
		Label("correct")
		pair := pairs.Idx(left, 8).Offset(-8)
		argument, result := v.do(VPBROADCASTD, pair), v.do(VPBROADCASTD, pair.Offset(4))
		for i, words := range results {
			v.setWordsWhereEqual(argument, src.Offset(i*v.bytes), result, words)
		}
		DECQ(left)
		JNZ(LabelRef("correct"))
		Label("corrected")
		return results
	})
}

// series returns the sum of coefficient(i) * x^i, for i below terms.
func (v isa) series(x vec, terms int, coefficient func(i int) float64) vec {
	sum := v.load(v.single(coefficient(terms - 1)))
	for i := terms - 2; i >= 0; i-- {
		VFMADD213PS(v.single(coefficient(i)), x, sum)
	}
	return sum
}

// expSeries returns Taylor's series of exp(r) without its first terms, and divided by r as often.
func (v isa) expSeries(f wideFormat, r vec, first int) vec {
	degree := map[wideFormat]int{f16: 7, bf16: 6}[f]
	return v.series(r, degree+1-first, func(i int) float64 { return 1 / math.Gamma(float64(first+i+1)) })
}

// reduce splits x into n*log(2) + r, and overwrites it with r. The low bits of what it returns are n + offset.
func (v isa) reduce(x vec, offset float64) vec {
	const ln2High = 0x1.62e4p-1 // so short that its multiples are exact
	rounder := v.single(0x1.8p23 + offset)
	shifted := v.load(rounder)
	VFMADD231PS(v.single(math.Log2E), x, shifted)
	n := v.do(VSUBPS, rounder, shifted)
	VFNMADD231PS(v.single(ln2High), n, x)
	VFNMADD231PS(v.single(math.Ln2-ln2High), n, x)
	return shifted
}

// exp passes NaN on: the minimum and maximum return their first operand for it, and its low bits add no exponent.
func (v isa) exp(f wideFormat, x vec) vec {
	limit := map[wideFormat]float64{f16: 20, bf16: 120}[f]
	r := v.do(VMAXPS, v.do(VMINPS, x, v.load(v.single(limit))), v.load(v.single(-limit)))
	if f == f16 {
		exponent := v.do(VPSLLD, U8(23), v.reduce(r, 0))
		return v.do(VPADDD, exponent, v.expSeries(f, r, 0))
	}
	// The range of bf16 is all of float32's, so 2^n comes as two factors.
	both := v.reduce(r, 2*127)
	first := v.do(VPSLLD, U8(23), v.do(VPSRLD, U8(1), both))
	second := v.do(VPSUBD, first, v.do(VPSLLD, U8(23), both))
	return v.do(VMULPS, second, v.do(VMULPS, first, v.expSeries(f, r, 0)))
}

// tanhOfMagnitude uses tanh(x) = e/(e + 2), where e = expm1(2x).
func (v isa) tanhOfMagnitude(f wideFormat, x vec) vec {
	r := v.do(VMINPS, v.single(8), v.withoutSign(32, x))
	VADDPS(r, r, r)
	scale := v.do(VPSLLD, U8(23), v.reduce(r, 127))
	e := v.expSeries(f, r, 2)
	VFMADD213PS(r, v.do(VMULPS, r, r), e)
	VFMADD213PS(v.do(VSUBPS, v.single(1), scale), scale, e)
	return v.do(VDIVPS, v.do(VADDPS, v.single(2), e), e)
}

// log splits a positive x into m * 2^n with m near 1, and uses log(m) = 2 atanh(s), where s = (m-1)/(m+1).
func (v isa) log(f wideFormat, x vec) vec {
	lowest := v.single(math.Sqrt2 / 2)
	above := v.do(VPSUBD, lowest, v.normalized(f, x))
	n := v.do(VCVTDQ2PS, v.do(VPSRAD, U8(23), above))
	m := v.do(VPADDD, lowest, v.and(v.everyLane(32, 1<<23-1), above))
	s := v.do(VDIVPS, v.do(VADDPS, v.single(1), m), v.do(VSUBPS, v.single(1), m))
	terms := map[wideFormat]int{f16: 5, bf16: 4}[f]
	result := v.do(VMULPS, s, v.series(v.do(VMULPS, s, s), terms, func(i int) float64 { return 2 / float64(2*i+1) }))
	VFMADD231PS(v.single(math.Ln2), n, result)
	return result
}
