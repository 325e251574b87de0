package model

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
)

// counting gives each element its own index.
func counting(dst narrow.Array, start int64) error {
	for i := range dst.Len() {
		narrow.Cast[float32](dst.Bytes())[i] = float32(start + int64(i))
	}
	return nil
}

func TestDerivedTensorsGiveAnyRangeOfBytes(t *testing.T) {
	// Rows is the place of each row in the source. The widest has more in a group than is read at once.
	riffled := []int64{0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11}
	for _, c := range []struct {
		name   string
		values Filler
		rows   []int64
		cols   int64
	}{
		{"vector", Filler(counting).Riffled(6, 1), riffled, 1},
		{"matrix", Filler(counting).Riffled(6, 7), riffled, 7},
		{"wide", Filler(counting).Riffled(6, 50_001), riffled, 50_001},
		{"stack", Concatenate(10, []Filler{Filler(counting).From(20), counting, Filler(counting).From(5)}), []int64{4, 5, 0, 1, 1, 2}, 5},
		{"changed", Filler(counting).Changed(10, func(x float32) float32 { return x + 15 }), []int64{3, 4, 2}, 5},
	} {
		var values []float32
		for _, row := range c.rows {
			for col := range c.cols {
				values = append(values, float32(row*c.cols+col))
			}
		}
		want, stored := narrow.Cast[byte](values), Derive(FloatHeader(c.name, f32, []int64{int64(len(values))}), c.values)
		random := rand.New(rand.NewPCG(1, 2))
		for from, to, left := 0, len(want), 20; left > 0; left-- {
			got := make([]byte, to-from)
			if err := stored.Fill(got, int64(from)); err != nil || !slices.Equal(got, want[from:to]) {
				t.Fatalf("%s: bytes %d to %d are wrong: %v", c.name, from, to, err)
			}
			from = random.IntN(len(want))
			to = from + random.IntN(len(want)-from+1)
		}
		if stored.Fill(make([]byte, 2), int64(len(want)-1)) == nil {
			t.Errorf("%s: it has bytes past its end", c.name)
		}
	}
}
