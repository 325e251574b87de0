package stats

import (
	"math"
	"unsafe"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// stretch is how many elements are converted and measured at a time, so that
// they stay in the first-level cache from one pass to the next.
const stretch = 2048

var f32 = narrow.Format(soft.F32)

// Converter converts arrays of the built-in formats.
type Converter struct {
	Rounding narrow.Rounding
	Seed     uint64
	Overflow Overflow

	// SkipErrors leaves out SNR, MaxError and Underflow, which cost more than the conversion.
	SkipErrors bool
}

// Convert converts src into dst, and measures the loss. Under stochastic rounding,
// element i draws from stream+i. An error is a *Refusal.
func (c Converter) Convert(dst, src narrow.Array, stream uint64) (Loss, error) {
	var loss Loss
	var s scratch
	ordinary := rangeOf(dst.Format(), src.Format())
	length := stretch
	if c.SkipErrors && ordinary.format == src.Format() {
		length *= 4 // it needs no scratch
	}
	for start := 0; start < src.Len(); start += length {
		end := min(start+length, src.Len())
		to, from := dst.Slice(start, end), src.Slice(start, end)
		m := narrow.Mode{Rounding: c.Rounding, Saturate: c.Overflow != Nonfinite, Seed: c.Seed, Index: stream + uint64(start)}
		narrow.Transcode(to, from, m)

		if ordinary.holds(from, &s) {
			loss.Elements += int64(from.Len())
			if !c.SkipErrors {
				loss.measure(asFloat32(from, &s.before), asFloat32(to, &s.after))
			}
		} else if refusal := c.examine(&loss, to, from, m); refusal != nil {
			refusal.Index += start
			return loss, refusal
		}
	}
	return loss, nil
}

type scratch struct{ before, after [stretch]float32 }

// asFloat32 returns the values of a, in buffer unless they are float32 already.
func asFloat32(a narrow.Array, buffer *[stretch]float32) []float32 {
	if a.Format() == f32 && uintptr(unsafe.Pointer(unsafe.SliceData(a.Bytes())))%4 == 0 {
		return narrow.Cast[float32](a.Bytes())
	}
	narrow.Unpack(buffer[:], a, narrow.Mode{})
	return buffer[:a.Len()]
}

// codeRange is a quick test that values are exact in float32 and need no policy.
type codeRange struct {
	format      narrow.Format // that the values are tested in; none if no values pass
	mask, limit uint32
}

func rangeOf(to, from narrow.Format) codeRange {
	switch soft.Format(from) {
	case soft.F64:
		return codeRange{}
	case soft.F16, soft.BF16:
	default:
		from = f32
	}
	limit, _ := from.Encode(to.Max(), narrow.Mode{Rounding: narrow.ToZero})
	mask := uint32(math.MaxUint32) >> (32 - from.Width())
	if to.Signed() {
		mask >>= 1
	}
	if lacksZero(to) {
		return codeRange{}
	}
	return codeRange{from, mask, uint32(limit)}
}

func lacksZero(f narrow.Format) bool { return f.Layout().NoZero }

func (r codeRange) holds(a narrow.Array, s *scratch) bool {
	codes := a.Bytes()
	switch r.format {
	case narrow.Format{}:
		return false
	case a.Format():
	default:
		codes = narrow.Cast[byte](asFloat32(a, &s.before))
	}
	return simd.Active.Peak(codes, r.format.Width(), r.mask) <= r.limit
}

func (l *Loss) measure(before, after []float32) {
	l.Add(LossOf(simd.Active.Difference(before, after)))
}

// LossOf returns the errors that a kernel has measured. It counts no elements.
func LossOf(d simd.Difference) Loss {
	return Loss{Underflow: int64(d.Lost), MaxError: d.Worst, signal: energy{sum: d.Signal}, noise: energy{sum: d.Noise}}
}

// examine is the slow way: it looks at each element that has been converted, in float64.
func (c Converter) examine(l *Loss, dst, src narrow.Array, m narrow.Mode) *Refusal {
	highest, lowest := dst.Format().Max(), 0.0
	switch {
	case dst.Format().Signed():
		lowest = -highest
	case lacksZero(dst.Format()) && !m.Saturate:
		lowest = math.SmallestNonzeroFloat64
	}
	var before, after [256]float64
	for start := 0; start < src.Len(); start += len(before) {
		end := min(start+len(before), src.Len())
		narrow.Unpack(before[:], src.Slice(start, end), narrow.Mode{})
		if !c.SkipErrors {
			narrow.Unpack(after[:], dst.Slice(start, end), narrow.Mode{})
		}
		for i, x := range before[:end-start] {
			if inRange := x >= lowest && x <= highest; !inRange {
				if refusal := c.settle(l, dst, start+i, x, m); refusal != nil {
					return refusal
				}
			}
			if !c.SkipErrors && math.Abs(x) <= math.MaxFloat64 {
				l.include(x, after[i])
			}
		}
	}
	l.Elements += int64(src.Len())
	return nil
}

// include measures one finite x that became y.
func (l *Loss) include(x, y float64) {
	distance := math.Abs(x - y)
	if math.IsNaN(distance) {
		distance = math.Inf(1)
	}
	if distance > l.MaxError {
		l.MaxError = distance
	}
	if y == 0 && x != 0 {
		l.Underflow++
	}
	l.signal.add(square(x))
	l.noise.add(square(distance))
}
