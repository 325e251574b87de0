package block_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

// Elements this many are written around the cache. The oracle vouches for the piece that they repeat.
func TestQuantizeAroundTheCache(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long under the race detector")
	}
	const rows, cols, times = 128, 256, 1024
	values := normal(rows * cols)
	piece := convert[narrow.BF16](values)
	whole := slices.Repeat(piece, times)
	for _, s := range []block.Scheme{block.FP8Tensor, block.FP8Channel, block.FP8Block, block.MXFP6E2M3, block.MXFP4, block.NVFP4} {
		r := recipe{Scheme: s}
		checkByOracle[narrow.BF16](t, values, rows, r)
		small, large := quantize(t, piece, rows, r), quantize(t, whole, rows*times, r)
		for _, part := range [][2]narrow.Array{{small.Elements, large.Elements}, {small.Scales, large.Scales}} {
			if !bytes.Equal(bytes.Repeat(part[0].Bytes(), part[1].Len()/part[0].Len()), part[1].Bytes()) {
				t.Errorf("%v: the %v codes do not repeat", s, part[0].Format())
			}
		}
	}
}

// Rows this long are taken in strips. A column of tiles must come out as it does alone.
func TestQuantizeTilesInStrips(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long under the race detector")
	}
	const rows, across, width = 130, 258, 128
	r, cycle := recipe{Scheme: block.FP8Block}, convert[narrow.BF16](normal(100003))
	src := slices.Repeat(cycle, rows*across*width/len(cycle)+1)[:rows*across*width]
	whole := quantize(t, src, rows, r)
	for _, tile := range []int{0, 255, 256, 257} {
		var column []narrow.BF16
		var elements []byte
		for row := range rows {
			at := (row*across + tile) * width
			column, elements = append(column, src[at:][:width]...), append(elements, whole.Elements.Bytes()[at:][:width]...)
		}
		alone := quantize(t, column, rows, r)
		if !bytes.Equal(alone.Elements.Bytes(), elements) || alone.Scales.Bits(0) != whole.Scales.Bits(tile) || alone.Scales.Bits(1) != whole.Scales.Bits(across+tile) {
			t.Errorf("column %d of the tiles differs", tile)
		}
	}
}

// A block with an extremely small scale sends its neighbours the long way, and the rest are not to notice.
func TestQuantizeMXPastATinyBlock(t *testing.T) {
	values := normal(80 << 10)
	for i := range 32 {
		values[9<<10+i] *= 0x1p-126
	}
	checkByOracle[narrow.BF16](t, values, 80, recipe{Scheme: block.MXFP8})
}
