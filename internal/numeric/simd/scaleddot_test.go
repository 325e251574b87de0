package simd_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

// exactFMA returns a×b+c, rounded once.
func exactFMA(a, b, c float32) float32 {
	if rough := float64(a)*float64(b) + float64(c); math.IsNaN(rough) || math.IsInf(rough, 0) {
		return float32(rough)
	}
	sum := new(big.Float).SetPrec(600).SetFloat64(float64(a) * float64(b))
	result, _ := sum.Add(sum, big.NewFloat(float64(c))).Float32()
	return result
}

// fusedDot sums in the order that block.MatVec promises.
func fusedDot(column int, weight func(i int) float32, x []float32) float32 {
	lanes := make([]float32, 32)
	for i := range x {
		lanes[(column+i)%32] = exactFMA(weight(i), x[i], lanes[(column+i)%32])
	}
	for len(lanes) > 1 {
		low, high := lanes[:len(lanes)/2], lanes[len(lanes)/2:]
		for i := range low {
			low[i] += high[i]
		}
		lanes = low
	}
	return lanes[0]
}

// finiteCodes keeps a sum from always being NaN.
func finiteCodes(f soft.Format) kerneltest.Fill {
	return func(a *kerneltest.Array, r *rand.Rand) {
		for i := range a.Cols() {
			code := r.Uint64N(1 << f.Width())
			if x := f.Decode(code); math.IsNaN(x) || math.IsInf(x, 0) {
				code = 1
			}
			a.SetBits(0, i, code)
		}
	}
}

var activations = kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Fill: kerneltest.Normal(0, 1)}

func TestAddProducts(t *testing.T) {
	for _, tier := range simd.Available() {
		for i, from := range schemeElements {
			for j, column := range []int{0, 64, 7} {
				c := factorCases[(i+j)%len(factorCases)]
				elements := kerneltest.Operand{Type: packed(from).Type, Fill: finiteCodes(from)}
				check(t, fmt.Sprintf("%v/%v/column=%d,%v", tier, from, column, c), kerneltest.Kernel{
					Out: kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Shape: kerneltest.Fixed(1)},
					In:  append([]kerneltest.Operand{elements, activations}, c.operands(kerneltest.Normal(0, 1))...),
					Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
						var p simd.Products
						x := kerneltest.Slice[float32](in[1])
						kerneltest.Slice[float32](out)[0] = tier.AddProducts(&p, column, simd.CodecOf(from), in[0].Bytes(), c.factors(in), x)
					},
					Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
						weight := func(i int) float32 { return float32(in[0].At(0, i)) * c.factor(in, i) }
						kerneltest.Slice[float32](out)[0] = fusedDot(column, weight, kerneltest.Slice[float32](in[1]))
					},
					Lengths: scaledLengths(), Quick: true, Seed: 1,
				})
			}
		}
	}
}

// A sum rounded first to float64 would land on a tie, and then go the wrong way.
func TestProductsAreRoundedOnce(t *testing.T) {
	const ulp = 0x1p-23
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for _, c := range []struct{ weight, x, sum, want float32 }{
				{1 + ulp, (1 - ulp) * ulp / 2, 1 + ulp, 1 + ulp},
				{1 + ulp, (ulp - 1) * ulp / 2, 1 + ulp, 1 + ulp},
				{3, 1 + ulp, -0x1p-100, 3 + 2*ulp},
				{-3, 1 + 3*ulp, -0x1p-100, -3 - 10*ulp},
				{1, ulp / 2, 1 + ulp, 1 + 2*ulp},
				{0x1p-75 + 0x1p-98, 0x1p-75 - 0x1p-98, 0x1p-127 + 0x1p-149, 0x1p-127 + 0x1p-149},
				{0x1p127, 4, 0, inf32},
				{1, inf32, -inf32, nan32},
			} {
				const one = 0x38
				p, elements, x := simd.Products{c.sum}, [64]byte{one}, [64]float32{c.x}
				f := simd.Factors{Values: []float32{c.weight}, Shift: simd.OneFactor}
				got := tier.AddProducts(&p, 0, simd.CodecOf(soft.E4M3FN), elements[:], &f, x[:])
				if math.Float32bits(got) != math.Float32bits(c.want) {
					t.Errorf("%x × %x + %x = %x, want %x", c.weight, c.x, c.sum, got, c.want)
				}
			}
		})
	}
}

func TestMatVecMXFP4(t *testing.T) {
	const rows = 18
	for _, tier := range simd.Available()[1:] {
		// Each range of scales is narrow enough for every block to count.
		for _, scales := range [][2]float64{{120, 130}, {0, 4}, {245, 251}, {252, 255.49}} {
			matrix := func(per int) func(int, int) (int, int) {
				return func(_, cols int) (int, int) { return 1, rows * cols / per }
			}
			check(t, fmt.Sprintf("%v/scales from %g", tier, scales[0]), kerneltest.Kernel{
				Out: kerneltest.Operand{Type: kerneltest.TypeOf[float32](), Shape: kerneltest.Fixed(rows)},
				In: []kerneltest.Operand{
					{Type: packed(soft.E2M1).Type, Shape: matrix(1), Fill: kerneltest.RandomBits()},
					{Type: kerneltest.TypeOf[uint8](), Shape: matrix(32), Fill: kerneltest.Uniform(scales[0], scales[1])},
					activations,
				},
				Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
					tier.MatVecMXFP4(kerneltest.Slice[float32](out), in[0].Bytes(), in[1].Bytes(), kerneltest.Slice[float32](in[2]))
				},
				Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
					x := kerneltest.Slice[float32](in[2])
					for r := range rows {
						kerneltest.Slice[float32](out)[r] = fusedDot(0, func(i int) float32 {
							i += r * len(x)
							return float32(in[0].At(0, i) * soft.E8M0.Decode(in[1].Bits(0, i/32)))
						}, x)
					}
				},
				Lengths: []int{32, 160}, Quick: true, Seed: 1,
			})
		}
	}
}
