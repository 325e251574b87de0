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
		v.eachBlock(l.bits, func(src Mem) []vec { return v.logbOfBlock(l, src) })
	}
}

func (v isa) logbOfBlock(l floatLanes, src Mem) (results []vec) {
	source := func(i int) vec { return v.load(src.Offset(i * v.bytes)) }
	if v == avx512 {
		for i := range l.bits / 8 {
			results = append(results, v.withPlainNaNs(l, v.do(l.getExponent, source(i))))
		}
		return results
	}
	// The exponent fields are the answer, unless one is all zeros or all ones. Adding 1 to those clears all but their last bit.
	least := v.load(v.everyLane(8, 0xff))
	for i := range l.bits / 8 {
		x := source(i)
		field := v.do(l.shiftRight, U8(l.fractionBits), v.withoutSign(l.bits, x))
		results = append(results, v.integerLess(l, field, v.number(l, l.ones()+float64(l.bias))))
		VPMINUW(v.and(v.everyLane(l.bits, uint64(2*l.bias)), v.do(VPADDD, v.everyLane(l.bits, 1), field)), least, least)
	}
	VPTEST(v.everyLane(l.bits, 1), v.do(VPCMPEQW, v.zero(), least))
	aside("notAllNormal", func() {
		for i, result := range results {
			VMOVAPS(v.logbOfAny(l, source(i)), result)
		}
	})
	return results
}

// ones is the power of two beside which the low bits of a float count in ones.
func (l floatLanes) ones() float64 { return math.Ldexp(1, l.fractionBits) }

// integerLess returns l.ones() + integer - offset as a float. AVX2 has no other way to convert 64-bit integers.
func (v isa) integerLess(l floatLanes, integer vec, offset Op) vec {
	return v.do(l.sub, offset, v.or(v.number(l, l.ones()), integer))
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

func (v isa) logbOfAny(l floatLanes, x vec) vec {
	ones, magnitude := l.ones(), v.withoutSign(l.bits, x)
	ifSubnormal := v.whereFloats(l, magnitude, orderedLess, v.number(l, math.Ldexp(1, 1-l.bias)))
	normal := ifSubnormal(v.integerLess(l, magnitude, v.number(l, ones)), magnitude)
	offset := ifSubnormal(v.number(l, ones+float64(2*l.bias+l.fractionBits-1)), v.load(v.number(l, ones+float64(l.bias))))
	result := v.integerLess(l, v.do(l.shiftRight, U8(l.fractionBits), normal), offset)

	result = v.whereFloats(l, magnitude, equal, v.number(l, 0))(v.number(l, math.Inf(-1)), result)
	return v.withPlainNaNs(l, v.whereFloats(l, magnitude, orderedLess, v.number(l, math.Inf(1)))(result, magnitude))
}
