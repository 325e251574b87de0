// Package compare streams two tensor files side by side, in fixed memory, and says where they differ.
//
// Equal bytes in the same format are never decoded, unless another part of their tensor differs:
// then a second pass reads them again, for the signal of its SNR.
package compare

import (
	"context"
	"slices"

	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/parallel"
	"github.com/narrowfloat/narrow/internal/stats"
	"github.com/narrowfloat/narrow/internal/tolerance"
)

// keep is the number of first mismatches recorded for each tensor.
const keep = 5

// Options says what to compare, and how strictly. Tensors of integers are always compared exactly.
type Options struct {
	parallel.Runner
	Tolerance tolerance.Tolerance
	MinSNR    *float64 // if set, what a tensor must reach
	Only      []string
	// Profile decodes equal bytes too, for the Magnitudes of every tensor and for [SNR].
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

// Files compares the tensors of got with those of want. Those with a Problem come first in the
// result, and the rest in want's order.
func Files(ctx context.Context, got, want checkpoint.Input, o Options) ([]Tensor, error) {
	tensors, err := pair(got, want, o.Only)
	if err != nil {
		return nil, err
	}
	for i := range tensors {
		if err := tensors[i].prepare(got, want, o); err != nil {
			return nil, err
		}
	}

	paired := func(t *Tensor) bool { return t.Problem == "" }
	if err := walk(ctx, o.Runner, "comparing", tensors, paired, (*Tensor).compareChunk); err != nil {
		return nil, err
	}
	noisy := func(t *Tensor) bool { return t.loss.MaxError > 0 && !t.profile }
	if err := walk(ctx, o.Runner, "measuring", tensors, noisy, (*Tensor).measureChunk); err != nil {
		return nil, err
	}
	for i := range tensors {
		tensors[i].conclude(o)
	}
	return tensors, nil
}

// AllEqual reports whether every tensor is within the tolerance.
func AllEqual(tensors []Tensor) bool {
	return !slices.ContainsFunc(tensors, func(t Tensor) bool { return !t.Equal })
}

// SNR returns that of all the floating-point tensors together. They must have been compared with Options.Profile.
func SNR(tensors []Tensor) float64 {
	var all stats.Loss
	for i := range tensors {
		if tensors[i].profile {
			all.Add(tensors[i].loss)
		}
	}
	return all.SNR()
}

func (t *Tensor) isFloat() bool { return t.Got.Type.IsFloat() && t.Want.Type.IsFloat() }

func (t *Tensor) prepare(got, want checkpoint.Input, o Options) error {
	if t.Problem != "" {
		return nil
	}
	tol := o.Tolerance
	if t.profile = o.Profile && t.isFloat(); !t.isFloat() {
		tol = tolerance.Tolerance{SignedZero: true} // an integer zero has no sign to get wrong
	}
	t.judge = tolerance.NewJudge(t.Got.Type, t.Want.Type, tol, keep)
	if err := t.Got.open(got); err != nil {
		return err
	}
	return t.Want.open(want)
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
	if tol := o.Tolerance; tol.Steps == 0 && tol.Abs == 0 && tol.Rel == 0 {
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
			total += t.Want.Size()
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
