package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Peak returns the largest of the 16-bit or 32-bit little-endian integers in src,
// each masked first. With the sign masked off, that is the code of the largest
// magnitude among floats, or of a NaN.
func (t Tier) Peak(src []byte, bits int, mask uint32) uint32 {
	var peak uint32
	for t != Scalar && len(src) >= 2*block {
		size := min(len(src)&^(2*block-1), maxCall)
		if bits == 16 {
			pair := t.peakWords(&src[0], size, mask<<16|mask)
			peak = max(peak, pair>>16, pair&0xffff)
		} else {
			peak = max(peak, t.peakDwords(&src[0], size, mask))
		}
		src = src[size:]
	}
	if bits == 16 {
		return max(peak, uint32(peakOf(view[uint16](src, len(src)/2), uint16(mask))))
	}
	return max(peak, peakOf(view[uint32](src, len(src)/4), mask))
}

// PeakOf returns the bits, as a float32, of the largest magnitude among n values. A NaN counts as larger than Inf.
func (t Tier) PeakOf(src Operand, n int) uint32 {
	if f := src.Format; widenessOf(f) != notWide {
		code := t.Peak(src.Bytes[:n*(f.Width()/8)], f.Width(), uint32(f.SignBit()-1))
		return math.Float32bits(float32(f.Decode(uint64(code))))
	}
	var buffer [relayLength]float32
	var peak uint32
	for i := 0; i < n; i += len(buffer) {
		floats := Floats(buffer[:min(n-i, len(buffer))])
		t.Convert(floats, src.From(i), len(floats.Bytes)/4, soft.Mode{})
		peak = max(peak, t.Peak(floats.Bytes, 32, math.MaxInt32))
	}
	return peak
}

func peakOf[T uint16 | uint32](src []T, mask T) T {
	var even, odd T
	for ; len(src) >= 2; src = src[2:] {
		even, odd = max(even, src[0]&mask), max(odd, src[1]&mask)
	}
	for _, x := range src {
		even = max(even, x&mask)
	}
	return max(even, odd)
}

// Difference is how far some values y are from their originals x.
// Each x-y is rounded to float32; a NaN among them makes Noise and Worst NaN.
type Difference struct {
	Signal float64 // Σx²
	Noise  float64 // Σ(x-y)²
	Worst  float64 // the largest |x-y|
	Lost   int     // how many x are not zero where y is
}

const sumLanes = 16

// lanes holds partial results. Element i goes to sum i%16, in every tier,
// so that the totals have the same bits in all.
type lanes struct {
	signal, noise [sumLanes]float64
	worst, lost   [sumLanes]uint32
}

// Difference compares y with x.
func (t Tier) Difference(x, y []float32) Difference {
	var d Difference
	var worst uint32
	for len(x) > 0 {
		var l lanes
		n, whole := min(len(x), maxCall), 0
		if t != Scalar && n >= sumLanes {
			whole = n &^ (sumLanes - 1)
			t.difference(&l, &x[0], &y[:whole][0], whole)
		}
		l.add(x[whole:n], y[whole:n])
		for i := range sumLanes {
			d.Signal += l.signal[i]
			d.Noise += l.noise[i]
			d.Lost += int(l.lost[i])
			worst = max(worst, l.worst[i])
		}
		x, y = x[n:], y[n:]
	}
	d.Worst = float64(math.Float32frombits(worst))
	return d
}

// add needs no care about fused multiplies: the square of a float32 is exact in float64.
func (l *lanes) add(x, y []float32) {
	y = y[:len(x)]
	var worst, lost uint32
	for i, before := range x {
		distance := before - y[i]
		l.signal[i%sumLanes] += float64(before) * float64(before)
		l.noise[i%sumLanes] += float64(distance) * float64(distance)
		worst = max(worst, math.Float32bits(distance)&^f32Sign)
		lost += uint32(bit(math.Float32bits(y[i])<<1 == 0) & bit(math.Float32bits(before)<<1 != 0))
	}
	l.worst[0], l.lost[0] = max(l.worst[0], worst), l.lost[0]+lost
}
