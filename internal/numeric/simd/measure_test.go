package simd_test

import (
	"math"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

func peak[T uint16 | uint32](tier simd.Tier, bits int, mask T) kerneltest.Kernel {
	k := kerneltest.Unary(
		func(dst []uint32, src []T) { dst[0] = tier.Peak(narrow.Cast[byte](src), bits, uint32(mask)) },
		func(dst []uint32, src []T) {
			dst[0] = 0
			for _, x := range src {
				dst[0] = max(dst[0], uint32(x&mask))
			}
		})
	k.Out.Shape, k.Lengths, k.Seed = kerneltest.Fixed(1), kerneltest.Lengths(1000, 70001), 1
	return k
}

func TestPeak(t *testing.T) {
	for _, tier := range simd.Available() {
		check(t, tier.String()+"/16", peak[uint16](tier, 16, 0x7fff))
		check(t, tier.String()+"/16 unmasked", peak[uint16](tier, 16, 0xffff))
		check(t, tier.String()+"/32", peak[uint32](tier, 32, 0x7fffffff))
	}
}

func difference(tier simd.Tier) func(dst []float64, x, y []float32) {
	return func(dst []float64, x, y []float32) {
		d := tier.Difference(x, y)
		copy(dst, []float64{d.Signal, d.Noise, d.Worst, float64(d.Lost)})
	}
}

func plainDifference(dst []float64, x, y []float32) {
	clear(dst)
	for i := range x {
		distance := float64(x[i] - y[i])
		dst[0] += float64(x[i]) * float64(x[i])
		dst[1] += distance * distance
		dst[2] = max(dst[2], math.Abs(distance))
		if x[i] != 0 && y[i] == 0 {
			dst[3]++
		}
	}
}

func TestDifference(t *testing.T) {
	for _, tier := range simd.Available() {
		k := kerneltest.Binary(difference(tier), plainDifference)
		k.Out.Shape, k.Lengths, k.Seed = kerneltest.Fixed(4), kerneltest.Lengths(1000, 70001), 1
		k.Tolerance.Rel = 1e-11 // the order of summation differs
		check(t, tier.String()+"/beside a plain loop", k)

		k = kerneltest.Binary(difference(tier), difference(simd.Scalar))
		k.Out.Shape, k.Lengths, k.Seed = kerneltest.Fixed(4), kerneltest.Lengths(1000, 70001), 1
		check(t, tier.String()+"/same bits as Go", k)

		// One NaN or Inf hides all else in a sum.
		k.In = []kerneltest.Operand{{Type: k.In[0].Type, Fill: kerneltest.Normal(0, 1)}, {Type: k.In[1].Type, Fill: runsOfAnySize}}
		check(t, tier.String()+"/same bits for finite values", k)
	}
}
