package simd

// ScreenLength is the number of pairs that [Tier.Screen] takes.
const ScreenLength = 256

// A Screen holds the terms of a comparison of float32 values. Package tolerance explains them.
type Screen struct {
	// Steps are even below the magnitude Normal, where there are PerUnit of them in 1.
	// Above it, there are PerCode for each code of float32.
	Normal           uint32
	PerUnit, PerCode float64

	Steps, Abs, Rel                float64 // the bounds
	WorstSteps, WorstAbs, WorstRel float64 // the largest errors so far

	Limit uint32 // the least magnitude that needs a closer look
	Flush uint32 // all ones if a value that became zero needs one too

	// What the kernel found, lane by lane.
	mismatches, notable [8]uint64
}

// Screen counts the pairs that are out of bounds. It fails if one needs a closer look: it has two
// signs, is past a limit, or has the worst error so far. The caller's own loop over such pairs is
// the Go twin, so a tier without the kernel always fails.
func (t Tier) Screen(s *Screen, got, want *[ScreenLength]float32) (mismatches int64, ok bool) {
	if t < AVX2 {
		return 0, false
	}
	s.mismatches, s.notable = [8]uint64{}, [8]uint64{}
	t.screen(s, &got[0], &want[0], ScreenLength)
	var notable uint64
	for i, n := range s.mismatches {
		mismatches += int64(n)
		notable |= s.notable[i]
	}
	const topBits = 1<<63 | 1<<31
	return mismatches, notable&topBits == 0
}
