package main

import "math"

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

func activationKernels() {
	kernel("scale", "(dst, src *float32, n int, factor float32)", "multiplies n elements by a factor.", func() {
		factor := floatArgument("factor")
		mapFloats(func(x vec, _ int) vec { return FMUL(x, factor) })
		leave()
	})
	kernel("silu", "(dst, src *float32, n int)", "applies SiLU to n elements.", func() {
		mapFloats(func(x vec, _ int) vec { return timesSigmoid(x, expValue(exponential(ORR(x, signs()), nil))) })
		leave()
	})
	kernel("gelu", "(dst, src *float32, n int)", "applies GELU to n elements.", func() {
		mapFloats(func(x vec, _ int) vec { return timesSigmoid(x, expValue(exponential(geluArgument(x)))) })
		leave()
	})
	kernel("tanh", "(dst, src *float32, n int, inner, outer float32)", "sets n elements to outer × tanh(inner × src).", func() {
		inner, outer := floatArgument("inner"), floatArgument("outer")
		mapFloats(func(x vec, _ int) vec {
			x = FMUL(x, inner)
			power, rest, series := exponential(FMUL(ORR(x, signs()), constant(2)), nil)
			lessOne := FMLA(FADD(power, constant(-1)), FMUL(series, rest), power)
			return FMUL(BIT(FDIV(lessOne, FADD(lessOne, constant(2))), x, signs()), outer)
		})
		leave()
	})
	kernel("exp", "(dst, src *float32, n int, shift, factor float32, sums *float32)",
		"sets n elements to exp((src − shift) × factor), and adds them to the partial sums.", func() {
			shift, factor, sums := FNEG(floatArgument("shift")), floatArgument("factor"), read(argument("sums"), expLanes/4)
			mapFloats(func(x vec, part int) vec {
				y := expValue(exponential(FMUL(FADD(x, shift), factor), nil))
				sums[part].set(FADD(sums[part], y))
				return y
			})
			write(argument("sums"), sums...)
			leave()
		})
	kernel("largest", "(src *float32, n int) float32", "returns the largest of n elements, or some NaN if there is one.", func() {
		src, peak := argument("src"), constant(math.Inf(-1))
		repeat(argument("n"), expLanes, func() {
			x := read(src, expLanes/4)
			peak.set(FMAX(peak, FMAX(FMAX(x[0], x[1]), FMAX(x[2], x[3]))))
		})
		emit("FMOVS F%v, %s", FMAXV(peak), inFrame("ret"))
		leave()
	})
}

// mapFloats sets dst to a function of src, in turns of four vectors, or parts. n is a positive multiple of expLanes.
func mapFloats(function func(x vec, part int) vec) {
	dst, src := argument("dst"), argument("src")
	repeat(argument("n"), expLanes, func() {
		for part := range expLanes / 4 {
			write(dst, function(read(src, 1)[0], part))
		}
	})
}

func floatArgument(name string) vec { return duplicate(S, argument(name)) }

func constant(x float64) vec { return all(S, math.Float32bits(float32(x))) }

func signs() vec { return all(S, 1<<31) }

// fused returns a×b + c, and leaves c as it is.
func fused(a, b, c vec) vec { return FMLA(ORR(c, c), a, b) }

// exponential overwrites x, and takes nil for no correction.
func exponential(x, correction vec) (power, rest, series vec) {
	BIT(x, constant(zeroExponent), FCMGT(constant(leastExponent), x))
	biased := fused(x, constant(math.Log2E), constant(powerBias))
	whole := FADD(biased, constant(-powerBias))
	rest = FMLA(FMLA(x, whole, constant(-ln2High)), whole, constant(ln2High-math.Ln2))
	if correction != nil {
		rest = FADD(rest, correction)
	}
	series = constant(1. / 5040)
	for _, term := range []float64{1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1} {
		series = fused(series, rest, constant(term))
	}
	return SHL(S, biased, 23), rest, series
}

func expValue(power, rest, series vec) vec { return FMUL(fused(series, rest, constant(1)), power) }

// timesSigmoid overwrites x.
func timesSigmoid(x, exp vec) vec {
	return FDIV(BIT(x, FMUL(x, exp), FCMGT(zero(), x)), FADD(exp, constant(1)))
}

func geluArgument(x vec) (argument, correction vec) {
	linear, cubic := constant(-geluLinearHigh), constant(-geluCubicHigh)
	a := FMIN(BIC(x, signs()), constant(geluLimit))
	square := FMUL(a, a)
	slope := fused(square, cubic, linear)
	lost := FMLA(FADD(linear, FNEG(slope)), square, cubic)
	FMLA(lost, FMLA(FNEG(square), a, a), cubic)
	lost = FADD(lost, fused(square, constant(geluCubicHigh-geluCubic), constant(geluLinearHigh-geluLinear)))
	argument = FMUL(a, slope)
	return argument, FMLA(FMLA(FNEG(argument), a, slope), a, lost)
}
