//go:build !purego

package simd

func (t Tier) loadFit(f *Fit, l *Ladder, src *float32) {
	if t == AVX512 {
		loadFitAVX512(f, l, src)
	} else {
		loadFitAVX2(f, l, src)
	}
}

func (t Tier) bestScalings(dst *Scalings, f *Fit, l *Ladder, trials *Trial, n int) {
	if t == AVX512 {
		bestScalingsAVX512(dst, f, l, trials, n)
	} else {
		bestScalingsAVX2(dst, f, l, trials, n)
	}
}

func (t Tier) chooseScalings(dst *[FitGroups]int32, f *Fit, l *Ladder, candidates *Scalings, n int) {
	if t == AVX512 {
		chooseScalingsAVX512(dst, f, l, candidates, n)
	} else {
		chooseScalingsAVX2(dst, f, l, candidates, n)
	}
}

func (t Tier) roundGroups(dst *uint8, src *float32, l *Ladder, s *Scalings) {
	if t == AVX512 {
		roundGroupsAVX512(dst, src, l, s)
	} else {
		roundGroupsAVX2(dst, src, l, s)
	}
}
