// Package stats converts tensors under a policy for values out of range, and
// measures what that lost. Its figures are the same in every SIMD tier.
package stats

import (
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/portable"
)

// Loss is what a conversion did to some elements.
type Loss struct {
	Elements  int64
	Overflow  int64   // finite inputs out of range after rounding, and infinities that were saturated
	Underflow int64   // nonzero inputs that became zero
	NaN, Inf  int64   // among the inputs
	MaxError  float64 // over finite inputs; +Inf if one of them did not stay finite

	signal, noise energy
}

// Add includes other in l. The last bits of the result depend on the order of the calls.
func (l *Loss) Add(other Loss) {
	l.Elements += other.Elements
	l.Overflow += other.Overflow
	l.Underflow += other.Underflow
	l.NaN += other.NaN
	l.Inf += other.Inf
	l.MaxError = max(l.MaxError, other.MaxError)
	l.signal.add(other.signal)
	l.noise.add(other.noise)
}

// SNR returns 10·log10(Σx² / Σ(x-y)²) over the finite inputs x, or +Inf if nothing was lost.
func (l Loss) SNR() float64 {
	if l.noise.sum == 0 {
		return math.Inf(1)
	}
	binades := float64(l.signal.exponent - l.noise.exponent)
	return 10 * (log(l.signal.sum) - log(l.noise.sum) + float64(binades*math.Ln2)) / math.Ln10
}

// log has the same last digit on every CPU, which math.Log does not.
func log(x float64) float64 {
	if x > 0 && x <= math.MaxFloat64 {
		return portable.Log(x)
	}
	return math.Log(x)
}

// Noise returns the sum of the squared errors.
func (l Loss) Noise() float64 { return math.Ldexp(l.noise.sum, l.noise.exponent) }

// storedLoss is a Loss with every field in sight.
type storedLoss struct {
	Elements, Overflow, Underflow, NaN, Inf int64
	MaxError, Signal, Noise                 float64
	SignalExponent, NoiseExponent           int64
}

// MarshalText keeps every bit, so that a job can go on from the figures of another.
func (l Loss) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, storedLoss{
		l.Elements, l.Overflow, l.Underflow, l.NaN, l.Inf,
		l.MaxError, l.signal.sum, l.noise.sum, int64(l.signal.exponent), int64(l.noise.exponent),
	})
	return hex.AppendEncode(nil, data), err
}

// UnmarshalText reads what MarshalText gives.
func (l *Loss) UnmarshalText(text []byte) error {
	data, err := hex.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	var s storedLoss
	_, err = binary.Decode(data, binary.LittleEndian, &s)
	*l = Loss{
		s.Elements, s.Overflow, s.Underflow, s.NaN, s.Inf,
		s.MaxError, energy{s.Signal, int(s.SignalExponent)}, energy{s.Noise, int(s.NoiseExponent)},
	}
	return err
}

// energy is a sum of squares, sum × 2^exponent. The squares of float64 need the extra range.
type energy struct {
	sum      float64
	exponent int
}

func square(x float64) energy {
	// Most squares are far enough from the ends of the range to need no scaling.
	if a := math.Abs(x); a > 0x1p-400 && a < 0x1p400 {
		return energy{sum: float64(x * x)}
	}
	fraction, exponent := math.Frexp(x)
	return energy{float64(fraction * fraction), 2 * exponent}
}

func (e *energy) add(other energy) {
	switch {
	case e.exponent == other.exponent:
		e.sum += other.sum
	case other.sum == 0:
	case e.sum == 0:
		*e = other
	default:
		top := max(e.exponent, other.exponent)
		*e = energy{math.Ldexp(e.sum, e.exponent-top) + math.Ldexp(other.sum, other.exponent-top), top}
	}
}
