package simd

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Reading values for their scale waits for memory, and encoding them waits for arithmetic. Here both are done at once.

// Rows is a part of a matrix whose rows follow each other in memory, in runs of values that share a scale.
type Rows struct {
	Count, Length int

	// With OneFactor, each row is a run, and has its own scale and peak. Otherwise a row has runs of 1<<Shift
	// values, from 64 to 8192, of which the last may be shorter. Each shares its scale and peak with those below it.
	Shift uint
}

// MostScales is how many scales some Rows may have, if the kernel is to take them.
const MostScales = 256

// first returns the index of the scale and the peak that a row starts with.
func (r Rows) first(row int) int {
	if r.Shift == OneFactor {
		return row
	}
	return 0
}

// A divisor is how the kernel divides by a scale. For values in float32 it is that scale. For those of 16 bits it is
// the reciprocal in two parts, because two products are quicker than a quotient. Their sum is good to 45 bits,
// and rounds to the same e4m3fn: the test tries every scale that brings a quotient near a tie.
type divisor [2]float32

// setDivisors reports false if a scale is so extreme that a part or a product could lose bits to underflow.
func setDivisors(divisors []divisor, scales []float32, from wideness) bool {
	for i, scale := range scales {
		switch {
		case from == wideF32:
			divisors[i][0] = scale
		case scale < 0x1p-60 || scale > 0x1p60:
			return false
		default:
			// The first part is rounded down: with a negative second one, an overflow would give NaN.
			// The second is rounded up, or 1/(1-2^-24) would come out as 1.
			const extraBits = 1<<(52-23) - 1
			reciprocal := 1 / float64(scale)
			first := math.Float64frombits(math.Float64bits(reciprocal) &^ extraBits)
			second := math.Float64frombits((math.Float64bits(reciprocal-first) + extraBits) &^ extraBits)
			divisors[i] = divisor{float32(first), float32(second)}
		}
	}
	return true
}

// QuantizeRows is Quantize for rows of 8-bit elements. Meanwhile it does RaisePeaks for as many rows of next,
// unless peaks is nil. A value of src that is not finite gives an unspecified element.
func (t Tier) QuantizeRows(q *Quantizer, dst []byte, src Operand, r Rows, scales []float32, peaks []uint32, next Operand) {
	whole := t.quantizeStartsOfRows(q, dst, src, r, scales, peaks, next)
	if whole == r.Length {
		return
	}
	rest, skipped := *q, whole>>r.Shift
	for row := range r.Count {
		i := row*r.Length + whole
		rest.Mode.Index = q.Mode.Index + uint64(i)
		t.Quantize(&rest, dst[i:], src.From(i), r.Length-whole, &Factors{Values: scales[r.first(row)+skipped:], Shift: r.Shift})
		if peaks != nil && whole > 0 {
			t.RaisePeaks(peaks[r.first(row)+skipped:], next.From(i), Rows{1, r.Length - whole, r.Shift})
		}
	}
	if peaks != nil && whole == 0 {
		t.RaisePeaks(peaks, next, r)
	}
}

// quantizeStartsOfRows gives the kernel as much as it can take of each row, and returns how many values that is.
func (t Tier) quantizeStartsOfRows(q *Quantizer, dst []byte, src Operand, r Rows, scales []float32, peaks []uint32, next Operand) (whole int) {
	from, run := widenessOf(src.Format), r.Length&^(block-1)
	if t < AVX2 || from == notWide || !q.Divide || q.Codec.format != soft.E4M3FN || q.Mode.Rounding != soft.ToNearestEven ||
		run == 0 || r.Length > maxCall || r.Count == 0 {
		return 0
	}
	if r.Shift != OneFactor {
		run = 1 << r.Shift
	}
	var divisors [MostScales]divisor
	runs := r.Length / run
	if count := r.first(r.Count-1) + runs; runs == 0 || count > MostScales || !setDivisors(divisors[:], scales[:count], from) {
		return 0
	}
	whole, size, together := runs*run, from.size(), 1
	if whole == r.Length {
		together = maxCall / whole
	}
	for row := 0; row < r.Count; row += together {
		i, first, count := row*r.Length, r.first(row), min(together, r.Count-row)
		n, period := count*whole, r.first(count-1)+runs
		var ahead *byte
		var raised *uint32
		if peaks != nil {
			ahead, raised = &next.Bytes[i*size:][:n*size][0], &peaks[first : first+period][0]
		}
		t.quantizeRuns(from, &dst[i:][:n][0], &src.Bytes[i*size:][:n*size][0], ahead, n, run, period, q.Codec, &divisors[first], raised, q.streamsTo(dst[i:]))
	}
	return whole
}

// RaisePeaks raises each peak to the bits, as a float32, of the largest magnitude in its runs. A NaN counts as larger than Inf.
func (t Tier) RaisePeaks(peaks []uint32, src Operand, r Rows) {
	if r.Shift == OneFactor {
		for row := range r.Count {
			peaks[row] = max(peaks[row], t.PeakOf(src.From(row*r.Length), r.Length))
		}
		return
	}
	const partShift, partsAtOnce = 5, 256
	for left := 0; left < r.Length; left += partsAtOnce << partShift {
		var parts, columns [partsAtOnce]uint32
		width := min(r.Length-left, partsAtOnce<<partShift)
		count := (width-1)>>partShift + 1
		for row := range r.Count {
			t.BlockPeaks(parts[:], src.From(row*r.Length+left), width, partShift)
			for i, part := range parts[:count] {
				columns[i] = max(columns[i], part)
			}
		}
		for i, column := range columns[:count] {
			peak := &peaks[(left+i<<partShift)>>r.Shift]
			*peak = max(*peak, column)
		}
	}
}

// A wordRule is an ExponentRule and a grid, for the kernel that keeps bf16 in its 16 bits.
type wordRule struct {
	carry, top, highest uint16

	toBase uint16 // from the code of a scale, down to the exponent that it takes to a quarter of the least element
	least  uint16 // peak for which that exponent is not negative
	normal uint16 // binades from there to the grid's normal

	// For FP8, these round a magnitude as if its element were normal.
	lastPlace   uint16 // the bit of bf16 that becomes the last of the code
	lower       uint16 // 32768 over that
	excess      uint16 // in both bytes, what the binades below the normal add to the code
	leastNormal uint16 // in both bytes, its code
}

var mxElements = []soft.Format{soft.E4M3FN, soft.E5M2, soft.E2M1, soft.E2M3, soft.E3M2, soft.MXInt8}

// QuantizeMX is a short cut through BlockPeaks, Exponents and Quantize, for up to n values in blocks of 32 whose
// scales are the powers of two that r gives. It returns how many it has done, and the caller takes those steps, which
// are its twin, for what follows. It stops some way before a value that is not finite or an extremely small scale.
func (t Tier) QuantizeMX(q *Quantizer, dst, codes []byte, src Operand, n int, r *ExponentRule) (done int) {
	const shift, largestExponent = 5, 254
	c := q.Codec
	if t < AVX2 || src.Format != soft.BF16 || q.Mode.Rounding != soft.ToNearestEven || !slices.Contains(mxElements, c.format) {
		return 0
	}
	exponent := func(x float32) int32 { return int32(math.Float32bits(x)>>23) - 127 }
	toBase := 2 - exponent(c.values[1])
	// Under any other rule, a scaled value might not fit the kernel's words.
	if r.Top != exponent(c.grid.largest) || r.Highest < largestExponent-r.Top {
		return 0
	}
	words := wordRule{
		carry: uint16(r.Carry >> 16), top: uint16(r.Top), highest: uint16(r.Highest),
		toBase: uint16(toBase), least: uint16(toBase+r.Top) << 7, normal: uint16(toBase + exponent(c.grid.normal)),
	}
	if fraction := words.normal - 2; c.packing == asOctets {
		words.lastPlace, words.lower = 1<<7>>fraction, 1<<8<<fraction
		words.excess, words.leastNormal = (words.normal-1)<<fraction*0x101, 0x101<<fraction
	}
	for whole := n &^ (blockGroup<<shift - 1); done < whole; {
		end := done + min(whole-done, maxCall)
		elements := dst[c.size(done):c.size(end)]
		if !t.quantizeMX(&elements[0], &codes[done>>shift : end>>shift][0], &src.Bytes[2*done : 2*end][0], end-done, c, &words, q.streamsTo(elements)) {
			break
		}
		done = end
	}
	return done
}
