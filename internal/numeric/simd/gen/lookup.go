package main

import (
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The kernels here stand in for a table. Each is good to about the last bit of a float32, which leaves
// a few results on the wrong side of a tie. Package simd finds those, and passes them in as corrections.

// A pool loads a constant when it is first asked for, and keeps it in a register. Loads would otherwise set the pace.
type pool func(constant Mem) vec

func (v isa) pool() pool {
	loaded := map[Mem]vec{}
	return func(constant Mem) vec {
		if loaded[constant] == nil {
			loaded[constant] = v.load(constant)
		}
		return loaded[constant]
	}
}

// A formula reduces its argument, sums a power series, and builds the result from that sum.
type formula struct {
	name         string
	coefficients []float64 // from the constant term up
	inSquares    bool      // the series has only the even powers of its variable

	// start may overwrite x. It returns the variable of the series, and the step that follows the series.
	start func(f wideFormat, x vec, held pool) (variable vec, finish func(sum vec) vec)

	// special sets the results that the formula is not for, given the codes of the arguments.
	special func(f wideFormat, src Mem, words vec)
}

func lookupKernels(v isa) {
	for _, f := range []wideFormat{f16, bf16} {
		// These are Taylor's series. A term more or less changes only how many corrections there are.
		exp := []float64{1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040}
		atanh := []float64{2, 2. / 3, 2. / 5, 2. / 7}
		if f == bf16 {
			exp, atanh = exp[:6], atanh[:3]
		}
		for _, formula := range []formula{
			{"exp", exp, false, v.startExp, v.specialExp},
			{"log", atanh, true, v.startLog, v.specialLog},
			{"tanh", exp[2:min(len(exp), 7)], false, v.startTanh, v.specialTanh},
		} {
			v.formulaKernel(formula.name, f, func(sources []Mem) []vec { return v.evaluate(formula, f, sources) })
		}
	}
}

// evaluate takes the vectors of a block through each stage together, because one alone would keep the CPU waiting.
func (v isa) evaluate(formula formula, f wideFormat, sources []Mem) (results []vec) {
	variables, finishes := make([]vec, 2*len(sources)), make([]func(vec) vec, 2*len(sources))
	held := v.pool()
	for i := range variables {
		variables[i], finishes[i] = formula.start(f, v.singlesOf(f, sources[i/2], i%2), held)
	}
	var sums []vec
	if formula.inSquares { // which take a register each, so that AVX2 has room for two at a time
		for pair := range slices.Chunk(variables, 2) {
			squares := []vec{v.do(VMULPS, pair[0], pair[0]), v.do(VMULPS, pair[1], pair[1])}
			sums = append(sums, v.sumSeries(formula.coefficients, squares)...)
		}
	} else {
		sums = v.sumSeries(formula.coefficients, variables)
	}
	for i, finish := range finishes {
		sums[i] = finish(sums[i])
	}
	halfUp := func(x vec) vec { return v.do(VPADDD, v.everyLane(32, 0x8000), x) } // no result is a tie
	for i, src := range sources {
		results = append(results, v.wordsOf(f, sums[2*i:], halfUp))
		formula.special(f, src, results[i])
	}
	return results
}

func (v isa) sumSeries(coefficients []float64, variables []vec) (sums []vec) {
	for _, coefficient := range slices.Backward(coefficients) {
		term := v.load(v.single(coefficient))
		for i, x := range variables {
			if i == len(sums) {
				sums = append(sums, v.load(term))
			} else {
				VFMADD213PS(term, x, sums[i])
			}
		}
	}
	return sums
}

// formulaKernel emits a kernel from the step that gives the results for the vectors of words in a block.
func (v isa) formulaKernel(name string, f wideFormat, compute func(sources []Mem) []vec) {
	v.kernel(name+f.name, "func(dst, src *byte, n int, c *corrections, stream bool)", "computes "+name+", and then applies c.")
	c := Dereference(Param("c"))
	count, pairs := Load(c.Field("count"), GP64()), address(c.Field("pairs").Index(0))
	v.eachBlock(16, func(src Mem) []vec {
		results, left := compute([]Mem{src, src.Offset(v.bytes)}), GP64()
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

// reduce splits x into n*log(2) + r, and overwrites it with r. The low bits of what it returns are n + offset.
func (v isa) reduce(x vec, offset float64, held pool) vec {
	rounder := held(v.single(0x1.8p23 + offset))
	shifted := v.load(rounder)
	VFMADD231PS(held(v.single(math.Log2E)), x, shifted)
	VFNMADD231PS(held(v.single(math.Ln2)), v.do(VSUBPS, rounder, shifted), x)
	return shifted
}

// startExp passes NaN on: the minimum and maximum return their first operand for it, and its low bits add no exponent.
func (v isa) startExp(f wideFormat, x vec, held pool) (vec, func(vec) vec) {
	limit := map[wideFormat]float64{f16: 20, bf16: 120}[f]
	r := v.do(VMAXPS, v.do(VMINPS, x, held(v.single(limit))), held(v.single(-limit)))
	if f == f16 {
		n := v.reduce(r, 0, held)
		return r, func(sum vec) vec { return v.do(VPADDD, v.do(VPSLLD, U8(23), n), sum) }
	}
	// The range of bf16 is all of float32's, so 2^n comes as two factors.
	both := v.reduce(r, 2*127, held)
	return r, func(sum vec) vec {
		first := v.do(VPSLLD, U8(23), v.do(VPSRLD, U8(1), both))
		second := v.do(VPSUBD, first, v.do(VPSLLD, U8(23), both))
		return v.do(VMULPS, second, v.do(VMULPS, first, sum))
	}
}

// specialExp counts on no result being negative, and no quiet NaN being below the plain one.
func (v isa) specialExp(f wideFormat, _ Mem, words vec) {
	_, nan := f.infAndNaN()
	VPMINUW(v.everyLane(16, nan), words, words)
}

// startTanh uses tanh|x| = e/(e + 2), where e = expm1(2|x|).
func (v isa) startTanh(_ wideFormat, x vec, held pool) (vec, func(vec) vec) {
	r := v.do(VMINPS, held(v.single(8)), v.withoutSign(32, x))
	VADDPS(r, r, r)
	n := v.reduce(r, 127, held)
	return r, func(e vec) vec {
		scale := v.do(VPSLLD, U8(23), n)
		VFMADD213PS(r, v.do(VMULPS, r, r), e)
		VFMADD213PS(v.do(VSUBPS, v.single(1), scale), scale, e)
		return v.do(VDIVPS, v.do(VADDPS, v.single(2), e), e)
	}
}

func (v isa) specialTanh(f wideFormat, src Mem, words vec) {
	magnitudes := v.withoutSign(16, v.load(src))
	VPADDW(v.xor(src, magnitudes), words, words)
	v.setWordsWhereNaN(f, magnitudes, words)
}

// startLog splits a positive x into m * 2^n with m near 1, and uses log(m) = 2 atanh(s), where s = (m-1)/(m+1).
func (v isa) startLog(f wideFormat, x vec, held pool) (vec, func(vec) vec) {
	lowest, one := held(v.single(math.Sqrt2/2)), held(v.single(1))
	above := v.do(VPSUBD, lowest, v.normalized(f, x))
	m := v.do(VPADDD, lowest, v.and(v.everyLane(32, 1<<23-1), above))
	s := v.do(VDIVPS, v.do(VADDPS, one, m), v.do(VSUBPS, one, m))
	n := v.do(VCVTDQ2PS, v.do(VPSRAD, U8(23), above))
	VMULPS(v.single(math.Ln2), n, n)
	return s, func(sum vec) vec {
		VFMADD213PS(n, s, sum)
		return sum
	}
}

func (v isa) specialLog(f wideFormat, src Mem, words vec) {
	codes := v.load(src)
	v.setLogarithmsOfEnds(f, codes, v.withoutSign(16, codes), words)
}
