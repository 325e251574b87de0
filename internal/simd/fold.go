package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/soft"
)

// BlockPeaks sets peaks[i] to the bits, as a float32, of the largest magnitude in block i of n values.
// A block has 1<<shift values, 16 or 32, and the last may have fewer. A NaN counts as larger than Inf.
func (t Tier) BlockPeaks(peaks []uint32, src Operand, n int, shift uint) {
	t.blockPeaksInGo(peaks, src, n, shift)
}

func (t Tier) blockPeaksInGo(peaks []uint32, src Operand, n int, shift uint) {
	var buffer [relayLength]float32
	for i := 0; i < n; i += relayLength {
		count := min(n-i, relayLength)
		t.Convert(Floats(buffer[:]), src.From(i), count, soft.Mode{})
		bits := view[uint32](Floats(buffer[:]).Bytes, count)
		for j := 0; j < count; j += 1 << shift {
			peaks[(i+j)>>shift] = min(peakOf(bits[j:min(j+1<<shift, count)], math.MaxInt32), f32QuietNaN)
		}
	}
}

// BlockErrors sets sums[i] to Σ(x-y)² over block i of 1<<shift values, 16 or 32.
// It works in float32, and adds neighbours in pairs until one sum is left.
func (t Tier) BlockErrors(sums, x, y []float32, shift uint) {
	blockErrorsInGo(sums, x, y, shift)
}

func blockErrorsInGo(sums, x, y []float32, shift uint) {
	for i := range sums {
		sums[i] = errorOf16(x[i<<shift:], y[i<<shift:])
		if shift == 5 {
			sums[i] += errorOf16(x[i<<shift+16:], y[i<<shift+16:])
		}
	}
}

func errorOf16(x, y []float32) float32 {
	var quads [4]float32
	for i := range quads {
		p, q := x[4*i:4*i+4], y[4*i:4*i+4]
		a, b, c, d := p[0]-q[0], p[1]-q[1], p[2]-q[2], p[3]-q[3]
		quads[i] = (float32(a*a) + float32(b*b)) + (float32(c*c) + float32(d*d))
	}
	return (quads[0] + quads[1]) + (quads[2] + quads[3])
}
