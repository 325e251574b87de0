package stats

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
)

// Histogram counts magnitudes by binade. It holds only the span of binades that it has met,
// so there can be one for every tensor of a model. The zero Histogram is empty.
type Histogram struct {
	Zeros, NonFinite int64

	// Counts[i] is the number of magnitudes in [2^(Low+i), 2^(Low+i+1)). Neither end of it is zero.
	Low    int
	Counts []int64
}

// Add includes other in h. The order of the calls does not matter, and h shares no memory with other.
func (h *Histogram) Add(other Histogram) {
	h.Zeros += other.Zeros
	h.NonFinite += other.NonFinite
	h.addCounts(other.Low, other.Counts)
}

func (h *Histogram) addCounts(low int, counts []int64) {
	first := slices.IndexFunc(counts, func(n int64) bool { return n != 0 })
	if first < 0 {
		return
	}
	for counts[len(counts)-1] == 0 {
		counts = counts[:len(counts)-1]
	}
	low, counts = low+first, counts[first:]
	if len(h.Counts) == 0 {
		h.Low = low
	}
	start, end := min(h.Low, low), max(h.Low+len(h.Counts), low+len(counts))
	if end-start > len(h.Counts) {
		wider := make([]int64, end-start)
		copy(wider[h.Low-start:], h.Counts)
		h.Low, h.Counts = start, wider
	}
	for i, n := range counts {
		h.Counts[low-start+i] += n
	}
}

// Count includes the values of a in h.
func (h *Histogram) Count(a narrow.Array) {
	if a.Format().Width() > 32 {
		h.countFloat64(a)
		return
	}
	var tally singleTally
	var buffer [stretch]float32
	for start := 0; start < a.Len(); start += stretch {
		tally.count(asFloat32(a.Slice(start, min(start+stretch, a.Len())), &buffer))
	}
	tally.addTo(h)
}

// singleTally counts float32 values by their exponent field.
type singleTally struct {
	// Neighbours often share an exponent. With a lane each, an increment need not wait for the last one.
	lanes     [256][4]int64
	subnormal [23]int64 // from 2^-149
}

func (t *singleTally) count(values []float32) {
	codes, before := narrow.Cast[uint32](values), t.lanes[0]
	rest := codes
	for ; len(rest) >= 4; rest = rest[4:] {
		t.lanes[uint8(rest[0]>>23)][0]++
		t.lanes[uint8(rest[1]>>23)][1]++
		t.lanes[uint8(rest[2]>>23)][2]++
		t.lanes[uint8(rest[3]>>23)][3]++
	}
	for _, code := range rest {
		t.lanes[uint8(code>>23)][0]++
	}
	if t.lanes[0] == before {
		return
	}
	for i, code := range codes {
		if magnitude := code << 1; magnitude-1 < 1<<24-1 { // under the lowest exponent, and not zero
			t.subnormal[math.Ilogb(float64(values[i]))+149]++
		}
	}
}

func (t *singleTally) addTo(h *Histogram) {
	var byField [256]int64
	for field, lanes := range &t.lanes {
		byField[field] = lanes[0] + lanes[1] + lanes[2] + lanes[3]
	}
	h.Zeros += byField[0]
	for _, n := range t.subnormal {
		h.Zeros -= n
	}
	h.NonFinite += byField[255]
	h.addCounts(-149, t.subnormal[:])
	h.addCounts(-126, byField[1:255])
}

func (h *Histogram) countFloat64(a narrow.Array) {
	const lowest, highest = -1074, 1023
	var counts [highest - lowest + 1]int64
	var values [stretch]float64
	for start := 0; start < a.Len(); start += stretch {
		part := a.Slice(start, min(start+stretch, a.Len()))
		narrow.Unpack(values[:], part, narrow.Mode{})
		for _, x := range values[:part.Len()] {
			switch binade := math.Ilogb(x); {
			case binade < lowest:
				h.Zeros++
			case binade > highest:
				h.NonFinite++
			default:
				counts[binade-lowest]++
			}
		}
	}
	h.addCounts(lowest, counts[:])
}
