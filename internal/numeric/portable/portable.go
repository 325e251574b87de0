// Package portable has elementary functions of a float64 whose bits are the same on every CPU, which those of package
// math are not. They are good to about 15 digits, and are for the few values that a result is built from.
package portable

import "math"

// series sums terms[0] + terms[1]·x + …, for the coefficients that term gives.
// Here and below, converting a product keeps a compiler from fusing it into the next sum.
func series(x float64, terms int, term func(n int) float64) (sum float64) {
	for n := terms - 1; n >= 0; n-- {
		sum = float64(sum*x) + term(n)
	}
	return sum
}

func inverseFactorial(n int) float64 {
	product := 1.0
	for i := 2; i <= n; i++ {
		product *= float64(i)
	}
	return 1 / product
}

// reduce returns the whole number n and the rest x − n·(high + low), which is at most half of that in size.
// High must have so few bits that its product with n is exact.
func reduce(x, high, low float64) (n, rest float64) {
	n = math.RoundToEven(x / (high + low))
	return n, x - float64(n*high) - float64(n*low)
}

// Exp returns e to the power x.
func Exp(x float64) float64 {
	const high = 0x1.62e42p-1
	if math.IsNaN(x) {
		return x
	}
	n, rest := reduce(min(max(x, -800), 800), high, math.Ln2-high)
	return math.Ldexp(series(rest, 15, inverseFactorial), int(n))
}

// Log returns the natural logarithm of x, which must be positive and finite.
func Log(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = 2*fraction, exponent-1
	}
	z := (fraction - 1) / (fraction + 1)
	return float64(2*z*series(z*z, 12, func(n int) float64 { return 1 / float64(2*n+1) })) + float64(float64(exponent)*math.Ln2)
}

// Sincos returns the sine and the cosine of an angle of less than 2³⁰ in size.
func Sincos(x float64) (sin, cos float64) {
	const high = 0x1.921fbp0
	quarters, rest := reduce(x, high, math.Pi/2-high)
	square := -float64(rest * rest)
	sin = rest * series(square, 9, func(n int) float64 { return inverseFactorial(2*n + 1) })
	cos = series(square, 10, func(n int) float64 { return inverseFactorial(2 * n) })
	for range int(quarters) & 3 {
		sin, cos = cos, -sin
	}
	return sin, cos
}
