package ggml

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func normal(n int, deviation float32) []float32 {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64()) * deviation
	}
	return values
}

// awkward returns blocks of 256 with outliers, zeros, constants and one-sided values, at magnitudes from under the
// scales' range to over it.
func awkward() (values []float32) {
	random := rand.New(rand.NewPCG(3, 4))
	shapes := []func(i int, x float32) float32{
		func(_ int, x float32) float32 { return x },
		func(_ int, x float32) float32 { return x * x * x * x * x },
		func(_ int, x float32) float32 { return x * x },
		func(_ int, x float32) float32 { return x/1000 - 1 },
		func(i int, x float32) float32 { return x * float32(i/16%3) },
		func(i int, x float32) float32 { return x / float32(int(1)<<(i/16)) },
		func(i int, _ float32) float32 { return float32(i/32 - 3) },
		func(i int, _ float32) float32 { return float32(i%2*2 - 1) },
		func(_ int, x float32) float32 { return x * 0 },
	}
	for _, size := range []float32{1e-42, 1e-20, 1e-7, 1e-4, 0.02, 1, 3000, 1e9, 1e30} {
		for _, shape := range shapes {
			for i := range 256 {
				values = append(values, size*shape(i, float32(random.NormFloat64())))
			}
		}
	}
	return values
}

func encoded(c *Codec, tier simd.Tier, values []float32) []byte {
	blocks := bytes.Repeat([]byte{0xa5 + byte(tier)}, int(c.Size(int64(len(values))))) // every bit must be written
	c.encode(tier, blocks, values)
	return blocks
}

func decoded(t *testing.T, c *Codec, blocks []byte) []float32 {
	values := make([]float32, len(blocks)/c.size*c.blockLen)
	if !simd.Scalar.DecodeGGML(values, blocks, simd.GGMLTypeNamed(c.name), false) {
		t.Fatalf("%v: a scale is not finite", c)
	}
	return values
}

func snr(got, want []float32) float64 {
	var signal, noise float64
	for i, x := range want {
		signal, noise = signal+float64(x)*float64(x), noise+math.Pow(float64(got[i])-float64(x), 2)
	}
	return 10 * math.Log10(signal/noise)
}

func TestEveryTierWritesTheSameBytes(t *testing.T) {
	values := append(awkward(), normal(1<<13, 0.02)...)
	for _, tier := range simd.Available() {
		t.Run(tier.String(), func(t *testing.T) {
			for _, c := range codecs {
				want, got := encoded(c, simd.Scalar, values), encoded(c, tier, values)
				for b := 0; b < len(want); b += c.size {
					if !bytes.Equal(got[b:][:c.size], want[b:][:c.size]) {
						t.Fatalf("%v: block %d is %x, want %x", c, b/c.size, got[b:][:c.size], want[b:][:c.size])
					}
				}
			}
		})
	}
}

func TestABlockDependsOnItselfAlone(t *testing.T) {
	values := awkward()[36*256:][:9*256]
	for _, c := range codecs {
		var apart []byte
		for block := range slices.Chunk(values, c.blockLen) {
			apart = append(apart, encoded(c, simd.Active, block)...)
		}
		if !bytes.Equal(apart, encoded(c, simd.Active, values)) {
			t.Errorf("%v: blocks differ when they are encoded one at a time", c)
		}
	}
}

func TestErrorIsLessThanGGMLs(t *testing.T) {
	// The SNR of ggml_quantize_chunk, in build 9222, on a million normal values.
	theirs := map[string]float64{
		"q4_0": 21.31, "q5_0": 27.39, "q5_1": 28.44, "iq4_nl": 22.37, "iq4_xs": 22.30, "q4_k": 22.94, "q5_k": 28.85, "q6_k": 35.02,
	}
	values := normal(1<<16, 0.02)
	for _, c := range codecs {
		if got := snr(decoded(t, c, encoded(c, simd.Active, values)), values); got < theirs[c.name] {
			t.Errorf("%v: the SNR is %.2f dB, want %.2f or more", c, got, theirs[c.name])
		}
	}
}

func TestAwkwardValuesInRangeSurvive(t *testing.T) {
	values := awkward()
	for _, c := range codecs {
		got := decoded(t, c, encoded(c, simd.Active, values))
		for b := 0; b < len(values); b += 256 {
			want := values[b:][:256]
			switch peak := max(slices.Max(want), -slices.Min(want)); {
			case peak == 0 && slices.ContainsFunc(got[b:][:256], func(x float32) bool { return x != 0 }):
				t.Errorf("%v: zeros have become %v", c, got[b:][:256])
			case peak > 100*c.Floor() && peak <= c.Max() && !(snr(got[b:], want) > 16):
				t.Errorf("%v: the SNR of stretch %d, with a peak of %g, is %.1f dB", c, b/256, peak, snr(got[b:], want))
			}
		}
	}
}

// nearest returns the codes of some values under a scaling, and the values of those.
func nearest(c *Codec, s Scaling, values []float32) (codes []uint8, rounded []float32) {
	for _, x := range values {
		code, value := 0, float32(math.Inf(1))
		for i, level := range c.Levels() {
			if y := float32(s.Scale*level) + s.Offset; math.Abs(float64(y-x)) < math.Abs(float64(value-x)) {
				code, value = i, y
			}
		}
		codes, rounded = append(codes, uint8(code)), append(rounded, value)
	}
	return codes, rounded
}

func TestEncodeTakesTheNearestLevels(t *testing.T) {
	values := normal(1024, 0.02)
	for _, c := range codecs {
		blocks := encoded(c, simd.Active, values)
		got := decoded(t, c, blocks)
		for i := 0; i < len(values); i += c.groupLen {
			s := c.ScalingOf(blocks[i/c.blockLen*c.size:], i%c.blockLen/c.groupLen)
			if _, want := nearest(c, s, values[i:][:c.groupLen]); !slices.Equal(got[i:][:c.groupLen], want) {
				t.Fatalf("%v: the group at %d is %v, want %v", c, i, got[i:][:c.groupLen], want)
			}
		}
	}
}

func TestSetGroupStoresAnyOfTheScalings(t *testing.T) {
	for _, c := range codecs {
		values := normal(c.blockLen, 0.02)
		block := encoded(c, simd.Active, values)
		want := decoded(t, c, block)
		before := snr(want, values)
		for group := range c.blockLen / c.groupLen {
			own, bestSNR := values[group*c.groupLen:][:c.groupLen], math.Inf(-1)
			var keepBest func()
			for _, s := range c.Scalings(nil, block, own) {
				codes, rounded := nearest(c, s, own)
				set := func() { c.SetGroup(block, group, s, codes); copy(want[group*c.groupLen:], rounded) }
				if set(); !slices.Equal(decoded(t, c, block), want) || c.ScalingOf(block, group) != s {
					t.Fatalf("%v: group %d does not read back under %+v", c, group, s)
				}
				if snr(rounded, own) > bestSNR {
					bestSNR, keepBest = snr(rounded, own), set
				}
			}
			keepBest()
		}
		if after := snr(want, values); after < before-1 {
			t.Errorf("%v: the best of the scalings give %.2f dB, and Encode %.2f", c, after, before)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	values := normal(1<<16, 0.02)
	for _, c := range codecs {
		b.Run(c.name, func(b *testing.B) {
			blocks := make([]byte, c.Size(int64(len(values))))
			for b.Loop() {
				c.Encode(blocks, values)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(values)), "ns/value")
		})
	}
}
