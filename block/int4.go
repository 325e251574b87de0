package block

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// int4Steps are the numbers of steps that a block's largest magnitude may be divided into. The first is that of
// ScaleMax, which spreads -peak to peak over all 16 codes. A search also tries 7 and 8, which find the scales of
// values that have been int4 before. Smaller scales would lower the error a little more, but they clip the largest
// weights, which costs a model more than it gains.
var int4Steps = []float32{7.5, 7, 7.25, 7.75, 8, 8.25, 8.5}

// int4Blocks is the most blocks of Int4 that a stretch has.
const int4Blocks = stretch / simd.Int4Block

func (j *job) int4() bool {
	const partShift = 5 // a block is measured in parts of 32
	var (
		valueBuffer             [stretch]float32
		parts                   [stretch >> partShift]uint32
		peakBuffer, scaleBuffer [int4Blocks]float32
	)
	elements := simd.Operand{Format: j.m.elementFormat(), Bytes: j.m.Elements.Bytes(), Packed: true}
	stored, rule, mode := simd.Operand{Format: j.m.scaleFormat(), Bytes: j.m.Scales.Bytes()}, j.int4Rule(), j.quantizer.Mode
	for i, total := 0, j.m.Elements.Len(); i < total; i += stretch {
		n := min(total-i, stretch)
		values, peaks, scales := valueBuffer[:n], peakBuffer[:n/simd.Int4Block], scaleBuffer[:n/simd.Int4Block]
		simd.Active.Convert(simd.Floats(values), j.src.From(i), n, soft.Mode{})
		simd.Active.BlockPeaks(parts[:], simd.Floats(values), n, partShift)
		for b := range peaks {
			const partsInBlock = simd.Int4Block >> partShift
			peak := slices.Max(parts[b*partsInBlock:][:partsInBlock])
			if peak >= j.limit {
				return false
			}
			peaks[b] = math.Float32frombits(peak)
		}
		if rule.scales(scales, peaks, int4Steps[0]); j.options.ScaleRule == ScaleSearch {
			rule.search(scales, peaks, values)
		}
		for b, peak := range peaks {
			if peak == 0 {
				scales[b] = float32(rule.format.Epsilon()) // as compressed-tensors has it
			}
		}
		simd.Active.Convert(stored.From(i/simd.Int4Block), simd.Floats(scales), len(scales), soft.Mode{})
		mode.Index = uint64(j.options.Index) + uint64(i)
		simd.Active.QuantizeInt4(elements.From(i), values, scales, mode)
	}
	return true
}

// An int4Rule makes scales that their format holds, that have a reciprocal, and under which even -8 stays finite.
type int4Rule struct {
	format      soft.Format
	least, most float32
}

func (j *job) int4Rule() int4Rule {
	f := j.m.scaleFormat()
	most, _ := f.Encode(j.ceiling().Max()/8, soft.Mode{Rounding: soft.ToZero})
	return int4Rule{f, float32(max(f.MinPositive(), soft.F32.MinNormal())), float32(f.Decode(most))}
}

// scales divides each peak into so many steps.
func (r int4Rule) scales(dst, peaks []float32, steps float32) {
	var room [int4Blocks]float32
	rounded := simd.Operand{Format: r.format, Bytes: simd.Floats(room[:]).Bytes}
	simd.Active.Ratios(dst, peaks, &simd.Ratio{Over: steps, Times: 1, ThenOver: 1, Least: r.least, Most: r.most})
	simd.Active.Convert(rounded, simd.Floats(dst), len(dst), soft.Mode{})
	simd.Active.Convert(simd.Floats(dst), rounded, len(dst), soft.Mode{})
}

// search replaces the scales of ScaleMax by those with the least squared error. Of equal errors the first wins.
func (r int4Rule) search(best, peaks, values []float32) {
	var trials, errors [int4Blocks]float32
	var least [int4Blocks]float64
	for i, steps := range int4Steps {
		r.scales(trials[:len(best)], peaks, steps)
		simd.Active.Int4Errors(errors[:], values, trials[:len(best)])
		for b, scale := range trials[:len(best)] {
			if e := float64(errors[b]) * float64(scale) * float64(scale); i == 0 || e < least[b] {
				best[b], least[b] = scale, e
			}
		}
	}
}
