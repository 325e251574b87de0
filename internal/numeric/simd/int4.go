package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Int4Block is the number of signed 4-bit integers that share a scale.
const Int4Block = 128

// The range of those integers, and a number whose sum with one has no room for a fraction.
const (
	leastInt4, mostInt4 = -8, 7
	noFraction          = 3 << 22
)

func clampToInt4(x float32) float32 {
	switch {
	case x < leastInt4:
		return leastInt4
	case x > mostInt4:
		return mostInt4
	}
	return x
}

// QuantizeInt4 divides each block of x by its scale, and rounds the quotients into dst, whose format holds -8 to 7.
// The values must be finite and the scales positive. There may be no more than maxCall values.
func (t Tier) QuantizeInt4(dst Operand, x, scales []float32, m soft.Mode) {
	if n := len(scales); t != Scalar && n > 0 && m.Rounding == soft.ToNearestEven {
		t.quantizeInt4(&dst.Bytes[:n*Int4Block/2][0], &x[:n*Int4Block][0], &scales[0], n)
		return
	}
	var quotients [Int4Block]float32
	for b, scale := range scales {
		out, values := dst.From(b*Int4Block), (*[Int4Block]float32)(x[b*Int4Block:])
		for i, value := range values {
			quotients[i] = clampToInt4(value / scale)
		}
		if m.Rounding != soft.ToNearestEven {
			t.Convert(out, Floats(quotients[:]), Int4Block, m)
			m.Index += Int4Block
			continue
		}
		for i := range out.Bytes[:Int4Block/2] {
			out.Bytes[i] = byte(math.Float32bits(quotients[2*i]+noFraction)&15 | math.Float32bits(quotients[2*i+1]+noFraction)<<4)
		}
	}
}

// Int4Errors sets errors[b] to the squared error of block b of x under scales[b], counted in steps of that scale.
// It multiplies by the reciprocals of the scales, so those must be normal. The rest is as for [Tier.QuantizeInt4].
func (t Tier) Int4Errors(errors, x, scales []float32) {
	if n := len(scales); t != Scalar && n > 0 {
		t.int4Errors(&errors[:n][0], &x[:n*Int4Block][0], &scales[0], n)
		return
	}
	for b, scale := range scales {
		var sums [16]float32
		reciprocal := 1 / scale
		for i, value := range (*[Int4Block]float32)(x[b*Int4Block:]) {
			steps := float32(value * reciprocal)
			miss := steps - (clampToInt4(steps) + noFraction - noFraction)
			sums[i%len(sums)] += float32(miss * miss)
		}
		for half := len(sums) / 2; half > 0; half /= 2 {
			for i := range half {
				sums[i] += sums[half+i]
			}
		}
		errors[b] = sums[0]
	}
}
