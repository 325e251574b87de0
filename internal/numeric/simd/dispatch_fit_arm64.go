//go:build !purego

package simd

func (Tier) loadFit(f *Fit, l *Ladder, src *float32) { loadFitNEON(f, l, src) }

func (Tier) bestScalings(dst *Scalings, f *Fit, l *Ladder, trials *Trial, n int) {
	bestScalingsNEON(dst, f, l, trials, n)
}

func (Tier) chooseScalings(dst *[FitGroups]int32, f *Fit, l *Ladder, candidates *Scalings, n int) {
	chooseScalingsNEON(dst, f, l, candidates, n)
}

func (Tier) roundGroups(dst *uint8, src *float32, l *Ladder, s *Scalings) {
	roundGroupsNEON(dst, src, l, s)
}
