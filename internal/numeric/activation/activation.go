// Package activation has the float32 functions that a language model applies between its matrix products.
// They are within a few units in the last place, and have the same bits on every tier. Each may work in place.
//
// Wherever exp would be below e⁻⁶⁴ it is zero, so that no later product is subnormal and slow.
// A NaN gives a NaN, whose sign and payload in dst may differ between CPUs.
package activation

import "github.com/narrowfloat/narrow/internal/numeric/simd"

// Max returns the largest element, or NaN if there is one. There must be at least one element.
func Max(x []float32) float32 { return simd.Active.Largest(x) }

// Scale sets dst to src × factor.
func Scale(dst, src []float32, factor float32) { simd.Active.Scale(dst, src, factor) }

// Exp sets dst to exp((src − shift) × factor), and returns their sum. No argument of exp may be positive.
// Element i is added to partial sum i%16. Then the upper half of those is added to the lower, until one is left.
func Exp(dst, src []float32, shift, factor float32) (sum float32) {
	return simd.Active.Exp(dst, src, shift, factor)
}

// SiLU sets dst to x × sigmoid(x).
func SiLU(dst, src []float32) { simd.Active.SiLU(dst, src) }

// GELU sets dst to the form of that function that uses tanh.
func GELU(dst, src []float32) { simd.Active.GELU(dst, src) }

// Tanh sets dst to outer × tanh(inner × src).
func Tanh(dst, src []float32, inner, outer float32) { simd.Active.Tanh(dst, src, inner, outer) }
