// Package f32math has the transcendental functions of float32, with the same bits on every CPU.
//
// Package math cannot give that: it has assembly for some CPUs, and the compiler fuses its products on others.
// Each function here takes the value of a float32 and returns a float64 good to about 45 bits, using only
// operations that IEEE 754 defines exactly. So rounding it is nearly always correct, and never off by one ULP.
// Every product is converted, which forbids fusing it with a sum.
package f32math

import "math"

// series returns c[0] + c[1]x + c[2]x² and so on.
func series(x float64, c []float64) (sum float64) {
	for i := len(c) - 1; i >= 0; i-- {
		sum = float64(sum*x) + c[i]
	}
	return sum
}

// inverseFactorials returns n of the reciprocals of first!, (first+step)! and so on.
func inverseFactorials(first, step, n int) (c []float64) {
	factorial := 1.0
	for k := 0; len(c) < n; k++ {
		factorial *= float64(max(k, 1))
		if k == first+step*len(c) {
			c = append(c, 1/factorial)
		}
	}
	return c
}

var (
	expm1Terms = inverseFactorials(1, 1, 12)
	oddTerms   = []float64{1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15, 1. / 17, 1. / 19}
)

// smallExpm1 needs |x| to be at most about ln 2 / 2.
func smallExpm1(x float64) float64 { return float64(x * series(x, expm1Terms)) }

// Exp2 returns 2^x.
func Exp2(x float64) float64 {
	if x != x {
		return x
	}
	x = min(max(x, -300), 300) // far beyond a float32, but its square is still a float64
	whole := math.RoundToEven(x)
	return float64((1 + smallExpm1(float64((x-whole)*math.Ln2))) * math.Float64frombits(uint64(1023+int(whole))<<52))
}

// Exp returns e^x.
func Exp(x float64) float64 { return Exp2(float64(x * math.Log2E)) }

func expm1(x float64) float64 {
	if math.Abs(x) < math.Ln2/2 {
		return smallExpm1(x)
	}
	return Exp(x) - 1
}

// smallAtanh needs |x| to be at most about 0.18.
func smallAtanh(x float64) float64 { return float64(x * series(float64(x*x), oddTerms)) }

// Log2 returns the binary logarithm of x.
func Log2(x float64) float64 {
	switch {
	case x == 0:
		return math.Inf(-1)
	case x < 0:
		return math.NaN()
	case x != x || math.IsInf(x, 1):
		return x
	}
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	return float64(exponent) + float64(smallAtanh((fraction-1)/(fraction+1))*(2*math.Log2E))
}

// Log returns the natural logarithm of x.
func Log(x float64) float64 { return float64(Log2(x) * math.Ln2) }

func log1p(x float64) float64 {
	if math.Abs(x) < 0.25 {
		return float64(2 * smallAtanh(x/(2+x)))
	}
	return Log(1 + x)
}

// Pow returns x^y, with the special cases of IEEE 754's pow.
func Pow(x, y float64) float64 {
	whole := y == math.Trunc(y)
	switch {
	case y == 0 || x == 1 || x == -1 && math.IsInf(y, 0):
		return 1
	case x < 0 && !whole && !math.IsInf(x, 0):
		return math.NaN()
	}
	power := Exp2(float64(y * Log2(math.Abs(x))))
	if odd := whole && y/2 != math.Trunc(y/2); odd && math.Signbit(x) {
		return -power
	}
	return power
}

// Sinh returns the hyperbolic sine of x.
func Sinh(x float64) float64 {
	e := expm1(math.Abs(x))
	return math.Copysign((e+e/(e+1))/2, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	e := Exp(math.Abs(x))
	return (e + 1/e) / 2
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	e := expm1(float64(2 * math.Abs(x)))
	return math.Copysign(e/(e+2), x)
}

// Asinh returns the inverse of Sinh.
func Asinh(x float64) float64 {
	if math.IsInf(x, 0) {
		return x
	}
	square := float64(x * x)
	return math.Copysign(log1p(math.Abs(x)+square/(1+math.Sqrt(1+square))), x)
}

// Acosh returns the inverse of Cosh.
func Acosh(x float64) float64 {
	if x < 1 {
		return math.NaN()
	}
	return log1p(x - 1 + math.Sqrt((x-1)*(x+1)))
}

// Atanh returns the inverse of Tanh.
func Atanh(x float64) float64 {
	a := math.Abs(x)
	return math.Copysign(log1p((a+a)/(1-a))/2, x)
}
