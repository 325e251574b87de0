package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/report"
	"github.com/narrowfloat/narrow/internal/simd"
	"github.com/narrowfloat/narrow/internal/stats"
)

// schemes are the targets that come with scales. As a target, mxint8 is the scheme and not its element format.
var schemes = []string{
	"fp8-tensor", "fp8-channel", "fp8-block", "mxfp8", "mxfp8-e5m2", "mxfp6-e2m3", "mxfp6-e3m2", "mxfp4", "mxint8",
	"nvfp4", "q8_0",
}

type convertCommand struct {
	input   inputFlags
	options checkpoint.Options
	verbose bool
}

func newConvert() *cobra.Command {
	var c convertCommand
	cmd := &cobra.Command{
		Use:   "convert IN OUT --to FORMAT",
		Short: "Convert tensors to another format, and report what was lost",
		Long: `Convert the floating-point tensors of IN to another format, write them to OUT,
and report what was lost. Integer and bool tensors are copied.

The extensions pick the containers: .safetensors, .npy, or .bin and .raw for
bare little-endian values. OUT appears only once it is complete.

In the report, SNR is the ratio of signal to rounding noise: higher is better,
and 6 dB is worth one bit. An underflow is a nonzero value that became zero.`,
		Example: `  # Convert every tensor to FP8.
  narrow convert examples/silero-vad.safetensors fp8.safetensors --to e4m3fn

  # See what FP4 would lose, and write nothing.
  narrow convert examples/silero-vad.safetensors --to e2m1 --dry-run

  # Keep the biases, and any tensor that would fall below 31 dB.
  narrow convert examples/silero-vad.safetensors mixed.safetensors \
      --to e4m3fn --skip '*bias*' --min-snr 31`,
		Args: arguments(1, "IN", "OUT"),
		RunE: c.run,
	}
	o, flags := &c.options, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &o.Target, "to", "the target `FORMAT`, such as f16, bf16 or e4m3fn;\n\"narrow formats\" lists them",
		parseTarget, targetNames()...)
	addRoundingFlag(cmd, &o.Converter.Rounding)
	flags.Uint64Var(&o.Converter.Seed, "seed", 0, "seed stochastic rounding with `N`")
	addParsedFlag(cmd, &o.Converter.Overflow, "overflow",
		"`RULE` for a value out of range: auto (default: clamp\nand warn), saturate (clamp, Inf too), nonfinite\n"+
			"(give Inf or NaN) or error",
		parseWord[stats.Overflow], "auto", "saturate", "nonfinite", "error")
	flags.StringArrayVar(&o.Only, "only", nil, "convert only tensors that match `GLOB`; repeatable")
	flags.StringArrayVar(&o.Skip, "skip", nil, "copy tensors that match `GLOB` unchanged; repeatable")
	addParsedFlag(cmd, &o.MinSNR, "min-snr", "copy any tensor whose SNR would fall below `DB`", parseDecibels)
	flags.BoolVar(&o.DryRun, "dry-run", false, "measure and report only; OUT may be left out")
	flags.BoolVar(&o.Converter.SkipErrors, "no-stats", false, "skip the error figures, for speed")
	flags.BoolVar(&o.Force, "force", false, "replace OUT if it exists")
	c.input.add(cmd)
	addJSONFlag(cmd)
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "list every tensor, not just the worst")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	start := time.Now()
	if len(args) > 1 {
		c.options.Output = args[1]
	}
	if err := c.checkFlags(cmd); err != nil {
		return usageError(cmd, err)
	}
	c.input.options.Stored = true // the conversion does not decode scaled tensors
	in, err := c.input.open(cmd, args[0])
	if err != nil {
		return err
	}
	closeInput := sync.OnceFunc(func() { in.Close() })
	defer closeInput()

	c.options.Runner = c.input.runner(cmd)
	ctx, release := catchSignals(cmd.Context())
	context.AfterFunc(ctx, closeInput) // ends a long read, such as the first of an array in Fortran order
	result, err := checkpoint.Convert(ctx, in, c.options)
	release()
	if err != nil {
		return err
	}
	printWarnings(cmd, result.Warnings)
	return printResult(cmd, report.Conversion{
		Input: in.Path, Options: c.options, Result: result,
		SIMD: simd.Active.String(), Elapsed: time.Since(start), Verbose: c.verbose,
	})
}

func (c *convertCommand) checkFlags(cmd *cobra.Command) error {
	switch o := c.options; {
	case !cmd.Flags().Changed("to"):
		return errors.New("missing --to FORMAT, such as --to bf16 or --to e4m3fn")
	case o.Output == "" && !o.DryRun:
		return errors.New("missing OUT, which only --dry-run can do without")
	case cmd.Flags().Changed("seed") && o.Converter.Rounding != narrow.Stochastic:
		return errors.New("--seed needs --rounding stochastic")
	case o.MinSNR != nil && o.Converter.SkipErrors:
		return errors.New("--min-snr needs the figures that --no-stats skips")
	}
	return nil
}

func isScheme(name string) bool { return slices.Contains(schemes, strings.ToLower(name)) }

func targetNames() []string { return slices.DeleteFunc(formatNames(), isScheme) }

func parseTarget(name string) (narrow.Format, error) {
	if isScheme(name) {
		return narrow.Format{}, fmt.Errorf("%s is a scheme with scales, and this version converts to plain formats only: %s",
			strings.ToLower(name), strings.Join(targetNames(), ", "))
	}
	return narrow.ParseFormat(name)
}

func parseDecibels(text string) (*float64, error) {
	db, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(db) {
		return nil, fmt.Errorf("%q is not a number of decibels, such as 30", text)
	}
	return &db, nil
}
