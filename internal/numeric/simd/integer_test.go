package simd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

// fenced returns n values that end where a protected page starts.
func fenced[T byte | float32](t *testing.T, n int, next func() T) []T {
	a := kerneltest.NewArray(kerneltest.TypeOf[T](), kerneltest.Layout{Cols: n, Fence: kerneltest.FenceAfter})
	t.Cleanup(a.Close)
	values := kerneltest.Slice[T](a)
	for i := range values {
		values[i] = next()
	}
	return values
}

func randomBytes(r *rand.Rand) func() byte { return func() byte { return byte(r.Uint32()) } }

func randomFloats(r *rand.Rand) func() float32 {
	return func() float32 { return float32(math.Ldexp(r.NormFloat64(), r.IntN(48)-30)) }
}

func hasBits(t *testing.T, what string, got []float32, want func(i int) float32) {
	t.Helper()
	for i, x := range got {
		if y := want(i); math.Float32bits(x) != math.Float32bits(y) {
			t.Fatalf("%s: element %d of %d is %g (%#x), want %g (%#x)", what, i, len(got), x, math.Float32bits(x), y, math.Float32bits(y))
		}
	}
}

// Package tensorfile checks the values themselves, against the gguf package.
func TestGGMLKernelsEqualTheirTwins(t *testing.T) {
	for _, tier := range simd.Available()[1:] {
		t.Run(tier.String(), func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, 7))
			for _, name := range []string{"q4_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"} {
				k := simd.GGMLTypeNamed(name)
				for _, blocks := range []int{1, 2, 3, 66048 / k.Len} {
					src := fenced(t, blocks*k.Size, randomBytes(r))
					for i := range blocks {
						for _, at := range k.Scales {
							if high := &src[i*k.Size+at+1]; *high&0x7c == 0x7c {
								*high &^= 0x7c // a subnormal in place of NaN or Inf
							}
						}
					}
					got, want := fenced(t, blocks*k.Len, func() float32 { return 1 }), make([]float32, blocks*k.Len)
					if !tier.DecodeGGML(got, src, k, blocks%2 == 0) || !simd.Scalar.DecodeGGML(want, src, k, false) {
						t.Fatalf("%s: finite scales are refused", name)
					}
					tier.Fence()
					hasBits(t, name, got, func(i int) float32 { return want[i] })
					src[r.IntN(blocks)*k.Size+k.Scales[blocks%len(k.Scales)]+1] |= 0x7c
					if tier.DecodeGGML(got, src, k, false) || simd.Scalar.DecodeGGML(want, src, k, false) {
						t.Errorf("%s: a scale that is not finite passes", name)
					}
				}
			}
		})
	}
}

func codeAt(g *simd.Groups, src []byte, i int) float32 {
	if g.Packing == simd.UnsignedBytes {
		return float32(src[i])
	}
	if g.Packing == simd.SignedBytes {
		return float32(int8(src[i]))
	}
	nibble := src[i/2] % 16
	if (i%2 == 0) == (g.Packing == simd.HighNibbleFirst) {
		nibble = src[i/2] / 16
	}
	if g.Levels != nil {
		return g.Levels[nibble]
	}
	return float32(nibble)
}

func TestDecodeGroups(t *testing.T) {
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			r := rand.New(rand.NewPCG(2, 7))
			for packing := range simd.SignedBytes + 1 {
				for _, c := range []struct{ n, groupLen int }{{16, 16}, {47, 16}, {96, 32}, {97, 48}, {99, 7}, {640, 128}, {66000, 64}, {65552, 65552}} {
					count := (c.n + c.groupLen - 1) / c.groupLen
					g := &simd.Groups{
						Packing: packing, Len: c.groupLen, Scales: fenced(t, count, randomFloats(r)),
						Zeros: fenced(t, count, func() float32 { return float32(r.IntN(20) - 4) }),
					}
					if r.IntN(2) == 0 {
						g.Levels = (*[16]float32)(fenced(t, 16, randomFloats(r)))
					}
					src, got := fenced(t, packing.Size(c.n), randomBytes(r)), fenced(t, c.n, func() float32 { return 1 })
					tier.DecodeGroups(got, src, g, r.IntN(2) == 0)
					tier.Fence()
					hasBits(t, fmt.Sprint(packing, c), got, func(i int) float32 {
						return (codeAt(g, src, i) - g.Zeros[i/g.Len]) * g.Scales[i/g.Len]
					})
				}
			}
		})
	}
}

func TestDecodeGroupsWithBiases(t *testing.T) {
	for _, tier := range simd.Available() {
		for in, f := range map[soft.Format]narrow.Format{
			soft.F16: narrow.FormatOf[narrow.F16](), soft.BF16: narrow.FormatOf[narrow.BF16](), soft.F32: narrow.FormatOf[float32](),
		} {
			t.Run(fmt.Sprintf("%v/to_%v", tier, f), func(t *testing.T) {
				r := rand.New(rand.NewPCG(3, 7))
				round := func(x float32) float32 {
					code, _ := f.Encode(float64(x), narrow.Mode{})
					return float32(f.Decode(code))
				}
				for packing := range simd.SignedBytes + 1 {
					for _, c := range []struct{ n, groupLen int }{{32, 16}, {96, 32}, {99, 32}, {99, 7}, {66560, 128}} {
						count := (c.n + c.groupLen - 1) / c.groupLen
						g := &simd.Groups{
							Packing: packing, Len: c.groupLen, Zeros: make([]float32, count), Scales: fenced(t, count, randomFloats(r)),
							Biases: fenced(t, count, randomFloats(r)), BiasFormat: in,
						}
						g.Scales[0], g.Scales[1] = 1+0x1p-8, 1+0x3p-11 // times a power of two, a tie in bf16 and one in f16
						src, got := fenced(t, packing.Size(c.n), randomBytes(r)), fenced(t, c.n, func() float32 { return 1 })
						tier.DecodeGroups(got, src, g, r.IntN(2) == 0)
						tier.Fence()
						hasBits(t, fmt.Sprint(packing, c), got, func(i int) float32 {
							return round(round(codeAt(g, src, i)*g.Scales[i/g.Len]) + g.Biases[i/g.Len])
						})
					}
				}
			})
		}
	}
}

func TestDecodeScattered(t *testing.T) {
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			r := rand.New(rand.NewPCG(4, 7))
			for groups := 1; groups < 270; groups++ {
				n := 200 + groups
				if groups == 40 {
					n = 66000 // more than one call takes
				}
				g := &simd.Groups{
					Packing: simd.CodePacking(r.IntN(4)), Scales: fenced(t, groups, randomFloats(r)),
					Zeros: fenced(t, groups, func() float32 { return float32(r.IntN(20) - 4) }),
				}
				groupOf := make([]int32, n)
				for i := range groupOf {
					groupOf[i] = int32(i * 271 % groups)
				}
				src, got := fenced(t, g.Packing.Size(n), randomBytes(r)), fenced(t, n, func() float32 { return 1 })
				tier.DecodeScattered(got, src, g, groupOf, r.IntN(2) == 0)
				tier.Fence()
				hasBits(t, fmt.Sprint(g.Packing, " in ", groups), got, func(i int) float32 {
					return (codeAt(g, src, i) - g.Zeros[groupOf[i]]) * g.Scales[groupOf[i]]
				})
			}
		})
	}
}
