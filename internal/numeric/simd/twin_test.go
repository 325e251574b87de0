package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

// runsOfAnySize gives each 32 finite values their own size, from subnormal to near the largest, and their own shape.
func runsOfAnySize(a *kerneltest.Array, r *rand.Rand) {
	for run := range slices.Chunk(kerneltest.Slice[float32](a), 32) {
		shape, size := r.IntN(6), math.Ldexp(1, []int{r.IntN(20) - 15, r.IntN(277) - 149, 126}[r.IntN(5)/2])
		for i := range run {
			x := r.NormFloat64()
			x = [...]float64{x, x * x, math.Round(8*x) / 8, x/1000 - 1, x * 0, 3}[shape] * size
			run[i] = float32(min(max(x, -math.MaxFloat32), math.MaxFloat32))
		}
	}
}

// sameAsTwin describes a kernel that takes such runs, and must give the bits of the Scalar tier.
func sameAsTwin(tier simd.Tier, result kerneltest.Operand, run func(t simd.Tier, out *kerneltest.Array, x []float32), lengths ...int) kerneltest.Kernel {
	on := func(t simd.Tier) func(*kerneltest.Array, []*kerneltest.Array) {
		return func(out *kerneltest.Array, in []*kerneltest.Array) { run(t, out, kerneltest.Slice[float32](in[0])) }
	}
	return kerneltest.Kernel{
		Out: result, In: []kerneltest.Operand{{Type: kerneltest.TypeOf[float32](), Fill: runsOfAnySize}},
		Func: on(tier), Reference: on(simd.Scalar), Lengths: lengths, Quick: true, Seed: 1,
	}
}
