package simd

import (
	"bytes"
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A search of NVFP4's scales first estimates each error in 16-bit integers, which is several times quicker than
// float32. The estimates have a known bound, so they prove the winner of most blocks. Only the rest, about one in
// twenty on x86, are searched in float32, and the codes are those of [Search.best] either way.

// canEstimate keeps the scales far from the ends of float32, where they would not be exact enough for the bound.
func (s *Search) canEstimate() bool {
	return s.Unit >= 0x1p-90 && s.Unit <= 0x1p90 && s.Codec.format == soft.E2M1 && s.Shift == nvShift
}

const nvShift = 4

// searchByEstimates takes whole groups of blocks.
func (t Tier) searchByEstimates(s *Search, codes []byte, peaks []uint32, x []float32) {
	const batch = 512
	var winners [batch]byte
	doubtful := doubtfulBlocks{}
	for start := 0; start < len(codes); start += batch {
		n := min(len(codes)-start, batch)
		t.estimate(s, &winners[0], &codes[start], &peaks[start:][:n][0], &x[start<<nvShift:][:n<<nvShift][0], n, stepsInUnit/s.Unit)
		for i := 0; ; i++ {
			skipped := bytes.IndexByte(winners[i:n], 0)
			if skipped < 0 {
				break
			}
			i += skipped
			b := start + i
			if doubtful.add(i, codes[b], peaks[b], x[b<<nvShift:]); doubtful.count == blockGroup {
				doubtful.settle(t, s, winners[:])
			}
		}
		doubtful.settle(t, s, winners[:])
		copy(codes[start:], winners[:n])
	}
}

// stepsInUnit makes the fixed point of x86: it has 13 bits of fraction, and multiplies by shares of the peak,
// which are counted in 65535ths.
const stepsInUnit = (1 << 13) * (math.MaxUint16 + 1.0) / math.MaxUint16

// doubtfulBlocks gathers a group of blocks that lie apart.
type doubtfulBlocks struct {
	values [blockGroup][1 << nvShift]float32
	peaks  [blockGroup]uint32
	places [blockGroup]int
	codes  [blockGroup]byte
	count  int
}

func (d *doubtfulBlocks) add(place int, guess byte, peak uint32, x []float32) {
	d.places[d.count], d.codes[d.count], d.peaks[d.count] = place, guess, peak
	d.values[d.count] = [1 << nvShift]float32(x)
	d.count++
}

// settle searches the blocks, and puts each one's code in its place.
func (d *doubtfulBlocks) settle(t Tier, s *Search, winners []byte) {
	if d.count > 0 {
		t.search(s, &d.codes[0], &d.peaks[0], &d.values[0][0], d.count)
	}
	for i, place := range d.places[:d.count] {
		winners[place] = d.codes[i]
	}
	d.count = 0
}
