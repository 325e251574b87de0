package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are as in package simd, whose activation.go explains each step of the kernels here.
const (
	expLanes       = 16
	leastExponent  = -64
	zeroExponent   = -88
	powerBias      = 3<<22 + 127
	ln2High        = 0x1.62e4p-1
	geluLinear     = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic      = 0.044715 * geluLinear
	geluLinearHigh = 0x1.9884p0
	geluCubicHigh  = 0x1.2444p-4
	geluLimit      = 16
)

func activationKernels(v isa) {
	v.kernel("scale", "func(dst, src *float32, n int, factor float32)", "multiplies n elements by a factor.")
	factor := v.floatParam("factor")
	v.mapFloats(func(x vec) vec { return v.do(VMULPS, factor, x) })

	v.kernel("silu", "func(dst, src *float32, n int)", "applies SiLU to n elements.")
	e := v.newExponentials()
	v.mapFloats(func(x vec) vec { return e.timesSigmoid(x, e.value(e.of(v.or(e.sign, x), nil))) })

	v.kernel("gelu", "func(dst, src *float32, n int)", "applies GELU to n elements.")
	e = v.newExponentials()
	argument := v.geluArgument()
	v.mapFloats(func(x vec) vec { return e.timesSigmoid(x, e.value(e.of(argument(x)))) })

	v.tanhKernel()
	v.expKernel()
	v.largestKernel()
}

func (v isa) tanhKernel() {
	v.kernel("tanh", "func(dst, src *float32, n int, inner, outer float32)", "sets n elements to outer × tanh(inner × src).")
	e, inner, outer, twice := v.newExponentials(), v.floatParam("inner"), v.floatParam("outer"), v.constant(2)
	v.mapFloats(func(x vec) vec {
		x = v.do(VMULPS, inner, x)
		lessOne := e.lessOne(e.of(v.do(VMULPS, twice, v.or(e.sign, x)), nil))
		magnitude := v.andNot(v.do(VDIVPS, v.do(VADDPS, twice, lessOne), lessOne), v.register(e.sign))
		return v.do(VMULPS, outer, v.or(magnitude, v.and(e.sign, x)))
	})
}

func (v isa) expKernel() {
	v.kernel("exp", "func(dst, src *float32, n int, shift, factor float32) float32",
		"sets n elements to exp((src − shift) × factor), and returns their sum.")
	// The sums come first, so as to get one of the low registers that foldInHalves needs.
	sums := make([]vec, expLanes/v.floats())
	for i := range sums {
		sums[i] = v.zero()
	}
	e, shift, factor := v.newExponentials(), v.floatParam("shift"), v.floatParam("factor")
	dst := pointer("dst")
	v.eachFloats(pointer("src"), func(x vec, part int, present laneMask) {
		// An absent element would be a positive argument, whose result might be subnormal and slow.
		argument := present.orElse(v.do(VMULPS, factor, v.do(VSUBPS, shift, x)), e.zeroArgument)
		y := e.value(e.of(argument, nil))
		present.store(y, dst.Offset(part*v.bytes))
		VADDPS(y, sums[part], sums[part])
	}, dst)
	VMOVSS(v.foldInHalves(sums), address(ReturnIndex(0)))
	leave()
}

// largestKernel notes NaNs apart, because VMAXPS forgets them.
func (v isa) largestKernel() {
	v.kernel("largest", "func(src *float32, n int) float32", "returns the largest of n elements, or some NaN if there is one.")
	least, peaks, nans := v.constant(math.Inf(-1)), make([]vec, expLanes/v.floats()), v.zero()
	for i := range peaks {
		peaks[i] = v.load(least)
	}
	v.eachFloats(pointer("src"), func(x vec, part int, present laneMask) {
		VMAXPS(present.orElse(x, least), peaks[part], peaks[part])
		if v.hasMasks() {
			isNaN := K()
			VCMPPS(unordered, x, x, isNaN)
			VMOVAPS(x, isNaN, nans)
		} else {
			VORPS(v.do(VCMPPS, unordered, x, x), nans, nans)
		}
	})
	result := XMM()
	VORPS(v.foldWith(VMAXPS, peaks), v.foldWith(VORPS, []vec{nans}), result)
	VMOVSS(result, address(ReturnIndex(0)))
	leave()
}

// eachFloats visits the n elements at src, expLanes at a time, as one part or two. Other pointers move along with src.
func (v isa) eachFloats(src Mem, visit func(x vec, part int, present laneMask), others ...Mem) {
	n, parts := Load(Param("n"), GP64()), expLanes/v.floats()
	SUBQ(U8(expLanes), n)
	JL(LabelRef("last"))
	Label("loop")
	for part := range parts {
		visit(v.load(src.Offset(part*v.bytes)), part, laneMask{v: v})
	}
	for _, p := range append(others, src) {
		ADDQ(U8(4*expLanes), p.Base)
	}
	SUBQ(U8(expLanes), n)
	JGE(LabelRef("loop"))
	Label("last")
	ADDQ(U8(expLanes), n)
	for part := range parts {
		CMPQ(n, U8(part*v.floats()))
		JLE(LabelRef("done"))
		present := v.firstLanes(n, part*v.floats())
		if v.hasMasks() {
			visit(present.load(src), part, present)
		} else {
			visit(v.loadOneByOne(src, part*v.floats(), n), part, present)
		}
	}
	Label("done")
}

// loadOneByOne returns a vector of the n elements at src, from first on. The last one fills any lanes that are left.
// VMASKMOVPS would not do: under QEMU it faults where the lanes that it leaves out lie in an unreadable page.
func (v isa) loadOneByOne(src Mem, first int, n reg.Register) vec {
	x := v.do(VBROADCASTSS, src.Offset(4*first))
	for lane := 1; lane < v.floats(); lane++ {
		end := GP64()
		MOVQ(U32(first+lane+1), end)
		CMPQ(end, n)
		CMOVQGT(n, end)
		VBLENDPS(U8(1<<lane), v.do(VBROADCASTSS, src.Idx(end, 4).Offset(-4)), x, x)
	}
	return x
}

// mapFloats emits the rest of a kernel that sets dst to a function of src.
func (v isa) mapFloats(function func(vec) vec) {
	dst := pointer("dst")
	v.eachFloats(pointer("src"), func(x vec, part int, present laneMask) {
		present.store(function(x), dst.Offset(part*v.bytes))
	}, dst)
	leave()
}

func (v isa) floatParam(name string) vec { return v.do(VBROADCASTSS, address(Param(name))) }

// constant returns a float32 in every lane: in a register, or for AVX2, which has too few, in memory.
func (v isa) constant(x float64) Op {
	if v == avx2 {
		return v.single(x)
	}
	return v.do(VBROADCASTSS, avx2.single(x))
}

// fused returns a×b + c, and lostIn returns a×b − product.
func (v isa) fused(a vec, b, c Op) vec { return v.onCopyOf(b, VFMADD213PS, c, a) }

func (v isa) lostIn(product, a, b vec) vec { return v.onCopyOf(b, VFMSUB213PS, product, a) }

func (v isa) onCopyOf(x Op, instruction func(...Op), sources ...Op) vec {
	result := v.load(x)
	instruction(append(sources, result)...)
	return result
}

// exponentials holds the constants that exp needs.
type exponentials struct {
	isa
	least, zeroArgument, log2E, bias, minusLn2High, minusLn2Low, one, sign Op
	terms                                                                  []Op
}

func (v isa) newExponentials() exponentials {
	c := v.constant
	e := exponentials{
		v, c(leastExponent), c(zeroExponent), c(math.Log2E), c(powerBias), c(-ln2High), c(ln2High - math.Ln2),
		c(1), c(math.Copysign(0, -1)), nil,
	}
	e.terms = []Op{c(1. / 5040), c(1. / 720), c(1. / 120), c(1. / 24), c(1. / 6), c(1. / 2), e.one}
	return e
}

// of takes nil for no correction.
func (e exponentials) of(x, correction vec) (power, rest, series vec) {
	x = e.whereFloats(singles, x, orderedLess, e.least)(e.zeroArgument, x)
	biased := e.fused(x, e.log2E, e.bias)
	whole := e.do(VSUBPS, e.bias, biased)
	VFMADD231PS(e.minusLn2High, whole, x)
	VFMADD231PS(e.minusLn2Low, whole, x)
	if correction != nil {
		VADDPS(correction, x, x)
	}
	series = e.load(e.terms[0])
	for _, term := range e.terms[1:] {
		VFMADD213PS(term, x, series)
	}
	return e.do(VPSLLD, U8(23), biased), x, series
}

func (e exponentials) value(power, rest, series vec) vec {
	VFMADD213PS(e.one, rest, series)
	return e.do(VMULPS, power, series)
}

func (e exponentials) lessOne(power, rest, series vec) vec {
	return e.fused(power, e.do(VMULPS, rest, series), e.do(VSUBPS, e.one, power))
}

func (e exponentials) timesSigmoid(x, exp vec) vec {
	numerator := e.whereFloats(singles, x, orderedLess, e.zero())(e.do(VMULPS, exp, x), x)
	return e.do(VDIVPS, e.do(VADDPS, e.one, exp), numerator)
}

func (v isa) geluArgument() func(x vec) (argument, correction vec) {
	limit, linear, cubic := v.constant(geluLimit), v.constant(-geluLinearHigh), v.constant(-geluCubicHigh)
	linearLow, cubicLow := v.constant(geluLinearHigh-geluLinear), v.constant(geluCubicHigh-geluCubic)
	return func(x vec) (argument, correction vec) {
		a := v.do(VMINPS, limit, v.withoutSign(32, x))
		square := v.do(VMULPS, a, a)
		slope := v.fused(square, cubic, linear)
		lost := v.do(VSUBPS, slope, v.register(linear))
		VFMADD231PS(cubic, square, lost)
		VFMADD231PS(cubic, v.lostIn(square, a, a), lost)
		VADDPS(v.fused(square, cubicLow, linearLow), lost, lost)
		argument = v.do(VMULPS, slope, a)
		return argument, v.fused(a, lost, v.lostIn(argument, a, slope))
	}
}
