package stats

import "math"

// Measure returns the errors of values that should have been want, whatever made them.
// It leaves out every pair with an infinity or a NaN, and counts no elements.
func Measure[T float32 | float64](got, want []T) Loss {
	var l Loss
	if single, ok := any(want).([]float32); ok {
		l.measure(single, any(got).([]float32))
		if l.signal.sum+l.noise.sum <= math.MaxFloat64 {
			return l
		}
		l = Loss{}
	}
	for i, x := range want {
		if x, y := float64(x), float64(got[i]); math.Abs(x) <= math.MaxFloat64 && math.Abs(y) <= math.MaxFloat64 {
			l.include(x, y)
		}
	}
	return l
}
