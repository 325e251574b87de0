package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Quantizer says how values become elements.
type Quantizer struct {
	Codec  *Codec
	Divide bool      // by the factors, rather than multiply
	Mode   soft.Mode // always saturates
	Ahead  int       // how many bytes on from each value lies one that will be wanted soon
	Stream bool      // the elements are too many for the cache, and the caller will call Fence
}

// streamsTo reports whether to write dst around the cache, for which it must be aligned.
func (q *Quantizer) streamsTo(dst []byte) bool { return q.Stream && startsLine(dst) }

// Quantize scales each of n finite values in float32, and rounds the result once into the packed dst.
// The factors must not be negative, nor make a NaN.
func (t Tier) Quantize(q *Quantizer, dst []byte, src Operand, n int, f *Factors) {
	done, from := 0, widenessOf(src.Format)
	tiesAway := q.Mode.Rounding == soft.ToNearestAway && q.Codec.packing == asIntegers
	if t != Scalar && from != notWide && q.Codec.CanRound() && (q.Mode.Rounding == soft.ToNearestEven || tiesAway) {
		for whole, size := n&^(block-1), from.size(); done < whole; {
			at, end := f.seek(done, whole)
			t.quantize(from, &dst[q.Codec.size(done):q.Codec.size(end)][0], &src.Bytes[done*size : end*size][0], end-done, q, &at, tiesAway)
			done = end
		}
	}
	if done < n {
		t.quantizeInGo(q, dst, src, done, n, f)
	}
}

// CanRound reports whether the kernels can quantize to the format, and search for its scales.
func (c *Codec) CanRound() bool { return c.grid.lift != 0 }

func (t Tier) quantizeInGo(q *Quantizer, dst []byte, src Operand, start, n int, f *Factors) {
	var buffer [relayLength]float32
	m, elements := q.Mode, Operand{q.Codec.format, dst, true}
	m.Saturate, m.Index = true, m.Index+uint64(start)
	for i := start; i < n; i += relayLength {
		x := buffer[:min(n-i, relayLength)]
		values := t.floats(x, src.From(i))
		for j := 0; j < len(x); {
			factor, count := f.of(i+j, len(x)-j)
			scaleBy(x[j:j+count], values[j:], factor, q.Divide)
			j += count
		}
		if q.roundsToIntegers() {
			roundToIntegers(dst[i:], x, 1/q.Codec.values[1], m.Rounding == soft.ToNearestAway)
		} else {
			t.Convert(elements.From(i), Floats(x), len(x), m)
		}
		m.Index += relayLength
	}
}

func (q *Quantizer) roundsToIntegers() bool {
	return q.Codec.packing == asIntegers && q.Mode.Rounding <= soft.ToNearestAway
}

func scaleBy(dst, src []float32, factor float32, divide bool) {
	src = src[:len(dst)]
	if divide {
		for i, x := range src {
			dst[i] = x / factor
		}
		return
	}
	for i, x := range src {
		dst[i] = x * factor
	}
}

// roundToIntegers counts the steps in each value, up to 127.
func roundToIntegers(dst []byte, x []float32, stepsInOne float32, tiesAway bool) {
	const (
		wholeSteps = 1 << 23 // from here on, float32 has no fraction
		limit      = 0x42fe0000
	)
	dst = dst[:len(x)]
	for i, value := range x {
		bits := math.Float32bits(value * stepsInOne)
		magnitude, sign := math.Float32frombits(min(bits&^f32Sign, limit)), int32(bits)>>31
		steps := int32(math.Float32bits(magnitude + wholeSteps))
		if tiesAway {
			steps = int32(float64(magnitude) + 0.5)
		}
		dst[i] = byte(steps ^ sign - sign)
	}
}
