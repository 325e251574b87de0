package compare

import (
	"math"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/numeric/tolerance"
)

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
	Diagnosis  *Diagnosis      // under Options.Inputs, if it fails by its mismatches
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

// conclude says whether a tensor is within the tolerance, once its Tally and its SNR are known.
func (t *Tensor) conclude(o *Options) {
	t.Equal = t.Mismatches == 0
	if o.MinSNR == nil || !t.Got.Type.IsFloat() || !t.Want.Type.IsFloat() {
		return
	}
	// On its own, an SNR takes the place of a bound on each finite value. Beside one, both must hold.
	if !o.Bounded {
		t.Equal = t.NonFinite == 0
	}
	t.LowSNR = t.SNR < *o.MinSNR
	t.Equal = t.Equal && !t.LowSNR
}

// A record is all that is kept of a Tensor, since a model may have a million.
type record struct {
	got, want *model.Tensor // nil in a file that has none of the name
	method    *method       // nil if there is a Problem
	tally     tolerance.Packed
	snr       float64
}

// A Result is the comparison of two files. Its tensors with a Problem come first, and the rest in want's order.
type Result struct {
	LeftOut LeftOut

	// These are of all the tensors together.
	AllEqual  bool // each is within the tolerance
	Identical bool // each is [Tensor.Identical]
	Elements  int64
	Problems  map[Problem]int64
	Total     tolerance.Tally // only its counts are set

	options    Options
	records    []record
	diagnoses  map[int]*Diagnosis // by record
	isGotNamed bool               // want is one tensor with no name, so got's stands in
	magnitudes []stats.Histogram  // for each record, under Options.Profile
	loss       stats.Loss         // of the floating-point tensors, under Options.Profile
}

// LeftOut counts the tensors that were not compared. A name that both files have counts once.
type LeftOut struct {
	Only             int64 // by Options.Only
	ActivationScales int64 // because the other file has none
}

// Len returns the number of tensors.
func (r *Result) Len() int { return len(r.records) }

// Tensor returns the comparison of the i'th tensor.
func (r *Result) Tensor(i int) Tensor {
	rec := &r.records[i]
	t := newTensor(rec.got, rec.want)
	if r.isGotNamed {
		t.Name = rec.got.Name
	}
	if t.Problem != "" {
		return t
	}
	t.Tally, t.SNR, t.Diagnosis = rec.method.judge.Unpack(rec.tally), rec.snr, r.diagnoses[i]
	if r.options.Profile {
		t.Magnitudes = r.magnitudes[i]
	}
	t.conclude(&r.options)
	return t
}

// SNR returns that of all the floating-point tensors together, by the rule of [Tensor.Errors].
// They must have been compared with Options.Profile.
func (r *Result) SNR() float64 {
	if r.Total.HasLoneSpecials() {
		return math.Inf(-1)
	}
	return r.loss.SNR()
}

// finish records all that was found in the i'th tensor, and adds it to the totals.
func (r *Result) finish(i int, f *findings) {
	rec := &r.records[i]
	rec.tally, rec.snr = f.Pack(), f.loss.SNR()
	if rec.method.profile {
		r.magnitudes[i] = f.magnitudes
		r.loss.Add(f.loss)
	}
	t := newTensor(rec.got, rec.want)
	t.Tally, t.SNR = f.Tally, rec.snr
	t.conclude(&r.options)
	r.AllEqual, r.Identical = r.AllEqual && t.Equal, r.Identical && t.Identical()
	r.Total.AddCounts(&f.Tally)
}
