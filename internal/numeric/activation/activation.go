// Package activation has the float32 functions that a language model applies between its matrix products.
// They are within a few units in the last place, and have the same bits on every tier. Each may work in place.
package activation

import (
	"math"
	"slices"
)

// Max returns the largest element, or NaN if there is one. There must be at least one element.
func Max(x []float32) float32 { return slices.Max(x) }

// Scale sets dst to src × factor.
func Scale(dst, src []float32, factor float32) {
	for i, x := range src {
		dst[i] = x * factor
	}
}

// Exp sets dst to exp((src − shift) × factor), and returns their sum. No argument of exp may be positive.
func Exp(dst, src []float32, shift, factor float32) (sum float32) {
	for i, x := range src {
		dst[i] = float32(math.Exp(float64((x - shift) * factor)))
		sum += dst[i]
	}
	return sum
}

// SiLU sets dst to x × sigmoid(x).
func SiLU(dst, src []float32) {
	for i, x := range src {
		dst[i] = float32(float64(x) / (1 + math.Exp(-float64(x))))
	}
}

// GELU sets dst to the form of that function that uses tanh.
func GELU(dst, src []float32) {
	for i, narrow := range src {
		x := float64(narrow)
		dst[i] = float32(x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))))
	}
}

// Tanh sets dst to outer × tanh(inner × src).
func Tanh(dst, src []float32, inner, outer float32) {
	for i, x := range src {
		dst[i] = outer * float32(math.Tanh(float64(inner*x)))
	}
}
