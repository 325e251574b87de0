package simd_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/kerneltest"
)

// fitInSteps returns the scalings, the choices and the codes of some groups.
func fitInSteps(t simd.Tier, l *simd.Ladder, trials []simd.Trial, x []float32) []float32 {
	var f simd.Fit
	var best simd.Scalings
	t.LoadFit(&f, l, x)
	t.BestScalings(&best, &f, l, trials)

	candidates := make([]simd.Scalings, 5)
	for i, factor := range []float32{0, 1e-3, 1.02, 0.97, -1} {
		for g := range simd.FitGroups {
			candidates[i].Scale[g], candidates[i].Offset[g] = best.Scale[g]*factor, best.Offset[g]*factor
		}
	}
	var choices [simd.FitGroups]int32
	t.ChooseScalings(&choices, &f, l, candidates)
	codes := make([]uint8, len(x))
	t.RoundGroups(codes, x, l, &best)

	results := slices.Concat(best.Scale[:], best.Offset[:])
	for g, choice := range choices {
		results = append(results, float32(choice))
		for _, code := range codes[g*len(x)/simd.FitGroups:][:len(x)/simd.FitGroups] {
			results = append(results, float32(code))
		}
	}
	return results
}

// Package ggml shows that the twins fit well.
func TestFitHasTheBitsOfItsTwin(t *testing.T) {
	for name, c := range map[string]struct {
		ladder   *simd.Ladder
		groupLen int
		reach    float32
	}{
		"even": {simd.EvenLadder(4, 32), 32, 8}, "short": {simd.EvenLadder(6, 16), 16, 32}, "non-linear": {simd.NonLinearLadder(), 32, 127},
		"offset": {simd.OffsetLadder(5, false), 32, 16}, "offset from zero": {simd.OffsetLadder(4, true), 32, 8},
	} {
		l, n := c.ladder, simd.FitGroups*c.groupLen
		l.SetEmphasis(3)
		trials := []simd.Trial{l.Trial(-c.reach, c.reach), l.Trial(-1.2*c.reach, 1.2*c.reach), l.Trial(0.8*c.reach, -0.8*c.reach)}
		result := kerneltest.Operand{
			Type:  kerneltest.TypeOf[float32](),
			Shape: func(rows, cols int) (int, int) { return rows, cols + cols/c.groupLen*3 },
		}
		for _, tier := range simd.Available()[1:] {
			check(t, fmt.Sprint(tier, "/", name), sameAsTwin(tier, result, func(t simd.Tier, out *kerneltest.Array, x []float32) {
				results := kerneltest.Slice[float32](out)
				for batch := range slices.Chunk(x, n) {
					results = results[copy(results, fitInSteps(t, l, trials, batch)):]
				}
			}, n, 16*n))
		}
	}
}
