package stats

import (
	"math"

	"github.com/narrowfloat/narrow"
)

// Summary describes the values of some elements.
type Summary struct {
	Elements, Zeros, NaN, Inf int64
	Min, Max                  float64 // of the finite values; 0 if there are none
}

// Finite returns the number of elements that are neither NaN nor Inf.
func (s Summary) Finite() int64 { return s.Elements - s.NaN - s.Inf }

// Add includes other in s.
func (s *Summary) Add(other Summary) {
	switch {
	case s.Finite() == 0:
		s.Min, s.Max = other.Min, other.Max
	case other.Finite() > 0:
		s.Min, s.Max = min(s.Min, other.Min), max(s.Max, other.Max)
	}
	s.Elements += other.Elements
	s.Zeros += other.Zeros
	s.NaN += other.NaN
	s.Inf += other.Inf
}

// Summarize describes the values of a.
func Summarize(a narrow.Array) Summary {
	if a.Format().Width() > 32 {
		return summarize[float64](a)
	}
	return summarize[float32](a)
}

func summarize[T float32 | float64](a narrow.Array) Summary {
	s := Summary{Elements: int64(a.Len())}
	inf := T(math.Inf(1))
	low, high := inf, -inf
	var values [stretch]T
	for start := 0; start < a.Len(); start += stretch {
		part := a.Slice(start, min(start+stretch, a.Len()))
		narrow.Unpack(values[:], part, narrow.Mode{})
		for _, x := range values[:part.Len()] {
			if x == 0 {
				s.Zeros++
			}
			switch {
			case x >= low && x <= high:
			case math.IsNaN(float64(x)):
				s.NaN++
			case x == inf || x == -inf:
				s.Inf++
			default:
				low, high = min(low, x), max(high, x)
			}
		}
	}
	if s.Finite() > 0 {
		s.Min, s.Max = float64(low), float64(high)
	}
	return s
}
