package block

import (
	"math"

	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/soft"
)

// searchMX tries the scale of the Floor rule and the one on each side of it.
func (j *job) searchMX(i int, codes []byte, peaks []uint32, rule mxRule) {
	var centres [maxBlocks]byte
	rule.carry = 0
	rule.choose(centres[:], peaks)
	s := search{job: j, shift: 5, scales: simd.CodecOf(soft.E8M0).Values(), highest: int(rule.highest)}
	s.run(i, codes, peaks, centres[:], []int{-1, 0, 1})
}

// searchNV looks mostly upwards: a scale half as large again, which takes the peak to 4
// rather than to 6, often suits the other elements better.
func (j *job) searchNV(i int, codes []byte, peaks []uint32, scales *[256]float32) {
	var centres [maxBlocks]byte
	copy(centres[:], codes)
	s := search{job: j, shift: 4, scales: scales, lowest: 1, highest: int(soft.E4M3FN.MaxCode())}
	s.run(i, codes, peaks, centres[:], []int{-2, -1, 1, 2, 3, 4, 5, 6})
}

// A search finds the scales with the least squared error for one stretch.
type search struct {
	job             *job
	shift           uint
	scales          *[256]float32 // of each code
	lowest, highest int           // codes

	// Each block is multiplied by its unit, a power of two near the reciprocal
	// of its peak, so that squares neither overflow nor vanish.
	units           [maxBlocks]float32
	values, decoded [stretch]float32
	elements        [stretch]byte
}

// run replaces each code by the best at the given offsets from its centre, if that is strictly better.
func (s *search) run(start int, codes []byte, peaks []uint32, centres []byte, offsets []int) {
	s.load(start, peaks)
	var trial [maxBlocks]byte
	var least, errors [maxBlocks]float32
	s.measure(least[:len(codes)], codes)
	for _, offset := range offsets {
		for b := range codes {
			trial[b] = byte(min(max(int(centres[b])+offset, s.lowest), s.highest))
		}
		s.measure(errors[:len(codes)], trial[:len(codes)])
		for b, code := range codes {
			// As bits, these sort in the same way and need no branch.
			best, next := math.Float32bits(least[b]), math.Float32bits(errors[b])
			if candidate := trial[b]; next < best {
				code = candidate
			}
			codes[b], least[b] = code, math.Float32frombits(min(best, next))
		}
	}
}

func (s *search) load(start int, peaks []uint32) {
	simd.Active.Convert(simd.Floats(s.values[:]), s.job.src.From(start), len(peaks)<<s.shift, soft.Mode{})
	for b, peak := range peaks {
		unit := math.Float32frombits((254 - min(peak>>23, 253)) << 23)
		if peak == 0 {
			unit = 1
		}
		s.units[b] = unit
		values := s.values[b<<s.shift:][:1<<s.shift]
		for i := range values {
			values[i] *= unit
		}
	}
}

// measure sets the error that each block would have under the given codes.
func (s *search) measure(errors []float32, codes []byte) {
	var scales [maxBlocks]float32
	for b, code := range codes {
		// The limit only meets scales so large that every element is zero.
		scales[b] = min(s.scales[code]*s.units[b], 0x1p64)
	}
	n, factors := len(codes)<<s.shift, simd.Factors{Values: scales[:], Shift: s.shift}
	q := simd.Quantizer{Codec: s.job.quantizer.Codec, Divide: true}
	simd.Active.Quantize(&q, s.elements[:], simd.Floats(s.values[:]), n, factors)
	simd.Active.Dequantize(q.Codec, simd.Floats(s.decoded[:]), s.elements[:], n, factors, false)
	simd.Active.BlockErrors(errors, s.values[:n], s.decoded[:n], s.shift)
}
