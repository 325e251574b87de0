package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// blockGroup is the number of blocks that the kernels which choose scales handle at a time.
const blockGroup = 16

// groups returns how many of n blocks or values go to assembly. There may be no more than maxCall.
func (t Tier) groups(n int) int {
	if t == Scalar {
		return 0
	}
	return n &^ (blockGroup - 1)
}

// BlockPeaks sets peaks[i] to the bits, as a float32, of the largest magnitude in block i of n values.
// A block has 1<<shift values, 16 or 32, and the last may have fewer. A NaN counts as larger than Inf.
func (t Tier) BlockPeaks(peaks []uint32, src Operand, n int, shift uint) {
	done, from := t.groups(n>>shift), widenessOf(src.Format)
	if done > 0 && from != notWide {
		t.blockPeaks(from, &peaks[:done][0], &src.Bytes[:done<<shift*from.size()][0], done, uint8(shift))
	} else {
		done = 0
	}
	if done<<shift < n {
		t.blockPeaksInGo(peaks[done:], src.From(done<<shift), n-done<<shift, shift)
	}
}

func (t Tier) blockPeaksInGo(peaks []uint32, src Operand, n int, shift uint) {
	if src.Format == soft.BF16 {
		peaksOf(peaks, view[uint16](src.Bytes, n), shift, 16)
		return
	}
	var buffer [relayLength]float32
	for i := 0; i < n; i += relayLength {
		x := t.floats(buffer[:min(n-i, relayLength)], src.From(i))
		peaksOf(peaks[i>>shift:], view[uint32](Floats(x).Bytes, len(x)), shift, 0)
	}
}

// peaksOf takes the codes of float32 values without their last bits.
func peaksOf[T uint16 | uint32](peaks []uint32, codes []T, shift, missingBits uint) {
	for i := 0; i < len(codes); i += 1 << shift {
		peak := uint32(peakOf(codes[i:min(i+1<<shift, len(codes))], ^T(0)>>1)) << missingBits
		if peak > f32Inf {
			peak = f32QuietNaN
		}
		peaks[i>>shift] = peak
	}
}

// An ExponentRule turns the bits of a finite peak into the e8m0 code of a scale.
type ExponentRule struct {
	Carry   uint32 // added to the peak, it carries into the exponent when the scale must double
	Top     int32  // the exponent of the largest element
	Highest int32  // code
}

func (r *ExponentRule) apply(peak uint32) byte {
	return byte(min(max(int32((peak+r.Carry)>>23)-r.Top, 0), r.Highest))
}

// Exponents sets a code for each peak.
func (t Tier) Exponents(codes []byte, peaks []uint32, r *ExponentRule) {
	done := t.groups(len(peaks))
	if done > 0 {
		t.exponents(&codes[:done][0], &peaks[0], done, r)
	}
	for i := done; i < len(peaks); i++ {
		codes[i] = r.apply(peaks[i])
	}
}

// A Ratio turns a finite peak into a scale, by three operations in float32 and a clamp. None of its fields is negative.
type Ratio struct{ Over, Times, ThenOver, Least, Most float32 }

func (r *Ratio) apply(peak float32) float32 {
	return min(max(peak/r.Over*r.Times/r.ThenOver, r.Least), r.Most)
}

// Ratios sets a scale for each peak.
func (t Tier) Ratios(scales, peaks []float32, r *Ratio) {
	done := t.groups(len(peaks))
	if done > 0 {
		t.ratios(&scales[:done][0], &peaks[0], done, r)
	}
	for i := done; i < len(peaks); i++ {
		scales[i] = r.apply(peaks[i])
	}
}

// A Search looks for the scale that gives a block the least squared error, among the neighbours of a first guess.
type Search struct {
	Codec           *Codec        // one that CanRound
	Shift           uint          // a block has 1<<Shift values, 16 or 32
	Scales          *[256]float32 // of each code
	Reciprocals     *[256]float32 // of the scales if those are powers of two, which saves dividing; or else nil
	Lowest, Highest int32         // the codes between these are positive, and keep every element finite
	Offsets         []int32       // from the guess; of equal errors the first wins

	// Unit, unless it is 0, says that the Scales are the values of e4m3fn times it, but for a rounding, from the
	// first on, and that the Offsets leave no gap. That makes a search of NVFP4 quicker.
	Unit float32
}

// Search replaces the code of each block of x by the best. The values must be finite.
func (t Tier) Search(s *Search, codes []byte, peaks []uint32, x []float32) {
	done := t.groups(len(codes))
	switch {
	case done == 0 || len(s.Offsets) == 0:
		done = 0
	case s.canEstimate():
		t.searchByEstimates(s, codes[:done], peaks, x)
	default:
		t.search(s, &codes[0], &peaks[:done][0], &x[:done<<s.Shift][0], done)
	}
	for i := done; i < len(codes); i++ {
		codes[i] = s.best(codes[i], peaks[i], x[i<<s.Shift:][:1<<s.Shift])
	}
}

func (s *Search) best(guess byte, peak uint32, x []float32) byte {
	// Errors are multiplied by a power of two near the reciprocal of the peak, so that their squares neither overflow nor vanish.
	unit := math.Float32frombits((254 - min(peak>>23, 253)) << 23)
	best, least := guess, float32(math.Inf(1))
	for _, offset := range s.Offsets {
		code := byte(min(max(int32(guess)+offset, s.Lowest), s.Highest))
		var sums [32]float32
		for i, value := range x {
			sums[i] = s.Codec.grid.squaredError(value, s.Scales[code], unit)
		}
		for n := len(x) / 2; n > 0; n /= 2 {
			for i := range n {
				sums[i] = sums[2*i] + sums[2*i+1]
			}
		}
		if sums[0] < least {
			best, least = code, sums[0]
		}
	}
	return best
}

func (g *grid) squaredError(value, scale, unit float32) float32 {
	const exponent = 0x7f800000
	magnitude := math.Float32frombits(math.Float32bits(value) &^ f32Sign)
	bits := min(math.Float32bits(magnitude/scale), math.Float32bits(g.largest))
	large := math.Float32frombits(max(bits&exponent, math.Float32bits(g.normal))) * g.lift
	element := math.Float32frombits(bits) + large - large
	miss := (magnitude - float32(element*scale)) * unit
	return float32(miss * miss)
}
