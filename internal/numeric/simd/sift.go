package simd

import "math"

// The formats that [Tier.Sift] reads as they are stored.
const (
	SiftF32 uint8 = iota
	SiftBF16
	SiftF16
)

// How far apart the pairs have been so far. The nearer, the less the kernel has to check.
const (
	reachEqual uint8 = iota
	reachNear        // by less than half the wanted value
	reachFar
)

// The kinds of bounds.
const (
	boundsMet      uint8 = iota // by the worst errors so far, which leaves nothing to count
	boundsAbsolute              // they do not depend on the wanted value
	boundsRelative
)

// A Sieve holds the terms of a [Screen] in float32, where a vector has twice the lanes.
//
// It needs no count of steps. Those between two values of one sign are at most their distance times PerUnit, and at most
// the codes of float32 between them times PerCode. One of the two is exact, unless a subnormal is more than a whole
// binade from the other value. So a pair is past a number of steps if it is past both a distance and a number of codes.
type Sieve struct {
	Got, Want uint8 // their formats, such as SiftF32

	reach, bounds        uint8
	boundAbs, boundCodes int32 // distances are given by their bits, which sort as they do
	abs, rel             float64

	worstAbs, worstCodes int32 // the most steps so far, in the same terms
	worstRel, farthest   float32

	// What the kernel found, lane by lane.
	signal, noise              [sumLanes]float64
	worst, mismatches, notable [sumLanes]uint32
}

// SetBounds takes the bounds of s. It fails if float32 cannot tell which pairs are outside them.
func (v *Sieve) SetBounds(s *Screen) bool {
	const smallestNormal = 1 << 23 // its code, and the number of codes in a binade
	v.boundAbs, v.boundCodes = s.inFloat32(max(s.Steps, 0))
	v.boundAbs = max(v.boundAbs, int32(math.Float32bits(roundedDown(s.Abs))))
	v.abs, v.rel = s.Abs, s.Rel
	return s.Normal == smallestNormal || v.boundCodes < smallestNormal
}

// SetWorst takes the largest errors of s.
func (v *Sieve) SetWorst(s *Screen) {
	v.worstAbs, v.worstCodes = s.inFloat32(s.WorstSteps)
	v.worstRel, v.farthest = roundedDown(s.WorstRel), roundedDown(s.WorstAbs)
	if s.Flush != 0 {
		v.worstRel = min(v.worstRel, 0.5) // a value that became zero has a relative error of 1
	}
	switch v.reach = reachFar; {
	case s.WorstAbs == 0:
		v.reach = reachEqual
	case v.worstRel < 0.5:
		v.reach = reachNear
	}
	switch v.bounds = boundsRelative; {
	case s.WorstSteps <= s.Steps || s.WorstAbs <= s.Abs || s.WorstRel <= s.Rel:
		v.bounds = boundsMet
	case s.Rel == 0:
		v.bounds = boundsAbsolute
	}
}

// inFloat32 returns the largest distance and the most codes that are within so many steps.
func (s *Screen) inFloat32(steps float64) (distance, codes int32) {
	if s.PerCode > 0 { // otherwise the steps are even throughout
		codes = int32(min(steps/s.PerCode, math.MaxInt32))
	}
	return int32(math.Float32bits(roundedDown(steps / s.PerUnit))), codes
}

// roundedDown returns the largest finite float32 that is not above x, which is not negative.
func roundedDown(x float64) float32 {
	nearest := float32(min(x, math.MaxFloat32))
	if float64(nearest) > x {
		return math.Nextafter32(nearest, 0)
	}
	return nearest
}

// Sift does the work of [Tier.Screen] and of [Tier.Difference], but for the count of lost values, in one pass over n pairs.
// It fails wherever Screen would, but for a zero of the other sign than a number. It also fails where float32 is too coarse
// to tell, and for a length that does not suit it. Those two routines are its twin, so a tier without the kernel always fails.
func (t Tier) Sift(v *Sieve, got, want []byte, n int) (d Difference, mismatches int64, ok bool) {
	if t < AVX2 || n == 0 || n%sumLanes != 0 || n > maxCall {
		return d, 0, false
	}
	t.sift(v, &got[:siftedSize(v.Got, n)][0], &want[:siftedSize(v.Want, n)][0], n)
	var worst, notable, count uint32
	for i := range sumLanes {
		d.Signal += v.signal[i]
		d.Noise += v.noise[i]
		worst, notable, count = max(worst, v.worst[i]), notable|v.notable[i], count+v.mismatches[i]
	}
	d.Worst = float64(math.Float32frombits(worst))
	return d, int64(count), notable == 0 && d.Signal <= math.MaxFloat64 && worst <= math.Float32bits(v.farthest)
}

func siftedSize(k uint8, n int) int {
	if k == SiftF32 {
		return 4 * n
	}
	return 2 * n
}
