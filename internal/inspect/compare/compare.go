// Package compare streams two tensor files side by side, in fixed memory, and says where they differ.
//
// Equal bytes in the same format are decoded only to count the NaNs and infinities among them, or if another
// part of their tensor differs: then a second pass reads them again, for the signal of its SNR.
package compare

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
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
	// Profile decodes equal bytes too, for the Magnitudes of every tensor and for [Result.SNR].
	Profile bool
}

// A Tensor is the comparison of one tensor of each file.
type Tensor struct {
	Name      string
	Got, Want Side
	Problem   Problem

	// The rest is set only where there is no Problem.
	Shape []int64 // of the numbers compared: a complex tensor has a last dimension of 2
	tolerance.Tally
	SNR    float64 // in decibels, over finite values; +Inf if they are all equal
	LowSNR bool    // below Options.MinSNR
	Equal  bool    // within the tolerance

	Magnitudes stats.Histogram // of Want's values, under Options.Profile

	profile bool
	judge   *tolerance.Judge
	screen  screen // for Want's type
	loss    stats.Loss
	decoded map[int64]bool // the starts of the chunks that are part of loss
}

// Len returns the number of elements compared or, where there is a Problem, that should have been.
func (t *Tensor) Len() int64 {
	switch t.Problem {
	case "":
		n := int64(1)
		for _, size := range t.Shape {
			n *= size
		}
		return n
	case Extra:
		return t.Got.Len()
	}
	return t.Want.Len()
}

// Identical reports whether the values are equal without the help of a bound or an allowance.
func (t *Tensor) Identical() bool {
	return t.Equal && t.Mismatches+t.SignedZeros+t.Flushed == 0 && t.WorstAbs.Abs == 0
}

// Errors returns the largest errors and the SNR over all values, so a NaN or an infinity that only one side has
// makes them infinite.
func (t *Tensor) Errors() (steps, abs, snr float64) {
	if t.HasLoneSpecials() {
		return math.Inf(1), math.Inf(1), math.Inf(-1)
	}
	return t.WorstSteps.Steps, t.WorstAbs.Abs, t.SNR
}

// A Result is the comparison of two files.
type Result struct {
	Tensors []Tensor // those with a Problem first, and the rest in want's order
	LeftOut LeftOut
}

// LeftOut counts the tensors that were not compared. A name that both files have counts once.
type LeftOut struct {
	Only             int64 // by Options.Only
	ActivationScales int64 // because the other file has none
}

// Files compares the tensors of got with those of want. It is an error if there is no value to compare.
func Files(ctx context.Context, got, want *model.Model, o Options) (Result, error) {
	tensors, leftOut, err := pair(got, want, o.Only)
	if err != nil {
		return Result{}, err
	}
	if !slices.ContainsFunc(tensors, func(t Tensor) bool { return t.Problem != "" || t.Len() > 0 }) {
		if leftOut.Only > 0 {
			return Result{}, fmt.Errorf("nothing to compare: --only leaves no values in %s or %s", got.Path, want.Path)
		}
		return Result{}, fmt.Errorf("nothing to compare: %s and %s hold no values", got.Path, want.Path)
	}
	for i := range tensors {
		if err := tensors[i].prepare(o); err != nil {
			return Result{}, err
		}
	}

	paired := func(t *Tensor) bool { return t.Problem == "" }
	if err := walk(ctx, o.Runner, "comparing", tensors, paired, (*Tensor).compareChunk); err != nil {
		return Result{}, err
	}
	noisy := func(t *Tensor) bool { return t.loss.MaxError > 0 && !t.profile }
	if err := walk(ctx, o.Runner, "measuring", tensors, noisy, (*Tensor).measureChunk); err != nil {
		return Result{}, err
	}
	for i := range tensors {
		tensors[i].conclude(o)
	}
	return Result{tensors, leftOut}, nil
}

// AllEqual reports whether every tensor is within the tolerance.
func (r Result) AllEqual() bool {
	return !slices.ContainsFunc(r.Tensors, func(t Tensor) bool { return !t.Equal })
}

// Identical reports whether every tensor is [Tensor.Identical].
func (r Result) Identical() bool {
	return !slices.ContainsFunc(r.Tensors, func(t Tensor) bool { return !t.Identical() })
}

// SNR returns that of all the floating-point tensors together, by the rule of [Tensor.Errors].
// They must have been compared with Options.Profile.
func (r Result) SNR() float64 {
	var all stats.Loss
	for i := range r.Tensors {
		t := &r.Tensors[i]
		if t.HasLoneSpecials() {
			return math.Inf(-1)
		}
		if t.profile {
			all.Add(t.loss)
		}
	}
	return all.SNR()
}

func (t *Tensor) isFloat() bool { return t.Got.Type.IsFloat() && t.Want.Type.IsFloat() }

func (t *Tensor) prepare(o Options) error {
	if t.Problem != "" {
		return nil
	}
	tol := o.Tolerance
	if t.profile = o.Profile && t.isFloat(); !t.isFloat() {
		tol = tolerance.Tolerance{SignedZero: true} // an integer zero has no sign to get wrong
	}
	t.judge, t.screen = tolerance.NewJudge(t.Got.Type, t.Want.Type, tol, keep), newScreen(t.Want.Type)
	if err := t.Got.open(); err != nil {
		return err
	}
	return t.Want.open()
}

func (t *Tensor) conclude(o Options) {
	if t.Problem != "" {
		return
	}
	t.SNR, t.Equal = t.loss.SNR(), t.Mismatches == 0
	if o.MinSNR == nil || !t.isFloat() {
		return
	}
	// On its own, an SNR takes the place of a bound on each finite value. Beside one, both must hold.
	if !o.Bounded {
		t.Equal = t.NonFinite == 0
	}
	t.LowSNR = t.SNR < *o.MinSNR
	t.Equal = t.Equal && !t.LowSNR
}

// findings are what one chunk adds to its tensor.
type findings struct {
	tolerance.Tally
	loss       stats.Loss
	magnitudes stats.Histogram
}

// walk applies work to each chunk of the chosen tensors. Work returns nil for a chunk that it did not decode.
func walk(ctx context.Context, r parallel.Runner, activity string, tensors []Tensor, chosen func(*Tensor) bool,
	work func(*Tensor, parallel.Chunk, *parallel.Scratch) (*findings, error),
) error {
	extents := make([]parallel.Extent, len(tensors))
	var total int64
	for i := range tensors {
		if t := &tensors[i]; chosen(t) {
			extents[i] = parallel.Extent{Len: t.Len(), Width: max(t.Got.Type.StorageWidth(), t.Want.Type.StorageWidth())}
			total += t.Want.Header().Size()
		}
	}
	showProgress := r.Progress != nil && total > 0
	if showProgress {
		r.Progress.Start(activity, total)
		defer r.Progress.Finish()
	}

	decoded := make([]map[int64]bool, len(tensors))
	err := parallel.Walk(ctx, r.Workers, extents,
		func(c parallel.Chunk, scratch *parallel.Scratch) (*findings, error) {
			return work(&tensors[c.Tensor], c, scratch)
		},
		func(c parallel.Chunk, f *findings) {
			t := &tensors[c.Tensor]
			if showProgress {
				r.Progress.Advance(int64(t.Want.Type.Size(c.Len)))
			}
			if f == nil {
				return
			}
			t.judge.Merge(&t.Tally, &f.Tally)
			t.loss.Add(f.loss)
			t.Magnitudes.Add(f.magnitudes)
			if decoded[c.Tensor] == nil {
				decoded[c.Tensor] = map[int64]bool{}
			}
			decoded[c.Tensor][c.Start] = true
		})
	for i := range tensors {
		tensors[i].decoded = decoded[i]
	}
	return err
}
