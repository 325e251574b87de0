package checkpoint

import (
	"context"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/stats"
	"github.com/narrowfloat/narrow/tensorfile"
)

// Options describe a conversion.
type Options struct {
	Runner
	Output     string // may be empty in a dry run
	Target     narrow.Format
	Converter  stats.Converter
	Only, Skip []string // globs of tensor names; Skip wins
	MinSNR     *float64 // in dB; a tensor that would fall below it is copied
	DryRun     bool     // measure and write nothing
	Force      bool     // replace an existing output
}

// A Result says what a conversion did.
type Result struct {
	Steps    []Step     // in the order of the input
	Loss     stats.Loss // of the converted tensors together
	Warnings []string
}

// Convert writes the input's tensors to o.Output, those that it can and may in the target format.
// If it fails, or ctx ends, it leaves no file behind and an older output as it was.
func Convert(ctx context.Context, in Input, o Options) (Result, error) {
	steps, err := plan(in, o)
	if err != nil {
		return Result{}, err
	}
	j := &job{Options: o, in: in, steps: steps}
	if err := j.checkOutput(); err != nil {
		return Result{}, err
	}
	if o.DryRun || o.MinSNR != nil {
		if err := j.measure(ctx); err != nil {
			return Result{}, err
		}
	}
	if !o.DryRun {
		if err := j.write(ctx); err != nil {
			return Result{}, err
		}
	}

	r := Result{Steps: steps}
	for _, s := range steps {
		if s.Converted() {
			r.Loss.Add(s.Loss)
		}
	}
	r.Warnings = append(j.warnings, lossWarnings(r, o)...)
	return r, nil
}

type job struct {
	Options
	in       Input
	steps    []Step
	measured bool // the steps have their Loss
	warnings []string
}

// checkOutput finds what would stop the writing before any data is read.
func (j *job) checkOutput() error {
	if j.DryRun && j.Output == "" {
		return nil
	}
	if err := CheckOutput(j.Output, j.Force || j.DryRun, j.in.Path); err != nil {
		return err
	}
	err := tensorfile.CanHold(j.Output, outputs(j.steps))
	if err != nil && j.skippingHelps() {
		err = fmt.Errorf("%w, or --skip such tensors", err)
	}
	return err
}

// skippingHelps reports whether the container refuses only some of the conversions, as safetensors does
// for an odd number of FP4 values.
func (j *job) skippingHelps() bool {
	tensors, converts := outputs(j.steps), false
	for i, s := range j.steps {
		if tensorfile.CanHold(j.Output, tensors[i:i+1]) != nil {
			tensors[i] = s.From
		} else if s.Converted() {
			converts = true
		}
	}
	return converts && tensorfile.CanHold(j.Output, tensors) == nil
}

func (j *job) measure(ctx context.Context) error {
	if err := j.pass(ctx, "measuring", nil); err != nil {
		return err
	}
	j.measured = true
	if j.MinSNR == nil {
		return nil
	}
	keepBelow(j.steps, *j.MinSNR)
	return j.checkOutput()
}

func (j *job) write(ctx context.Context) error {
	metadata := j.in.Metadata()
	if _, ok := metadata[quantizationKey]; ok && !quantizationHolds(j.steps) {
		delete(metadata, quantizationKey)
		j.warnings = append(j.warnings, "the metadata key "+quantizationKey+" no longer holds and was dropped")
	}
	w, err := tensorfile.Create(j.Output, outputs(j.steps), metadata)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := j.pass(ctx, "converting", w); err != nil {
		return err
	}
	// A long job gives another program time to make a file of the same name.
	if err := CheckOutput(j.Output, j.Force, j.in.Path); err != nil {
		return err
	}
	j.warnings = append(j.warnings, w.Warnings()...)
	return w.Commit()
}
