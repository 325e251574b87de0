package simd

import "math"

// The functions of this file take a dst at least as long as src, which may be src itself.
// A NaN that results may have any sign and payload.

// An activation is a function of each element and of two parameters, a and b.
type activation uint8

const (
	scaling  activation = iota // x × a
	silu                       // x × sigmoid(x)
	gelu                       // x × sigmoid(a cubic in x)
	softCap                    // tanh(x × a) × b
	exponent                   // exp((x − a) × b), with a sum
)

// expLanes is the number of partial sums of Exp. Element i goes to lane i%16, and the lanes are folded in halves.
const expLanes = 16

// Scale sets dst to src × factor.
func (t Tier) Scale(dst, src []float32, factor float32) { t.activate(scaling, dst, src, factor, 0) }

// SiLU sets dst to x × sigmoid(x).
func (t Tier) SiLU(dst, src []float32) { t.activate(silu, dst, src, 0, 0) }

// GELU sets dst to the form of that function that uses tanh.
func (t Tier) GELU(dst, src []float32) { t.activate(gelu, dst, src, 0, 0) }

// Tanh sets dst to outer × tanh(inner × src).
func (t Tier) Tanh(dst, src []float32, inner, outer float32) {
	t.activate(softCap, dst, src, inner, outer)
}

// Exp sets dst to exp((src − shift) × factor), and returns their sum. No argument of exp may be positive.
func (t Tier) Exp(dst, src []float32, shift, factor float32) float32 {
	return plainNaN(t.activate(exponent, dst, src, shift, factor))
}

// Largest returns the largest element, or NaN if there is one. A zero is positive. There must be at least one element.
func (t Tier) Largest(x []float32) float32 {
	largest := x[0]
	if t != Scalar {
		largest = t.largest(x)
	} else {
		for _, element := range x {
			largest = max(largest, element)
		}
	}
	if largest == 0 {
		return 0
	}
	return plainNaN(largest)
}

func (t Tier) activate(f activation, dst, src []float32, a, b float32) (sum float32) {
	if len(src) == 0 {
		return 0
	}
	_ = dst[len(src)-1]
	if t != Scalar {
		return t.callActivation(f, dst, src, a, b)
	}
	var sums [expLanes]float32
	for i, x := range src {
		switch f {
		case scaling:
			dst[i] = x * a
		case silu:
			dst[i] = timesSigmoid(x, exponentialOf(-magnitudeOf(x), 0).value())
		case gelu:
			dst[i] = timesSigmoid(x, exponentialOf(geluArgument(x)).value())
		case softCap:
			dst[i] = tanhOf(x*a) * b
		case exponent:
			dst[i] = exponentialOf((x-a)*b, 0).value()
			sums[i%expLanes] += dst[i]
		}
	}
	return totalOf(&sums)
}

func totalOf(sums *[expLanes]float32) float32 {
	for half := expLanes / 2; half > 0; half /= 2 {
		for i := range half {
			sums[i] += sums[half+i]
		}
	}
	return sums[0]
}

// The generators have these constants too.
const (
	// Below leastExponent, exp gives zero. That keeps its results, and their products, far from the subnormals.
	leastExponent = -64
	// zeroExponent takes the place of such an argument. Its power of two has an exponent field of zero.
	zeroExponent = -88
	// Adding powerBias rounds to a whole number, and leaves the exponent field of that power of two in the low bits.
	powerBias = 3<<22 + 127

	ln2High = 0x1.62e4p-1

	// GELU is x × sigmoid(geluLinear × x + geluCubic × x³). It is x or zero long before geluLimit.
	geluLinear     = 2 * math.Sqrt2 / math.SqrtPi
	geluCubic      = 0.044715 * geluLinear
	geluLinearHigh = 0x1.9884p0
	geluCubicHigh  = 0x1.2444p-4
	geluLimit      = 16
)

// An exponential is power × (1 + rest × series), where power is one of two and |rest| is at most about ln 2 / 2.
type exponential struct{ power, rest, series float32 }

// exponentialOf returns e to the power x + correction, where x is not positive and the correction is small.
func exponentialOf(x, correction float32) exponential {
	if x < leastExponent {
		x = zeroExponent
	}
	biased := fusedLane(x, math.Log2E, powerBias)
	whole := biased - powerBias
	rest := fusedLane(whole, ln2High-math.Ln2, fusedLane(whole, -ln2High, x)) + correction
	series := float32(1. / 5040)
	for _, term := range [...]float32{1. / 720, 1. / 120, 1. / 24, 1. / 6, 1. / 2, 1} {
		series = fusedLane(series, rest, term)
	}
	return exponential{math.Float32frombits(math.Float32bits(biased) << 23), rest, series}
}

// The conversion keeps the product from being fused with a later sum.
func (e exponential) value() float32 { return float32(fusedLane(e.series, e.rest, 1) * e.power) }

func (e exponential) lessOne() float32 { return fusedLane(e.series*e.rest, e.power, e.power-1) }

func magnitudeOf(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// timesSigmoid returns x × sigmoid(z), given exp(−|z|), for a z of the same sign as x.
func timesSigmoid(x, exp float32) float32 {
	if x < 0 {
		x *= exp
	}
	return x / (exp + 1)
}

// geluArgument returns minus the magnitude of the cubic. exp magnifies the error of a large argument,
// so what each step loses is gathered in a correction.
func geluArgument(x float32) (argument, correction float32) {
	a := min(magnitudeOf(x), geluLimit)
	square := float32(a * a)
	slope := fusedLane(square, -geluCubicHigh, -geluLinearHigh)
	lost := fusedLane(square, -geluCubicHigh, -geluLinearHigh-slope)
	lost = fusedLane(fusedLane(a, a, -square), -geluCubicHigh, lost)
	lost += fusedLane(square, geluCubicHigh-geluCubic, geluLinearHigh-geluLinear)
	argument = float32(a * slope)
	return argument, fusedLane(a, lost, fusedLane(a, slope, -argument))
}

func tanhOf(x float32) float32 {
	e := exponentialOf(-2*magnitudeOf(x), 0).lessOne()
	return math.Float32frombits(math.Float32bits(magnitudeOf(e/(e+2))) | math.Float32bits(x)&(1<<31))
}
