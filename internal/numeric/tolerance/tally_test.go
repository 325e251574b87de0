package tolerance_test

import (
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

func TestMergeKeepsTheFirstOfEqualErrors(t *testing.T) {
	f32 := element.Packed(narrow.FormatOf[float32]())
	judge := tolerance.NewJudge(f32, f32, tolerance.Tolerance{}, 0)
	got, want := []float32{9, 2}, []float32{8, 1} // both are off by 1, and the second by more steps
	var total, part tolerance.Tally
	tolerance.Compare(judge, &part, 0, tolerance.Run[float32]{Bytes: narrow.Cast[byte](got), Values: got},
		tolerance.Run[float32]{Bytes: narrow.Cast[byte](want), Values: want})
	judge.Merge(&total, &part)
	if total.WorstAbs.Index != 0 || total.WorstSteps.Index != 1 {
		t.Errorf("the worst absolute error is at %d and the most steps at %d; want 0 and 1", total.WorstAbs.Index, total.WorstSteps.Index)
	}
}
