package activation_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/activation"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

// atEveryTier changes the tier of the whole process, so no test here is parallel.
func atEveryTier(t *testing.T, test func(*testing.T)) {
	defer func(active simd.Tier) { simd.Active = active }(simd.Active)
	for _, simd.Active = range simd.Available() {
		t.Run(simd.Active.String(), test)
	}
}

var inf, nan = float32(math.Inf(1)), float32(math.NaN())

// exp is zero below the cutoff that the package documents.
func exp(x float64) float64 {
	if float32(x) < -64 {
		return 0
	}
	return math.Exp(x)
}

func sigmoid(x float64) float64 {
	if x < 0 {
		return exp(x) / (1 + exp(x))
	}
	return 1 / (1 + exp(-x))
}

var functions = []struct {
	name     string
	call     func(dst, src []float32)
	want     func(x float32) float64
	ulps     float64
	negative bool // it takes no positive argument
}{
	{"Scale", func(dst, src []float32) { activation.Scale(dst, src, 3) }, func(x float32) float64 { return 3 * float64(x) }, 0.5, false},
	{
		"Exp", func(dst, src []float32) { activation.Exp(dst, src, 0, 1) },
		func(x float32) float64 { return exp(float64(x)) }, 1, true,
	},
	{
		"shifted Exp", func(dst, src []float32) { activation.Exp(dst, src, 1.5, 0.3) },
		func(x float32) float64 { return exp(float64((x - 1.5) * 0.3)) }, 1, true,
	},
	{"SiLU", activation.SiLU, func(x float32) float64 { return float64(x) * sigmoid(float64(x)) }, 4, false},
	{"GELU", activation.GELU, func(single float32) float64 {
		x := float64(single) // 1 + tanh(u) is 2 sigmoid(2u), which does not cancel
		return x * sigmoid(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))
	}, 4, false},
	{
		"Tanh", func(dst, src []float32) { activation.Tanh(dst, src, 0.7, 30) },
		func(x float32) float64 { return 30 * math.Tanh(float64(0.7*x)) }, 4, false,
	},
}

// inputs are special values, some of every magnitude, and many where the functions bend.
func inputs(negative bool) []float32 {
	x := []float32{0, float32(math.Copysign(0, -1)), inf, -inf, nan, -nan, -64, -64.00001, -87.5, -104, 1e38, -1e38}
	r, count := rand.New(rand.NewPCG(1, 2)), 30000
	if testing.Short() {
		count = 1000
	}
	for range count {
		x = append(x, float32(r.NormFloat64()*3), float32(r.NormFloat64()*40), float32(math.Ldexp(r.NormFloat64(), r.IntN(240)-120)))
	}
	if negative {
		x = slices.DeleteFunc(x, func(x float32) bool { return x > 0 })
	}
	return x
}

func same(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) || a != a && b != b }

func TestAccuracyAndSameBits(t *testing.T) {
	first := map[string][]float32{}
	atEveryTier(t, func(t *testing.T) {
		for _, f := range functions {
			x := inputs(f.negative)
			got := slices.Clone(x)
			f.call(got, got)
			if first[f.name] == nil {
				first[f.name] = got
			}
			for i, y := range got {
				want := f.want(x[i])
				ulp := math.Ldexp(1, max(math.Ilogb(want), -126)-23)
				if near := want != 0 && math.Abs(float64(y)-want) <= f.ulps*ulp; !near && !same(y, float32(want)) {
					t.Fatalf("%s(%g) = %g, want %g: off by %.2f ULPs", f.name, x[i], y, want, (float64(y)-want)/ulp)
				}
				if !same(y, first[f.name][i]) {
					t.Fatalf("%s(%g) = %x, but on another tier %x", f.name, x[i], y, first[f.name][i])
				}
			}
		}
	})
}

// eachLength calls test with negative values and room for as many, both of which end at an unreadable page.
func eachLength(t *testing.T, test func(dst, src []float32)) {
	t.Helper()
	for n := 1; n <= 50; n++ {
		layout := kerneltest.Layout{Cols: n, Fence: kerneltest.FenceAfter, Seed: uint64(n)}
		dst, src := kerneltest.NewArray(kerneltest.TypeOf[float32](), layout), kerneltest.NewArray(kerneltest.TypeOf[float32](), layout)
		src.Fill(kerneltest.Uniform(-4, -1))
		err := kerneltest.Watch(func() { test(kerneltest.Slice[float32](dst), kerneltest.Slice[float32](src)) }, dst, src)
		dst.Close()
		src.Close()
		if err != nil {
			t.Fatalf("%d elements: %v", n, err)
		}
	}
}

func TestEveryLength(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		for _, f := range functions {
			f.call(nil, nil)
			eachLength(t, func(dst, src []float32) {
				f.call(dst, src)
				for i, x := range src {
					if want := f.want(x); !(math.Abs(float64(dst[i])/want-1) < 1e-6) {
						t.Errorf("%s: element %d of %d is %g, want %g", f.name, i, len(src), dst[i], want)
					}
				}
			})
		}
	})
}

func TestSumHasItsOrder(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		eachLength(t, func(dst, src []float32) {
			got := activation.Exp(dst, src, slices.Max(src), 2)
			sums := make([]float32, 16)
			for i, y := range dst {
				sums[i%16] += y
			}
			for ; len(sums) > 1; sums = sums[:len(sums)/2] {
				for i, upper := range sums[len(sums)/2:] {
					sums[i] += upper
				}
			}
			if got != sums[0] || slices.Max(dst) != 1 {
				t.Errorf("%d elements: the sum is %x and the largest %x, want %x and 1", len(src), got, slices.Max(dst), sums[0])
			}
			src[len(src)/2] = nan
			if got := activation.Exp(dst, src, 0, 1); !same(got, nan) {
				t.Errorf("%d elements: the sum with a NaN is %g", len(src), got)
			}
		})
	})
}

func TestMax(t *testing.T) {
	atEveryTier(t, func(t *testing.T) {
		eachLength(t, func(_, src []float32) {
			for i, old := range src {
				for _, src[i] = range []float32{-0.5, 0, inf, -inf, nan, -nan, old} {
					if got, want := activation.Max(src), slices.Max(src); !same(got, want) {
						t.Errorf("with %g at %d of %d: got %g, want %g", src[i], i, len(src), got, want)
					}
				}
			}
		})
	})
}
