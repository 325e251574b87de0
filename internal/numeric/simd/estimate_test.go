package simd_test

import (
	"bytes"
	"fmt"
	"math"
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

// A kernel that doubted every block would give the right codes too.
func TestEstimatesSettleMostBlocks(t *testing.T) {
	const count = 512
	s, r := nvSearch(1), rand.New(rand.NewPCG(5, 6))
	x, guesses := make([]float32, 16*count), make([]byte, count)
	for i := range x {
		x[i] = float32(20 * r.NormFloat64())
	}
	peaks := make([]uint32, count)
	simd.Scalar.BlockPeaks(peaks, simd.Floats(x), len(x), 4)
	for b, peak := range peaks {
		guess, _ := soft.E4M3FN.Encode(float64(math.Float32frombits(peak))/6, soft.Mode{})
		guesses[b] = byte(guess)
	}
	for _, tier := range simd.Available()[1:] {
		t.Run(tier.String(), func(t *testing.T) {
			if doubtful := bytes.Count(tier.Estimate(s, guesses, peaks, x), []byte{0}); doubtful > count/6 {
				t.Errorf("%d of %d blocks are in doubt", doubtful, count)
			}
		})
	}
}

func TestSearchHasTheBitsOfItsTwin(t *testing.T) {
	searches := map[string]*simd.Search{"nvfp4": nvSearch(0x1.3p-12), "nvfp4 of tiny values": nvSearch(0x1.7p-135)}
	var reciprocals [256]float32
	for code, scale := range simd.CodecOf(soft.E8M0).Values() {
		reciprocals[code] = 1 / scale
	}
	for _, f := range schemeElements {
		searches["mx of "+f.String()] = &simd.Search{Codec: simd.CodecOf(f), Shift: 5, Scales: simd.CodecOf(soft.E8M0).Values(),
			Reciprocals: &reciprocals, Highest: 254 - int32(math.Ilogb(f.Max())), Offsets: []int32{0, 1, -1}}
	}
	for name, s := range searches {
		for _, tier := range simd.Available()[1:] {
			check(t, fmt.Sprint(tier, "/", name), sameAsTwin(tier, perBlock[uint8](s.Shift, nil), func(t simd.Tier, out *kerneltest.Array, x []float32) {
				peaks := make([]uint32, out.Cols())
				t.BlockPeaks(peaks, simd.Floats(x), len(x), s.Shift)
				for b, peak := range peaks {
					above, _ := slices.BinarySearch(s.Scales[s.Lowest:s.Highest], math.Float32frombits(peak)/s.Codec.Largest())
					out.Bytes()[b] = byte(int(s.Lowest) + above)
				}
				t.Search(s, out.Bytes(), peaks, x)
			}, 32, 544, 8192))
		}
	}
}
