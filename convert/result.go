package convert

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// An Action is what becomes of a tensor.
type Action string

// The actions. Each but Converted comes with a reason.
const (
	Converted Action = "converted"
	Copied    Action = "copied"
	// Decoded is for a quantized tensor that is not selected, but whose scheme the output cannot hold.
	Decoded Action = "decoded"
	// Dropped is for an activation scale whose weight is no longer stored as it was.
	Dropped Action = "dropped"
)

// A Step is what becomes of one tensor. A quantized tensor is one, with all its scales.
type Step struct {
	Name     string
	Shape    []int64
	From, To string // each a format, a scheme, or a type such as "i64"
	Action   Action
	Reason   string // why it is not converted, in words for a person

	BytesIn, BytesOut int64
}

// A Result says what a run did, or would do.
type Result struct {
	Tensors     []Outcome // in the order of the input; only those of its own shards, if the run is one part of several
	Total       Loss      // of the converted tensors together
	Layout      string    // in which the schemes are stored, if there are any
	Warnings    []Warning
	Runtimes    []Verdict    // none for a bare file of tensors
	Directory   *Directory   // nil unless the output is one
	Calibration *Calibration // nil without [Recipe.Calibrate]
	// Bits is what a budget came to, as [Recipe.Bits] counts them, or else 0.
	Bits float64
	// Recipe gives the same output again. In place of a budget, it has a rule for each choice.
	Recipe Recipe
}

// An Outcome is the step that a run took for a tensor, and what that cost.
type Outcome struct {
	Step
	// Loss is what converting the tensor cost or, if it was measured and then kept, would have cost.
	Loss       Loss
	Magnitudes Histogram // of the input; see [Options.Histograms]
}

// A Loss is what a conversion did to some values. If nothing was measured, it has no Elements and its SNR is +Inf.
type Loss struct {
	Elements int64
	// SNR is the ratio of signal to rounding noise, in decibels, over the finite inputs. It is +Inf if they are exact.
	// Under [Options.NoStats], it and MaxError are NaN.
	SNR       float64
	MaxError  float64 // the largest absolute error of a finite input
	Overflow  int64   // values that were out of range
	Underflow int64   // nonzero values that became zero
	NaN, Inf  int64   // among the inputs
}

// MarshalJSON spells a figure that is not finite as "Infinity", "-Infinity" or "NaN", since JSON has no such numbers.
func (l Loss) MarshalJSON() ([]byte, error) {
	type fields Loss
	return json.Marshal(struct {
		fields
		SNR, MaxError number
	}{fields(l), number(l.SNR), number(l.MaxError)})
}

// A Histogram counts magnitudes by powers of two.
type Histogram struct {
	Zeros, NonFinite int64
	Low              int
	Counts           []int64 // Counts[i] is the number from 2^(Low+i) up to the next power
}

// A Warning tells of something that did not stop the run, but that its user should know.
type Warning struct {
	Code    string // such as "overflow"; codes keep their meaning
	Message string // may be reworded in any release
}

// A Verdict is what one runtime does with the output.
type Verdict struct {
	Runtime string // as in [Recipe.For]
	// Status is "loads"; "fails", with an error; "wrong", if it loads and computes garbage; or "unknown".
	Status string
	Why    string // for a person; it may be "" if the output loads
}

// A Directory says how far the writing of one has come.
type Directory struct {
	Shards  int // of the model
	Written int // by this run
	Resumed int // of this run's share, that an earlier one had finished
	Pending int // that other parts have yet to finish; 0 once the output is complete
	// DoneByOthers is set if another run of the same plan has completed the output. The Result then has no Tensors.
	DoneByOthers bool

	Copied, LeftOut []string // the files that hold no weights, and those that would no longer be right
}

func stepOf(p *plan.Plan, s plan.Step) Step {
	t := s.Tensor
	from, bytesIn := t.InInput()
	return Step{
		Name: t.Name, Shape: slices.Clone(t.Shape), From: from, To: s.To(),
		Action: Action(s.Action.String()), Reason: string(s.Reason), BytesIn: bytesIn, BytesOut: p.BytesOut(s),
	}
}

func lossOf(l stats.Loss, noStats bool) Loss {
	if noStats {
		return Loss{Elements: l.Elements, SNR: math.NaN(), MaxError: math.NaN(), Overflow: l.Overflow, NaN: l.NaN, Inf: l.Inf}
	}
	return Loss{Elements: l.Elements, SNR: l.SNR(), MaxError: l.MaxError, Overflow: l.Overflow, Underflow: l.Underflow, NaN: l.NaN, Inf: l.Inf}
}

func resultOf(r *pipeline.Result, noStats bool) *Result {
	result := &Result{Tensors: make([]Outcome, len(r.Steps)), Total: lossOf(r.Total(), noStats), Directory: (*Directory)(r.Directory)}
	result.Calibration, result.Bits = calibrationOf(r.Score), r.Bits
	if l := r.Plan.Recipe.Layout; l != nil {
		result.Layout = l.Name
	}
	for n, i := range r.Steps {
		o := Outcome{Step: stepOf(r.Plan, r.Plan.Steps[i]), Loss: lossOf(stats.Loss{}, noStats)}
		if f := r.Figures[i]; f != nil {
			o.Loss, o.Magnitudes = lossOf(f.Loss, noStats), Histogram(f.Magnitudes)
		}
		result.Tensors[n] = o
	}
	for _, w := range r.Warnings {
		result.Warnings = append(result.Warnings, Warning{string(w.Code), w.Message})
	}
	for _, v := range r.Verdicts {
		result.Runtimes = append(result.Runtimes, Verdict{v.Runtime, string(v.Status), v.Why})
	}
	return result
}
