package f32math

import (
	"math"
	"math/rand/v2"
	"testing"
)

var edges = []float32{0, 0x1p-149, 0x1p-126, 0.25, 0.5, 1 - 0x1p-24, 1, 1 + 0x1p-23, math.Pi / 4, math.Pi / 2, 2, 3, math.Pi, 88.7, 104, 128, 150,
	0x1.f37c8ap95, math.MaxFloat32, float32(math.Inf(1)), float32(math.NaN())}

// inputs returns the edges with both signs, then any float32s and moderate ones in turn.
func inputs(n int) (all []float64) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, x := range edges {
		all = append(all, float64(x), -float64(x))
	}
	for len(all) < n {
		all = append(all, float64(math.Float32frombits(r.Uint32())), float64(float32(math.Ldexp(r.Float64()-0.5, r.IntN(12)-3))))
	}
	return all
}

// agrees allows far less than the rounding to float32 that follows, within the range of that.
func agrees(got, want float64) bool {
	if size := math.Abs(want); size > 1e-50 && size < 1e50 {
		return math.Abs(got-want) <= 0x1p-42*size
	}
	return got != got && want != want || math.Signbit(got) == math.Signbit(want) && (math.Abs(want) <= 1e-50 && math.Abs(got) < 1e-49 || math.Abs(want) >= 1e50 && math.Abs(got) > 1e49)
}

func TestBesidePackageMath(t *testing.T) {
	for name, f := range map[string][2]func(float64) float64{
		"exp": {Exp, math.Exp}, "exp2": {Exp2, math.Exp2}, "log": {Log, math.Log},
		"log2": {Log2, func(x float64) float64 { return math.Log(x) / math.Ln2 }},
		"sinh": {Sinh, math.Sinh}, "cosh": {Cosh, math.Cosh}, "tanh": {Tanh, math.Tanh},
		"asinh": {Asinh, math.Asinh}, "acosh": {Acosh, math.Acosh}, "atanh": {Atanh, math.Atanh},
		"asin": {Asin, math.Asin}, "atan": {Atan, math.Atan},
		"acos": {Acos, func(x float64) float64 { return 2 * math.Atan(math.Sqrt((1-x)/(1+x))) }},
	} {
		for _, x := range inputs(20000) {
			if got, want := f[0](x), f[1](x); !agrees(got, want) {
				t.Fatalf("%s(%g) = %g, want %g", name, x, got, want)
			}
		}
	}
	for name, f := range map[string][2]func(x, y float64) float64{"pow": {Pow, math.Pow}, "atan2": {Atan2, math.Atan2}} {
		for _, x := range inputs(200) {
			for _, y := range inputs(200) {
				if got, want := f[0](x, y), f[1](x, y); !agrees(got, want) && (name != "pow" || math.Abs(y) < 1000 || float32(got) != float32(want)) {
					t.Fatalf("%s(%g, %g) = %g, want %g", name, x, y, got, want)
				}
			}
		}
	}
}

// Package math reduces an angle only to 53 bits of a turn, so this bound is absolute.
func TestSinAndCos(t *testing.T) {
	for _, x := range inputs(20000) {
		sin, cos := math.Sincos(x)
		if math.Abs(Sin(x)-sin) > 1e-14 || math.Abs(Cos(x)-cos) > 1e-14 || math.IsNaN(Sin(x)) != math.IsNaN(sin) || math.Signbit(Tan(x)) != math.Signbit(sin/cos) && sin == sin {
			t.Fatalf("at %g got %g, %g and %g", x, Sin(x), Cos(x), Tan(x))
		}
	}
}

// These are very near multiples of π/2. The expected values are MPFR's.
func TestHardAngles(t *testing.T) {
	for _, c := range []struct{ x, tan float64 }{
		{0x1.921fb6p+0, -22877332.42885646},
		{0x1.921fb6p+1, 8.742278000372508e-08},
		{0x1.f9cbe2p+7, -238908276.87748507},
		{0x1.47d0fep+34, -496858356.681205},
		{0x1.f37c8ap+95, -619283318.9506139},
		{0x1.fffffep+127, -0.6117979498342481},
	} {
		if got := Tan(c.x); !agrees(got, c.tan) {
			t.Errorf("Tan(%x) = %g, want %g", c.x, got, c.tan)
		}
	}
}

// The bits were recorded on amd64. Any CPU that gives others breaks the package's promise.
func TestSameBitsEverywhere(t *testing.T) {
	var digest uint64
	for _, f := range []func(float64) float64{Exp, Exp2, Log, Log2, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
		func(x float64) float64 { return Pow(x, 1.75) }} {
		for _, x := range inputs(2000) {
			if y := f(x); y == y {
				digest = digest*1099511628211 + math.Float64bits(y) ^ digest>>40
			}
		}
	}
	if digest != 0x791be09499dfe7b4 {
		t.Errorf("the digest is %#x", digest)
	}
}
