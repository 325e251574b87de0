package simd_test

import (
	"fmt"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

// Package vec holds the twin to the documented order. Seven rows make a whole pass and a part of one.
func TestMatVecMatchesItsTwin(t *testing.T) {
	const rows = 7
	matVec := func(tier simd.Tier) func(*kerneltest.Array, []*kerneltest.Array) {
		return func(out *kerneltest.Array, in []*kerneltest.Array) {
			tier.MatVec(kerneltest.Slice[float32](out), operand(in[0].Row(0)), kerneltest.Slice[float32](in[1]))
		}
	}
	for _, tier := range simd.Available()[1:] {
		for _, f := range wide {
			weights := packed(f)
			weights.Shape, weights.Fill = func(_, cols int) (int, int) { return 1, rows * cols }, kerneltest.Normal(0, 1)
			check(t, fmt.Sprint(tier, "/", f), kerneltest.Kernel{
				Out:  kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Shape: kerneltest.Fixed(rows)},
				In:   []kerneltest.Operand{weights, activations},
				Func: matVec(tier), Reference: matVec(simd.Scalar),
				Lengths: []int{32, 100, 1120}, Quick: true, Seed: 1,
			})
		}
	}
}
