package compare

import (
	"reflect"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// Workers learn of earlier chunks sooner or later, as the threads happen to run.
func TestLeadChangesNoResult(t *testing.T) {
	m := newMethod(element.Packed(f32), element.Packed(f32), &Options{})
	compare := func(change func(got, want []float32), earlier tolerance.Lead) *findings {
		got, want := slices.Repeat([]float32{1}, 3*block), slices.Repeat([]float32{1}, 3*block)
		change(got, want)
		return m.decodeChunk(parallel.Chunk{Len: len(got)}, narrow.Cast[byte](got), narrow.Cast[byte](want), earlier)
	}
	first := compare(func(got, want []float32) {
		for i := range keep {
			got[i], want[i] = 0x1p20, 0x1p21 // a relative error of a half
		}
		got[keep], want[keep] = 0x1p-120, 0x1p120 // and one of nearly 1, with more steps than any other
	}, tolerance.Lead{})
	for name, change := range map[string]func(got, want []float32){
		"no worse": func(got, _ []float32) { got[7], got[block+1] = 1.25, 0.75 },
		"a tie for the worst": func(got, want []float32) {
			got[7], want[7] = 3, 1
			got[2*block], want[2*block] = 4.5, 1.5
		},
	} {
		var results [2]findings
		for i, lead := range []tolerance.Lead{{}, m.judge.LeadOf(&first.Tally)} {
			next := compare(change, lead)
			m.judge.Merge(&results[i].Tally, &first.Tally)
			m.judge.Merge(&results[i].Tally, &next.Tally)
			results[i].loss = next.loss
		}
		if !reflect.DeepEqual(results[0], results[1]) || results[1].Mismatches != keep+3 {
			t.Errorf("%s:\nwithout a lead %+v\nwith one %+v", name, results[0].Tally, results[1].Tally)
		}
	}
}
