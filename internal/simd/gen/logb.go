package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

func logbKernels(v isa) {
	for _, f := range []wideFormat{f16, bf16} {
		v.formulaKernel("logb", f, func(sources []Mem) (results []vec) {
			for _, src := range sources {
				results = append(results, v.logbOfWords(f, src))
			}
			return results
		})
	}
	for _, l := range []floatLanes{singles, doubles} {
		v.kernel("logb"+l.name, "func(dst, src *byte, n int, stream bool)", "is logbOfEach.")
		v.eachBlock(l.bits, func(src Mem) (results []vec) {
			for i := range l.bits / 8 {
				results = append(results, v.logb(l, v.load(src.Offset(i*v.bytes))))
			}
			return results
		})
	}
}

func (v isa) logbOfWords(f wideFormat, src Mem) vec {
	parts := make([]vec, 2)
	for part := range parts {
		x := v.singlesOf(f, src, part)
		if v == avx512 {
			parts[part] = v.do(VGETEXPPS, x)
			continue
		}
		exponent := v.do(VPSRAD, U8(23), v.normalized(f, v.withoutSign(32, x)))
		parts[part] = v.do(VCVTDQ2PS, v.do(VPSUBD, v.everyLane(32, 127), exponent))
	}
	words, magnitudes := v.wordsOf(f, parts, func(exact vec) vec { return exact }), v.withoutSign(16, v.load(src))
	v.setLogarithmsOfEnds(f, magnitudes, magnitudes, words)
	return words
}

// normalized returns the bits of positive floats that came from f, with the exponent
// field of each subnormal continued below zero.
func (v isa) normalized(f wideFormat, x vec) vec {
	if f == f16 { // none is subnormal as a float32
		return x
	}
	scaled := v.do(VPSUBD, v.everyLane(32, 149<<23), v.do(VCVTDQ2PS, x))
	return v.whereFloats(singles, x, orderedLess, v.single(0x1p-126))(scaled, x)
}

// setLogarithmsOfEnds sets the words whose codes are zero, +Inf, or above that.
func (v isa) setLogarithmsOfEnds(f wideFormat, codes, magnitudes, words vec) {
	inf, _ := f.infAndNaN()
	v.setWordsWhereNaN(f, codes, words)
	v.setWordsWhereEqual(codes, v.everyLane(16, inf), codes, words)
	v.setWordsWhereEqual(magnitudes, v.everyLane(16, 0), v.everyLane(16, 0x8000|inf), words)
}

func (v isa) logb(l floatLanes, x vec) vec {
	if v == avx512 {
		return v.withPlainNaNs(l, v.do(l.getExponent, x))
	}
	// Beside this power of two, the low bits of a float count in ones. That converts integers of either width.
	ones, magnitude := math.Ldexp(1, l.fractionBits), v.withoutSign(l.bits, x)
	asFloat := func(integer vec, offset Op) vec { return v.do(l.sub, offset, v.or(v.number(l, ones), integer)) }

	ifSubnormal := v.whereFloats(l, magnitude, orderedLess, v.number(l, math.Ldexp(1, 1-l.bias)))
	normal := ifSubnormal(asFloat(magnitude, v.number(l, ones)), magnitude)
	offset := ifSubnormal(v.number(l, ones+float64(2*l.bias+l.fractionBits-1)), v.load(v.number(l, ones+float64(l.bias))))
	result := asFloat(v.do(l.shiftRight, U8(l.fractionBits), normal), offset)

	result = v.whereFloats(l, magnitude, equal, v.number(l, 0))(v.number(l, math.Inf(-1)), result)
	return v.withPlainNaNs(l, v.whereFloats(l, magnitude, orderedLess, v.number(l, math.Inf(1)))(result, magnitude))
}
