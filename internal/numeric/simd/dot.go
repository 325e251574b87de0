package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

const (
	dotLanes = 32 // partial sums for a row
	dotRows  = 4  // rows in a pass
	shortDot = 256
)

// dots holds the sums of some rows. Product i of a row goes to its lane i%32 in every
// tier, and the lanes are folded in halves, so that a total has the same bits in all.
type dots struct {
	lanes  [dotRows][dotLanes]float32
	totals [dotRows]float32
}

// MatVec sets each element of dst to the dot product of a row of w with x.
func (t Tier) MatVec(dst []float32, w Operand, x []float32) {
	stage, rowBytes := make([]byte, dotRows*4*relayLength), len(x)*w.elementBytes()
	// The rows of a pass lie far apart, so that each goes on where it stopped and prefetching never restarts.
	apart := len(dst) / dotRows
	for first := range apart {
		var d dots
		t.accumulate(&d, stage, w.from(first*rowBytes), apart*rowBytes, dotRows, x)
		for r := range dotRows {
			dst[first+r*apart] = d.total(r)
		}
	}
	if rest := dst[apart*dotRows:]; len(rest) > 0 {
		var d dots
		t.accumulate(&d, stage, w.from(apart*dotRows*rowBytes), rowBytes, len(rest), x)
		for r := range rest {
			rest[r] = d.total(r)
		}
	}
}

// Dot returns the dot product of the first n elements of a and b.
func (t Tier) Dot(a, b Operand, n int) float32 { return t.dotOrSum(a, &b, n) }

// Sum returns the dot product of the first n elements of a with ones.
func (t Tier) Sum(a Operand, n int) float32 { return t.dotOrSum(a, nil, n) }

// dotOrSum gives a short vector short buffers, because clearing long ones would take most of its time.
func (t Tier) dotOrSum(a Operand, b *Operand, n int) float32 {
	if n <= shortDot {
		return t.dotInStretches(a, b, n, make([]byte, 4*shortDot), make([]float32, shortDot))
	}
	return t.dotInStretches(a, b, n, make([]byte, 4*relayLength), make([]float32, relayLength))
}

func (t Tier) dotInStretches(a Operand, b *Operand, n int, stage []byte, x []float32) float32 {
	var d dots
	if b == nil {
		for i := range x[:min(n, len(x))] {
			x[i] = 1
		}
	}
	for at := 0; at < n; at += len(x) {
		factors := x[:min(n-at, len(x))]
		if b != nil {
			factors = t.floats(factors, b.from(at*b.elementBytes()))
		}
		t.accumulate(&d, stage, a.from(at*a.elementBytes()), 0, 1, factors)
	}
	return d.total(0)
}

// AbsMax returns the largest magnitude among the first n elements of a, or NaN if one is NaN.
func (t Tier) AbsMax(a Operand, n int) float32 {
	f := readable(a.Format)
	bits, mask := f.Width(), uint32(f.SignBit()-1)
	var peak uint32
	if f == a.Format {
		peak = t.Peak(a.Bytes[:n*bits/8], bits, mask)
	} else {
		var buffer [4 * relayLength]byte
		for at := 0; at < n; at += relayLength {
			count := min(n-at, relayLength)
			t.Convert(Operand{Format: f, Bytes: buffer[:]}, a.from(at*a.elementBytes()), count, soft.Mode{})
			peak = max(peak, t.Peak(buffer[:count*bits/8], bits, mask))
		}
	}
	return plainNaN(float32(f.Decode(uint64(peak))))
}

// readable returns the format in which the kernels take elements of f.
func readable(f soft.Format) soft.Format {
	switch {
	case f == soft.F16 || f == soft.BF16:
		return f
	case f.Width() <= 8: // every built-in one is exact in bf16
		return soft.BF16
	}
	return soft.F32
}

// accumulate adds to d the products of x with some rows of w, which start stride bytes apart.
// The stage takes a stretch of each row in a format that a kernel reads, and needs 4 bytes for each element.
func (t Tier) accumulate(d *dots, stage []byte, w Operand, stride, rows int, x []float32) {
	f, size, room := readable(w.Format), w.elementBytes(), len(stage)/rows&^(4*dotLanes-1)
	if t == Scalar {
		f = soft.F32
	}
	for at, n := 0, 0; at < len(x); at += n {
		if n = min(len(x)-at, maxCall) &^ (dotLanes - 1); n > 0 && f == w.Format {
			t.addRows(d, f, w.Bytes[at*size:][:(rows-1)*stride+n*size], stride, rows, x[at:at+n])
			continue
		}
		// What is left after the whole lanes is padded with zeros, which change no sum.
		var padded [dotLanes]float32
		factors := padded[:]
		if n = min(n, room/4); n > 0 {
			factors = x[at : at+n]
		} else {
			n = copy(factors, x[at:])
		}
		for r := range rows {
			staged := Operand{Format: f, Bytes: stage[r*room:][:len(factors)*f.Width()/8]}
			t.Convert(staged, w.from(r*stride+at*size), n, soft.Mode{})
			clear(staged.Bytes[n*f.Width()/8:])
		}
		t.addRows(d, f, stage, room, rows, factors)
	}
}

// addRows does a positive multiple of dotLanes columns.
func (t Tier) addRows(d *dots, f soft.Format, w []byte, stride, rows int, x []float32) {
	if t != Scalar {
		t.dot(f, d, &w[0], stride, rows, &x[0], len(x))
		return
	}
	for r := range rows {
		d.totals[r] = addProducts(&d.lanes[r], view[float32](w[r*stride:], len(x)), x)
	}
}

// addProducts adds w[i]*x[i] to lane i%32, and returns the total of the lanes.
func addProducts(lanes *[dotLanes]float32, w, x []float32) float32 {
	for i := 0; i < dotLanes; i += 4 {
		l := (*[4]float32)(lanes[i:])
		s0, s1, s2, s3 := l[0], l[1], l[2], l[3]
		for at := i; at < len(x); at += dotLanes {
			a, b := (*[4]float32)(w[at:at+4]), (*[4]float32)(x[at:at+4])
			// The conversions stop the compiler from fusing, which would give other bits on arm64.
			s0, s1 = s0+float32(a[0]*b[0]), s1+float32(a[1]*b[1])
			s2, s3 = s2+float32(a[2]*b[2]), s3+float32(a[3]*b[3])
		}
		*l = [4]float32{s0, s1, s2, s3}
	}
	folded := *lanes
	for half := dotLanes / 2; half > 0; half /= 2 {
		for i := range half {
			folded[i] += folded[half+i]
		}
	}
	return folded[0]
}

func (d *dots) total(row int) float32 { return plainNaN(d.totals[row]) }

// plainNaN drops the sign and the payload of a NaN, which differ between CPUs.
func plainNaN(x float32) float32 {
	if x != x {
		return math.Float32frombits(f32QuietNaN)
	}
	return x
}

// floats returns the first len(buffer) elements of src as float32, in buffer unless they are that already.
func (t Tier) floats(buffer []float32, src Operand) []float32 {
	if src.Format == soft.F32 {
		return view[float32](src.Bytes, len(buffer))
	}
	t.Convert(Floats(buffer), src, len(buffer), soft.Mode{})
	return buffer
}

// elementBytes is for an operand that is not packed.
func (o Operand) elementBytes() int { return (o.Format.StorageWidth() + 7) / 8 }

// from returns o without its first bytes.
func (o Operand) from(offset int) Operand { return Operand{Format: o.Format, Bytes: o.Bytes[offset:]} }
