package score

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func logSoftmax(logits []float32) []float64 {
	peak, sum, out := float64(slices.Max(logits)), 0.0, make([]float64, len(logits))
	for _, x := range logits {
		sum += math.Exp(float64(x) - peak)
	}
	for i, x := range logits {
		out[i] = float64(x) - peak - math.Log(sum)
	}
	return out
}

// The logits lie far from zero, as GPT-2's do, and their peak moves from slab to slab.
func TestFiguresFromSlabsEqualThoseOfWholeRows(t *testing.T) {
	const sequences, length, words, slab = 20, 10, 1000, 128
	random := rand.New(rand.NewPCG(1, 2))
	positions, kls := make([]position, sequences*length), make([]float64, sequences*length)
	var agreed, surprise float64
	for i := range positions {
		scored, original, next := make([]float32, words), make([]float32, words), random.IntN(words)
		for w := range original {
			original[w] = float32(4*random.NormFloat64() - 100)
			scored[w] = original[w] + float32(1+random.NormFloat64()/2)
		}
		logQ, logP := logSoftmax(scored), logSoftmax(original)
		for w := range logP {
			kls[i] += math.Exp(logP[w]) * (logP[w] - logQ[w])
		}
		if slices.Index(logQ, slices.Max(logQ)) == slices.Index(logP, slices.Max(logP)) {
			agreed++
		}
		if i%length < length-1 {
			surprise -= logQ[next]
		}
		for first := 0; first < words; first += slab {
			end := min(first+slab, words)
			positions[i].add([2][]float32{scored[first:end], original[first:end]}, make([]float32, end-first), first, next)
		}
	}
	var total, squares float64
	for sequence := range slices.Chunk(kls, length) {
		var sum float64
		for _, kl := range sequence {
			sum += kl / length
		}
		total, squares = total+sum, squares+sum*sum
	}
	got := summarize(positions, length)
	for name, pair := range map[string][2]float64{
		"KL":             {got.KL, total / sequences},
		"standard error": {got.KLStdErr, math.Sqrt((squares - total*total/sequences) / (sequences - 1) / sequences)},
		"p99":            {got.KLP99, slices.Sorted(slices.Values(kls))[197]},
		"top-1":          {got.Top1, agreed / (sequences * length)},
		"perplexity":     {got.Perplexity, math.Exp(surprise / (sequences * (length - 1)))},
	} {
		if !(math.Abs(pair[0]/pair[1]-1) < 1e-5) {
			t.Errorf("%s is %g, want %g", name, pair[0], pair[1])
		}
	}
}
