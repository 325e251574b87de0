package simd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

func nearestInt4(x float32) float32 { return float32(min(max(math.RoundToEven(float64(x)), -8), 7)) }

var (
	int4Values = kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Fill: kerneltest.Normal(0, 5)}
	int4Scales = []float32{1, 0.3, 2, 1.7, 0x1p-126}

	int4, _ = soft.New(soft.Layout{Name: "int4", ExponentBits: 1, FractionBits: 2, Bias: -1, NaN: soft.NaNNone, NoInf: true, TwosComplement: true})
)

func TestQuantizeInt4(t *testing.T) {
	for _, tier := range simd.Available() {
		check(t, tier.String(), kerneltest.Kernel{
			Out: perBlock[uint8](1, nil), In: []kerneltest.Operand{int4Values},
			Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
				x := kerneltest.Slice[float32](in[0])
				tier.QuantizeInt4(simd.Operand{Format: int4, Bytes: out.Bytes(), Packed: true}, x, int4Scales[:len(x)/128], soft.Mode{})
			},
			Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
				clear(out.Bytes())
				for i, value := range kerneltest.Slice[float32](in[0]) {
					out.Bytes()[i/2] |= byte(int(nearestInt4(value/int4Scales[i/128]))&15) << (i % 2 * 4)
				}
			},
			Lengths: []int{128, 640}, Quick: true, Seed: 1,
		})
	}
}

func TestInt4Errors(t *testing.T) {
	for _, tier := range simd.Available() {
		check(t, tier.String(), kerneltest.Kernel{
			Out: perBlock[float32](7, nil), In: []kerneltest.Operand{int4Values},
			Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
				tier.Int4Errors(kerneltest.Slice[float32](out), kerneltest.Slice[float32](in[0]), int4Scales[:out.Cols()])
			},
			Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
				for b, scale := range int4Scales[:out.Cols()] {
					var sums [16]float32
					for i, value := range kerneltest.Slice[float32](in[0])[128*b:][:128] {
						steps := float32(value * (1 / scale))
						sums[i%16] += float32((steps - nearestInt4(steps)) * (steps - nearestInt4(steps)))
					}
					four := func(i int) float32 { return sums[i] + sums[i+8] + (sums[i+4] + sums[i+12]) }
					kerneltest.Slice[float32](out)[b] = four(0) + four(2) + (four(1) + four(3))
				}
			},
			Lengths: []int{128, 512}, Quick: true, Seed: 1,
		})
	}
}

func TestInt4HasTheBitsOfItsTwin(t *testing.T) {
	// A scale comes from the first value, so that the other runs of a block may vanish, tie or overflow.
	scalesOf := func(x []float32) (scales []float32) {
		for block := range slices.Chunk(x, simd.Int4Block) {
			scales = append(scales, min(max(block[0]/2, -block[0]/2, 0x1p-126), 0x1p126))
		}
		return scales
	}
	for _, tier := range simd.Available()[1:] {
		check(t, tier.String()+"/codes", sameAsTwin(tier, perBlock[uint8](1, nil), func(t simd.Tier, out *kerneltest.Array, x []float32) {
			t.QuantizeInt4(simd.Operand{Format: int4, Bytes: out.Bytes(), Packed: true}, x, scalesOf(x), soft.Mode{})
		}, 128, 8192))
		check(t, tier.String()+"/errors", sameAsTwin(tier, perBlock[float32](7, nil), func(t simd.Tier, out *kerneltest.Array, x []float32) {
			t.Int4Errors(kerneltest.Slice[float32](out), x, scalesOf(x))
		}, 128, 8192))
	}
}
