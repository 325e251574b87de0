package simd

import (
	"math"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// An Operation is a step of arithmetic. The kernels know these by number.
type Operation uint8

// The operations on x and y, then those on x alone, and then the one on x, y and z. They are as in package nmath.
const (
	Add Operation = iota
	Sub
	Mul
	Div
	Dim
	Fmin
	Fmax

	Recip
	Sqrt
	Ceil
	Floor
	Trunc
	Round
	RoundToEven

	FMA
)

func (op Operation) arity() int {
	switch {
	case op < Recip:
		return 2
	case op < FMA:
		return 1
	}
	return 3
}

// calculationBytes is how much of each operand the kernels handle at a time.
const calculationBytes = 128

// Calculate fills dst with the results of op, each rounded once to nearest even. An invalid operation or
// a NaN gives the positive quiet NaN. All three sources are as long as dst, whether op reads them or not.
func (t Tier) Calculate(op Operation, f soft.Format, dst []byte, src [3][]byte) {
	switch {
	case t >= AVX2 && f.Width() >= 16:
		t.calculateBlocks(op, f, dst, src)
	case f == soft.F32:
		calculateInGo(op, dst, src, func(x, y, z float32) float32 {
			return float32(soft.FusedToOdd(float64(x), float64(y), float64(z)))
		})
	case f == soft.F64:
		calculateInGo(op, dst, src, math.FMA)
	case op == FMA || f == soft.E8M0: // a product in e8m0 may be too small for float32, and zero would be NaN
		t.calculateVia(soft.F64, op, f, dst, src)
	default:
		t.calculateVia(soft.F32, op, f, dst, src)
	}
}

// calculateVia works in a format of over twice the precision, where a result lands on a tie of f only if it is exact.
func (t Tier) calculateVia(wide soft.Format, op Operation, f soft.Format, dst []byte, src [3][]byte) {
	var buffers [3][4 * relayLength]byte
	out, wideSize := Operand{Format: f, Bytes: dst}, wide.Width()/8
	size := out.elementBytes()
	for at, n := 0, 0; at < len(dst); at += n * size {
		n = min((len(dst)-at)/size, len(buffers[0])/wideSize)
		staged := [3][]byte{buffers[0][:n*wideSize], buffers[1][:n*wideSize], buffers[2][:n*wideSize]}
		for i := range op.arity() {
			t.Convert(Operand{Format: wide, Bytes: staged[i]}, Operand{Format: f, Bytes: src[i][at:]}, n, soft.Mode{})
		}
		if op == FMA {
			calculateInGo(op, staged[0], staged, soft.FusedToOdd)
		} else {
			t.Calculate(op, wide, staged[0], staged)
		}
		t.Convert(out.from(at), Operand{Format: wide, Bytes: staged[0]}, n, soft.Mode{})
	}
}

func (t Tier) calculateBlocks(op Operation, f soft.Format, dst []byte, src [3][]byte) {
	padded := func(start, end int) {
		if start == end {
			return
		}
		var buffers [3][calculationBytes]byte
		for i := range op.arity() {
			copy(buffers[i][:], src[i][start:end])
		}
		t.calculate(op, f, &buffers[0][0], &buffers[0][0], &buffers[1][0], &buffers[2][0], calculationBytes, false)
		copy(dst[start:end], buffers[0][:])
	}
	at, stream := streamsFrom(dst, f.Width()/8, src[:op.arity()]...)
	padded(0, at)
	for len(dst)-at >= calculationBytes {
		size := min((len(dst)-at)&^(calculationBytes-1), maxCall)
		t.calculate(op, f, &dst[at], &src[0][at:][:size][0], &src[1][at:][:size][0], &src[2][at:][:size][0], size, stream)
		at += size
	}
	padded(at, len(dst))
}

func calculateInGo[T float32 | float64](op Operation, dst []byte, src [3][]byte, fused func(x, y, z T) T) {
	nan := T(math.Float64frombits(f64QuietNaN))
	n := len(dst) / int(unsafe.Sizeof(nan))
	d, x, y, z := view[T](dst, n), view[T](src[0], n), view[T](src[1], n), view[T](src[2], n)
	plain := func(result T) T {
		if result != result {
			return nan
		}
		return result
	}
	switch op {
	case Add:
		for i := range d {
			d[i] = plain(x[i] + y[i])
		}
	case Sub:
		for i := range d {
			d[i] = plain(x[i] - y[i])
		}
	case Mul:
		for i := range d {
			d[i] = plain(x[i] * y[i])
		}
	case Div:
		for i := range d {
			d[i] = plain(x[i] / y[i])
		}
	case Dim:
		for i := range d {
			if x[i] <= y[i] {
				d[i] = 0
			} else {
				d[i] = plain(x[i] - y[i])
			}
		}
	case Fmin:
		for i := range d {
			d[i] = plain(min(unlessNaN(x[i], y[i]), unlessNaN(y[i], x[i])))
		}
	case Fmax:
		for i := range d {
			d[i] = plain(max(unlessNaN(x[i], y[i]), unlessNaN(y[i], x[i])))
		}
	case Ceil, Floor, Trunc, Round, RoundToEven:
		round := [...]func(float64) float64{math.Ceil, math.Floor, math.Trunc, math.Round, math.RoundToEven}[op-Ceil]
		for i := range d {
			d[i] = plain(T(round(float64(x[i]))))
		}
	case Recip:
		for i := range d {
			d[i] = plain(1 / x[i])
		}
	case Sqrt:
		for i := range d {
			d[i] = plain(T(math.Sqrt(float64(x[i]))))
		}
	case FMA:
		for i := range d {
			d[i] = plain(fused(x[i], y[i], z[i]))
		}
	}
}

func unlessNaN[T float32 | float64](x, otherwise T) T {
	if x != x {
		return otherwise
	}
	return x
}

// Signs says, for the elements in eight bytes, how a result is put together: x&Magnitudes | (y&Keep ^ Flip).
type Signs struct{ Magnitudes, Keep, Flip uint64 }

// MoveSigns fills dst, whose length is a multiple of 8.
func (t Tier) MoveSigns(s Signs, dst, x, y []byte) {
	for t >= AVX2 && len(dst) >= calculationBytes {
		size := min(len(dst)&^(calculationBytes-1), maxCall)
		t.moveSigns(&s, &dst[0], &x[:size][0], &y[:size][0], size)
		dst, x, y = dst[size:], x[size:], y[size:]
	}
	n := len(dst) / 8
	d, a, b := view[uint64](dst, n), view[uint64](x, n), view[uint64](y, n)
	for i := range d {
		d[i] = a[i]&s.Magnitudes | (b[i]&s.Keep ^ s.Flip)
	}
}
