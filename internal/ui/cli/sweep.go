package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/infer/score"
	"github.com/narrowfloat/narrow/internal/inspect/sweep"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type sweepCommand struct {
	input   inputFlags
	options sweep.Options
	page    pageFlag
	verbose bool
	scores  bool
	source  score.Source
}

func newSweep() *cobra.Command {
	var c sweepCommand
	cmd := &cobra.Command{
		Use:   "sweep IN",
		Short: "Measure the size and the error of many formats and schemes",
		Long: `Try several targets on the weights that a scheme would convert, and give the
size, the SNR and the worst tensor for each. IN is a tensor file or a model
directory. Nothing is converted.

SNR is the ratio of signal to rounding noise: higher is better, and 6 dB is
worth one bit. The size is that of the whole model, with what stays dense.
For a language model, --score says better what is lost: see narrow score.

The usual targets are bf16, f16, e4m3fn, the three fp8- schemes, mxfp8, nvfp4
and mxfp4. The default layout is compressed-tensors, or dense for a scheme that
it cannot hold. If some target is a type that only GGUF holds, such as q4_k_m,
every target is tried as it would be in GGUF. NaN or Inf in a weight is an
error.

The JSON is a list with an object for each target. --score adds the keys of
narrow score. A figure is null if the target converts nothing.

  target                  its name
  bytes_out               the size of all the tensors, dense ones included
  bits_per_element        for a converted element, with its share of the scales
  snr_db                  over the converted tensors
  worst, worst_snr_db     the tensor with the lowest SNR, and that SNR
  tensor_count, elements  how many were converted
  overflow                how many values a format had to saturate`,
		Example: `  narrow sweep examples/silero-vad.safetensors

  # What does searching for the best scales gain?
  narrow sweep examples/silero-vad.safetensors --to nvfp4:max,nvfp4`,
		Args: arguments(1, "IN"),
		RunE: c.run,
	}
	o, flags := &c.options, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &o.Targets, "to",
		"a `LIST` of formats and schemes, or SCHEME:RULE for a\nscale rule (default: the usual ones)", c.moreTargets, plan.TargetNames()...)
	flags.StringArrayVar(&o.Only, "only", nil, "try only tensors that match `GLOB`; repeatable")
	flags.StringArrayVar(&o.Skip, "skip", nil, "leave out tensors that match `GLOB`; repeatable")
	addParsedFlag(cmd, &o.Layout, "layout", "choose tensors as convert does for `LAYOUT`", layout.Parse, layout.Names()...)
	flags.BoolVar(&c.scores, "score", false, "also run each result, and rank the targets by KL")
	addSourceFlags(cmd, &c.source)
	c.input.add(cmd)
	c.page.add(cmd)
	addJSONFlag(cmd)
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "also list each tensor's SNR under each target")
	return cmd
}

// moreTargets returns the targets so far, and those of a list that are new.
func (c *sweepCommand) moreTargets(list string) ([]plan.Target, error) {
	targets := c.options.Targets
	for text := range strings.SplitSeq(list, ",") {
		target, err := sweep.ParseTarget(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

func (c *sweepCommand) run(cmd *cobra.Command, args []string) error {
	if i := slices.IndexFunc(sourceFlags, cmd.Flags().Changed); i >= 0 && !c.scores {
		return fmt.Errorf("--%s is for --score", sourceFlags[i])
	} else if c.scores {
		c.options.Score = &c.source
	}
	in, err := c.input.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer in.Close()
	if err := c.page.check(cmd, "", in.Path); err != nil {
		return err
	}
	if in, err = c.options.Subject(in); err != nil {
		return err
	}
	c.options.Runner, c.options.Details = c.input.runner(cmd), c.page.wanted()
	outcomes, warnings, err := sweep.Run(cmd.Context(), in, c.options)
	if err != nil {
		return err
	}
	printWarnings(cmd, warnings)
	if err := c.page.write(cmd, func() htmlreport.Page { return sweepPage(in, outcomes, *warningsOf(cmd)) }); err != nil {
		return err
	}
	return printResult(cmd, report.Sweep{Model: in, Outcomes: outcomes, Warnings: *warningsOf(cmd), Verbose: c.verbose})
}

func sweepPage(in *model.Model, outcomes []sweep.Outcome, warnings []warning.Warning) htmlreport.Page {
	page := htmlreport.Page{Command: htmlreport.Sweep, Input: in.Path, Warnings: warning.Messages(warnings)}
	if scored := outcomes[0].Score; scored != nil {
		page.Facts = append(page.Facts, htmlreport.Fact{Label: "scored on", Value: spell.Count(int64(scored.Tokens), "token")})
	}
	page.Tensors = make([]htmlreport.Tensor, 0, len(in.Tensors))
	for i, t := range in.Tensors {
		page.Tensors = append(page.Tensors, htmlreport.Tensor{
			Name: t.Name, Shape: t.Shape, Type: t.DType(), Bytes: t.StoredSize(),
			Result: func(target int) htmlreport.Result { return sweptResult(&outcomes[target], i) },
		})
	}
	for _, o := range outcomes {
		target := htmlreport.Target{Name: o.Target.String(), Bytes: o.BytesOut, SNR: o.Loss.SNR()}
		if o.Tensors == 0 {
			target.SNR = math.NaN()
		}
		if o.Score != nil {
			target.KL = &o.Score.KL
			if len(o.Score.Activations) > 0 {
				page.Facts = append(page.Facts, htmlreport.Fact{Label: "KL of " + target.Name, Value: "includes quantized activations"})
			}
		}
		page.Targets = append(page.Targets, target)
		for i, d := range o.Details {
			if d.Magnitudes != nil {
				page.Tensors[i].Magnitudes = *d.Magnitudes
			}
		}
	}
	return page
}

func sweptResult(o *sweep.Outcome, tensor int) htmlreport.Result {
	s, d := o.Steps[tensor], o.Details[tensor]
	return pageResult(&convert.Outcome{
		Step: convert.Step{To: s.To(), Action: convert.Action(s.Action.String()), Reason: string(s.Reason), BytesOut: d.BytesOut},
		Loss: convert.Loss{SNR: o.SNRs[tensor], MaxError: d.MaxError, Overflow: d.Overflow, Underflow: d.Underflow},
	})
}
