package simd_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
	"github.com/narrowfloat/narrow/kerneltest"
)

func nvSearch(unit float32) *simd.Search {
	s := &simd.Search{Codec: simd.CodecOf(soft.E2M1), Shift: 4, Scales: new([256]float32), Lowest: 1, Highest: 126,
		Offsets: []int32{0, -1, 1, -2, 2, 3, 4, 5, 6}, Unit: unit}
	for code := range s.Scales[:127] {
		s.Scales[code] = float32(soft.E4M3FN.Decode(uint64(code))) * unit
	}
	return s
}

// hardBlocks are such that estimates of their errors are close, equal, or all off in one direction.
func hardBlocks(s *simd.Search, count int) (x []float32, guesses []byte) {
	r := rand.New(rand.NewPCG(3, 4))
	for range count {
		block, kind, size := make([]float32, 16), r.IntN(6), 6*float64(s.Scales[1+r.IntN(126)])
		same := r.Float64()
		for i := range block {
			value := [...]float64{r.NormFloat64() / 2, r.Float64(), same, float64(r.IntN(49)-24) / 24, 0, r.NormFloat64() / 100}[kind]
			block[i] = float32(value * size)
		}
		if r.IntN(2) == 0 {
			block[r.IntN(16)] = float32(size * (0.5 + r.Float64()))
		}
		guess, _ := soft.E4M3FN.Encode(float64(max(slices.Max(block), -slices.Min(block))/6/s.Unit), soft.Mode{Saturate: true})
		x, guesses = append(x, block...), append(guesses, byte(max(guess&0x7f, 1)))
	}
	return x, guesses
}

// TestSearch shows that the search in float32 is right.
func TestEstimatesChangeNoCode(t *testing.T) {
	count := 16000
	if testing.Short() {
		count = 560
	}
	for _, unit := range []float32{1, 3.7e-5, 0x1.3p-90, 0x1.fp89, 0x1.7p-130} {
		s := nvSearch(unit)
		x, guesses := hardBlocks(s, count)
		for _, tier := range simd.Available()[1:] {
			t.Run(fmt.Sprint(tier, "/", unit), func(t *testing.T) {
				plain, peaks := *s, make([]uint32, count)
				plain.Unit = 0
				tier.BlockPeaks(peaks, simd.Floats(x), len(x), 4)
				got, want := slices.Clone(guesses), slices.Clone(guesses)
				tier.Search(s, got, peaks, x)
				tier.Search(&plain, want, peaks, x)
				for b := range got {
					if got[b] != want[b] {
						t.Fatalf("%x, from the code %d, gets %d; want %d", x[16*b:][:16], guesses[b], got[b], want[b])
					}
				}
			})
		}
	}
}

func TestSearchByEstimates(t *testing.T) {
	s := nvSearch(1)
	for _, tier := range simd.Available() {
		check(t, tier.String(), kerneltest.Kernel{
			Out: perBlock[uint8](4, kerneltest.Uniform(38, 48)),
			In:  []kerneltest.Operand{{Type: kerneltest.TypeOf[float32](), Fill: kerneltest.Normal(0, 1)}},
			Func: func(out *kerneltest.Array, in []*kerneltest.Array) {
				x, peaks := kerneltest.Slice[float32](in[0]), make([]uint32, out.Cols())
				tier.BlockPeaks(peaks, simd.Floats(x), len(x), 4)
				tier.Search(s, out.Bytes(), peaks, x)
			},
			Reference: func(out *kerneltest.Array, in []*kerneltest.Array) {
				for i, guess := range out.Bytes() {
					out.Bytes()[i] = searchBySoft(s, soft.E2M1, guess, kerneltest.Slice[float32](in[0])[16*i:][:16])
				}
			},
			Lengths: []int{256, 1120}, Quick: true, Seed: 1,
		})
	}
}
