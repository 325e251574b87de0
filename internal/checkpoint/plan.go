package checkpoint

import (
	"github.com/narrowfloat/narrow/internal/stats"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A Reason says why a tensor is copied rather than converted.
type Reason string

// The reasons, in the words that reports use.
const (
	Skipped     Reason = "matched by --skip"
	NotSelected Reason = "not matched by --only"
	NotFloat    Reason = "not floating-point"
	SameFormat  Reason = "already in the target format"
	BelowMinSNR Reason = "would fall below --min-snr"
)

// A Step is what a job does with one tensor.
type Step struct {
	From, To tensorfile.Tensor
	Reason   Reason // empty if the tensor is converted
	// Loss is what converting lost or, if the reason is BelowMinSNR, would have lost.
	Loss stats.Loss
}

// Converted reports whether the tensor is converted rather than copied.
func (s Step) Converted() bool { return s.Reason == "" }

func (s Step) leftOut() bool { return s.Reason == Skipped || s.Reason == NotSelected }

// plan decides from the headers alone what to do with each tensor.
func plan(in Input, o Options) ([]Step, error) {
	only, err := in.Match("--only", o.Only)
	if err != nil {
		return nil, err
	}
	skip, err := in.Match("--skip", o.Skip)
	if err != nil {
		return nil, err
	}
	steps := make([]Step, len(only))
	for i, t := range in.Tensors() {
		s := Step{From: t, To: t}
		switch {
		case skip[i]:
			s.Reason = Skipped
		case len(o.Only) > 0 && !only[i]:
			s.Reason = NotSelected
		case !IsFloat(t):
			s.Reason = NotFloat
		case t.Format == o.Target:
			s.Reason = SameFormat
		default:
			s.To.Format, s.To.DType = o.Target, o.Target.String()
		}
		steps[i] = s
	}
	return steps, refuseQuantized(in.Path, steps)
}

// keepBelow turns each measured conversion that falls short of minSNR into a copy.
func keepBelow(steps []Step, minSNR float64) {
	for i, s := range steps {
		if good := s.Loss.SNR() >= minSNR; s.Converted() && !good {
			steps[i].To, steps[i].Reason = s.From, BelowMinSNR
		}
	}
}

// outputs returns the tensors that the steps write.
func outputs(steps []Step) []tensorfile.Tensor {
	tensors := make([]tensorfile.Tensor, len(steps))
	for i, s := range steps {
		tensors[i] = s.To
	}
	return tensors
}
