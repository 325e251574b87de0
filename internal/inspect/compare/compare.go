// Package compare streams two tensor files side by side, in fixed memory, and says where they differ.
//
// Equal bytes in the same format are decoded only to count the NaNs and infinities among them, or if another
// part of their tensor differs: then a second pass reads them again, for the signal of its SNR.
package compare

import (
	"context"
	"fmt"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

// keep is the number of first mismatches recorded for each tensor.
const keep = 5

// Options says what to compare, and how strictly. Tensors of integers are always compared exactly.
type Options struct {
	parallel.Runner
	Tolerance tolerance.Tolerance
	MinSNR    *float64 // if set, what a tensor must reach
	Bounded   bool     // a bound on each value was given, if only of zero, so MinSNR does not take its place
	Only      []string
	Inputs    []InputFile // for a Diagnosis of each tensor that fails
	// Profile decodes equal bytes too, for the Magnitudes of every tensor and for [Result.SNR].
	Profile bool
}

// Files compares the tensors of got with those of want. It is an error if there is no value to compare.
func Files(ctx context.Context, got, want *model.Model, o Options) (*Result, error) {
	r := &Result{options: o, AllEqual: true, Identical: true, Problems: map[Problem]int64{}}
	if err := r.pair(got, want); err != nil {
		return nil, err
	}
	r.prepare()
	if len(r.Problems) == 0 && r.Elements == 0 {
		if r.LeftOut.Only > 0 {
			return nil, fmt.Errorf("nothing to compare: --only leaves no values in %s or %s", got.Path, want.Path)
		}
		return nil, fmt.Errorf("nothing to compare: %s and %s hold no values", got.Path, want.Path)
	}
	rest, err := r.compareValues(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.measureSkipped(ctx, rest); err != nil {
		return nil, err
	}
	if err := r.diagnoseAll(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// prepare gives each pair of tensors its method, and counts what the headers alone show.
func (r *Result) prepare() {
	if r.options.Profile {
		r.magnitudes = make([]stats.Histogram, len(r.records))
	}
	methods := map[[2]element.Type]*method{}
	for i := range r.records {
		rec := &r.records[i]
		t := newTensor(rec.got, rec.want)
		r.Elements += t.Len()
		if t.Problem != "" {
			r.Problems[t.Problem]++
			r.AllEqual, r.Identical = false, false
			continue
		}
		types := [2]element.Type{t.Got.Type, t.Want.Type}
		if methods[types] == nil {
			methods[types] = newMethod(t.Got.Type, t.Want.Type, &r.options)
		}
		rec.method = methods[types]
		if t.Len() == 0 {
			r.finish(i, new(findings)) // no pass comes to a tensor that has no chunks
		}
	}
}

// A method is how elements of one type are compared with those of another. All such tensors share it.
type method struct {
	got, want element.Type
	judge     *tolerance.Judge
	screen    screen // for want
	profile   bool
}

func newMethod(got, want element.Type, o *Options) *method {
	tol, isFloat := o.Tolerance, got.IsFloat() && want.IsFloat()
	if !isFloat {
		tol = tolerance.Tolerance{SignedZero: true} // an integer zero has no sign to get wrong
	}
	return &method{got, want, tolerance.NewJudge(got, want, tol, keep), newScreen(want), o.Profile && isFloat}
}
