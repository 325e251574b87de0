package stats

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
)

// histogramByBig counts with math/big, one value at a time.
func histogramByBig(a narrow.Array) (h Histogram) {
	counts := map[int]int64{}
	low, high := math.MaxInt, math.MinInt
	for i := range a.Len() {
		switch x := a.At(i); {
		case x == 0:
			h.Zeros++
		case math.IsNaN(x) || math.IsInf(x, 0):
			h.NonFinite++
		default:
			binade := big.NewFloat(x).MantExp(nil) - 1
			counts[binade]++
			low, high = min(low, binade), max(high, binade)
		}
	}
	for binade := low; binade <= high; binade++ {
		h.Low, h.Counts = low, append(h.Counts, counts[binade])
	}
	return h
}

func TestHistogramOfKnownValues(t *testing.T) {
	var h Histogram
	values := []float32{1, -1.99, 2, 0.25, 0, float32(math.Copysign(0, -1)), float32(math.NaN()), float32(math.Inf(-1)), 15}
	h.Count(narrow.ArrayOf(f32, narrow.Cast[byte](values), len(values)))
	if diff := cmp.Diff(Histogram{Zeros: 2, NonFinite: 2, Low: -2, Counts: []int64{1, 0, 2, 1, 0, 1}}, h); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestHistogramInEveryFormatAndInPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range narrow.Formats() {
		a := narrow.NewArray(f, 3*stretch+3)
		for i := range a.Len() {
			a.SetBits(i, random.Uint64()>>(64-f.Width())>>max(0, random.IntN(4*f.Width())-3*f.Width())) // the shift makes subnormals
		}
		var whole, merged, running Histogram
		whole.Count(a)
		for end := a.Len(); end > 0; {
			start := max(0, end-1-random.IntN(40)) &^ 3
			var piece Histogram
			piece.Count(a.Slice(start, end))
			merged.Add(piece)
			clear(piece.Counts) // which merged must not share
			running.Count(a.Slice(start, end))
			end = start
		}
		want := histogramByBig(a)
		if diff := cmp.Diff([]Histogram{want, want, want}, []Histogram{whole, merged, running}); diff != "" {
			t.Errorf("%v (-want +got):\n%s", f, diff)
		}
	}
}

func BenchmarkHistogram(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	a := narrow.NewArray(narrow.FormatOf[narrow.BF16](), 1<<18)
	for i := range a.Len() {
		a.SetBits(i, narrow.Bits(narrow.From[narrow.BF16](0.02*random.NormFloat64())))
	}
	b.SetBytes(int64(len(a.Bytes())))
	var h Histogram
	for b.Loop() {
		h.Count(a)
	}
}
