package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

var (
	truncatedFormats = append([]soft.Format{soft.BF16}, tiny...)
	truncatingModes  = []soft.Mode{
		{Rounding: soft.ToZero},
		{Rounding: soft.ToZero, Saturate: true},
		{Rounding: soft.Stochastic, Seed: 3, Index: 1<<32 - 700}, // the key changes within a call
		{Rounding: soft.Stochastic, Seed: 4, Saturate: true},
	}
)

func TestTruncationsHaveAssembly(t *testing.T) {
	for _, to := range truncatedFormats {
		for _, m := range truncatingModes {
			if !simd.AllAssembly(simd.Operand{Format: to}, simd.Operand{Format: soft.F32}, m) {
				t.Errorf("f32 to %v under %+v has no kernel", to, m)
			}
		}
	}
}

func TestTruncations(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, to := range truncatedFormats {
			for _, m := range truncatingModes {
				k := conversion(tier, to, soft.F32, m)
				k.Lengths = kerneltest.Lengths(1000, 8300)
				check(t, name(tier, to, soft.F32, m), k)
			}
		}
	}
}

// The kernels leave Inf and NaN to the twin, so only finite input shows what they do themselves. Each value here
// lies on one side or the other of the point at which its own random number carries.
func TestTruncationsBesideTheCarry(t *testing.T) {
	for _, tier := range simd.Available() {
		for _, to := range slices.Concat(truncatedFormats, userFormats(t)) {
			for _, m := range truncatingModes {
				k := conversion(tier, to, soft.F32, m)
				k.Lengths = []int{8300}
				k.In[0].Fill = func(a *kerneltest.Array, r *rand.Rand) {
					for i := range a.Cols() {
						a.SetBits(0, i, uint64(besideTheCarry(to, m, i, r)))
					}
				}
				check(t, name(tier, to, soft.F32, m), k)
			}
		}
	}
}

func besideTheCarry(f soft.Format, m soft.Mode, i int, r *rand.Rand) uint32 {
	const largest = 0x7f7fffff
	sign := r.Uint32() << 31
	if r.IntN(8) == 0 {
		return sign | r.Uint32N(largest+1)
	}
	m.Index += uint64(i)
	code := r.Uint64N(f.MaxCode() + 1)
	step := math.Ldexp(1, f.Split(code).Exponent-f.Layout().FractionBits)
	// Few are so near that a kernel must stop at them, or no vector would be left for it.
	distance := math.Ldexp(1+r.Float64(), -16+r.IntN(3))
	if r.IntN(128) == 0 {
		distance = math.Ldexp(r.Float64(), -16-r.IntN(20))
	}
	fraction := 1 - math.Ldexp(float64(m.Nudge(false, 0)), -64) + math.Copysign(distance, r.Float64()-0.5)
	return sign | min(math.Float32bits(float32(math.Abs(f.Decode(code)+fraction*step))), largest)
}
