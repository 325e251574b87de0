// Package sweep tries many targets on the weights of one model, to help choose among them.
//
// It leaves the arithmetic to package checkpoint, so that its figures are those that a conversion would report.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/checkpoint"
)

// Options say what to try.
type Options struct {
	parallel.Runner
	Targets    []Target           // if none, the usual ones that the layout can hold
	Layout     *checkpoint.Layout // if nil, that of GGUF or ONNX or else compressed-tensors, or dense for a scheme that it cannot hold
	Only, Skip []string
	Histograms bool
}

// An Outcome is what one target would do.
type Outcome struct {
	Target Target
	Steps  []*checkpoint.Step // for each tensor of the input
	Loss   stats.Loss         // of the converted tensors
	Worst  *checkpoint.Step   // the converted tensor with the lowest SNR, or nil if there is none

	Tensors        int64 // that are converted
	ConvertedBytes int64 // that those take
	BytesOut       int64 // of all the tensors
}

// Bits returns the size of a converted element, with its share of the scales.
func (o *Outcome) Bits() float64 { return 8 * float64(o.ConvertedBytes) / float64(o.Loss.Elements) }

// Run returns an Outcome for each target, and warnings. It fails if no target would convert anything.
func Run(ctx context.Context, in checkpoint.Input, o Options) (outcomes []Outcome, warnings []warning.Warning, err error) {
	if len(o.Targets) == 0 {
		o.Targets = slices.DeleteFunc(usual(), func(t Target) bool { return !o.allows(t) })
	}
	trials := make([]checkpoint.Options, len(o.Targets))
	for i, t := range o.Targets {
		if !o.allows(t) {
			return nil, nil, fmt.Errorf("the %v layout cannot hold %v", *o.Layout, t.Scheme)
		}
		trials[i] = checkpoint.Options{
			Target: t.Target, ScaleRule: t.Rule, Layout: o.layoutOf(in, t), Only: o.Only, Skip: o.Skip,
			Converter: stats.Converter{Overflow: stats.Saturate}, Histograms: o.Histograms, DryRun: true,
		}
	}
	results, err := checkpoint.Try(ctx, in, o.Runner, trials)
	if err != nil {
		return nil, nil, err
	}
	for i, r := range results {
		// A scheme has refused these already. A format would keep them, and leave them out of its SNR.
		if bad := slices.IndexFunc(r.Steps, func(s *checkpoint.Step) bool { return s.Loss.NaN+s.Loss.Inf > 0 }); bad >= 0 {
			return nil, nil, fmt.Errorf("%s: tensor %q holds NaN or Inf; `narrow check` says where, and --skip leaves it out",
				in.Path, r.Steps[bad].Tensor.Name)
		}
		outcomes = append(outcomes, sumUp(o.Targets[i], r))
		for _, w := range r.Warnings {
			if !slices.Contains(warnings, w) {
				warnings = append(warnings, w)
			}
		}
	}
	if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Tensors > 0 }) {
		return nil, nil, nothingToConvert(in, outcomes[0].Steps)
	}
	return outcomes, warnings, nil
}

func (o *Options) allows(t Target) bool {
	return o.Layout == nil || !t.IsScheme() || o.Layout.Holds(t.Scheme)
}

func (o *Options) layoutOf(in checkpoint.Input, t Target) checkpoint.Layout {
	own, isHost := checkpoint.OwnLayout(in.Path)
	switch {
	case o.Layout != nil:
		return *o.Layout
	case isHost && own.Holds(t.Scheme):
		return own
	case isHost, t.IsScheme() && !checkpoint.CompressedTensors.Holds(t.Scheme):
		return checkpoint.Dense
	}
	return checkpoint.CompressedTensors
}

func sumUp(t Target, r checkpoint.Result) Outcome {
	o := Outcome{Target: t, Steps: r.Steps, Loss: r.Loss}
	for _, s := range r.Steps {
		if o.BytesOut += s.BytesOut; !s.Converted() {
			continue
		}
		o.Tensors++
		o.ConvertedBytes += s.BytesOut
		if o.Worst == nil || s.Loss.SNR() < o.Worst.Loss.SNR() {
			o.Worst = s
		}
	}
	return o
}

// nothingToConvert explains by the largest tensor.
func nothingToConvert(in checkpoint.Input, steps []*checkpoint.Step) error {
	if len(steps) == 0 {
		return fmt.Errorf("%s: there are no tensors", in.Path)
	}
	largest := slices.MaxFunc(steps, func(a, b *checkpoint.Step) int { return cmp.Compare(a.BytesIn(), b.BytesIn()) })
	return fmt.Errorf("%s: no target would convert any tensor; the largest, %q, is kept (%s); --only and --layout dense widen the choice",
		in.Path, largest.Tensor.Name, largest.Reason)
}
