package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
	"github.com/narrowfloat/narrow/internal/pipeline/checkpoint"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type convertCommand struct {
	input   inputFlags
	options checkpoint.Options
	page    pageFlag
	verbose bool
}

func newConvert() *cobra.Command {
	var c convertCommand
	cmd := &cobra.Command{
		Use:   "convert IN OUT --to TARGET",
		Short: "Convert or quantize a file or a model, and report the loss",
		Long: `Convert the tensors of IN, write them to OUT, and report what was lost.

A format, such as bf16 or e4m3fn, converts every floating-point tensor. On a
quantized checkpoint it decodes the scaled tensors: --to bf16 dequantizes.

A scheme, such as fp8-block, mxfp4 or nvfp4, quantizes the matrices and adds
their scales. Embeddings, the output head, routers and norms stay as they are.

IN is a Hugging Face model directory, or a file whose extension picks the
container: .safetensors, .gguf, .onnx, .npy, .npz, .csv, .tsv and .txt for a
table of numbers, or .bin and .raw for bare little-endian values.

From .gguf to .gguf, or .onnx to .onnx, only the weights change, and the model
still runs:

  narrow convert llama-bf16.gguf llama-q8_0.gguf --to q8_0
  narrow convert model.onnx model-f16.onnx --to f16

A directory gives a directory, with its config.json and index rewritten and its
other files copied. OUT appears only once it is complete. For a model:

  narrow convert my-model my-model-nvfp4 --to nvfp4
  narrow convert my-model-fp8 my-model-bf16 --to bf16

In the report, SNR is the ratio of signal to rounding noise: higher is better,
and 6 dB is worth one bit. An underflow is a nonzero value that became zero.`,
		Example: `  # Convert every tensor to FP8.
  narrow convert examples/silero-vad.safetensors fp8.safetensors --to e4m3fn

  # Quantize the matrices to NVFP4, and decode them again.
  narrow convert examples/silero-vad.safetensors fp4.safetensors --to nvfp4
  narrow convert fp4.safetensors back.safetensors --to bf16

  # See what MXFP4 would lose, and write nothing.
  narrow convert examples/silero-vad.safetensors --to mxfp4 --dry-run

  # Keep the biases, and any tensor that would fall below 31 dB.
  narrow convert examples/silero-vad.safetensors mixed.safetensors \
      --to e4m3fn --skip '*bias*' --min-snr 31`,
		Args: arguments(1, "IN", "OUT"),
		RunE: c.run,
	}
	o, flags := &c.options, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &o.Target, "to", "the `TARGET`: a format or a scheme;\n\"narrow formats\" lists them",
		parseTarget, targetNames()...)
	addParsedFlag(cmd, &o.Layout, "layout",
		"`LAYOUT` of a scheme: compressed-tensors (default),\ndeepseek, comfy, gpt-oss, or dense (the values\nafter a round trip)",
		parseWord[checkpoint.Layout], checkpoint.LayoutNames(0)...)
	addParsedFlag(cmd, &o.ScaleRule, "scale-rule",
		"`RULE` for MX: even (default), floor, ceil or search;\nfor nvfp4: max (default) or search",
		parseWord[block.ScaleRule], "even", "floor", "ceil", "max", "search")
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
	flags.BoolVar(&o.Force, "force", false, "replace OUT if it exists; a directory only if narrow\nwrote or now replaces every file in it")
	flags.BoolVar(&o.NoSync, "no-sync", false, "do not wait for the disk; for scratch work")
	flags.BoolVar(&o.Compress, "compress", false, "deflate a .npz output")
	flags.BoolVar(&o.Resume, "resume", false, "keep the shards that an earlier run finished")
	addParsedFlag(cmd, &o.Part, "part", "do share `I/N` of a model's shards, I from 0", parsePart)
	c.page.add(cmd)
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
	if err := c.page.check(cmd, c.options.Output, args[0]); err != nil {
		return err
	}
	c.options.Histograms = c.page.wanted()
	c.input.options.ForNarrowing = c.options.Target.Format != narrow.FormatOf[float64]()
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
	r := report.Conversion{
		Input: in.Path, Options: c.options, Result: result,
		SIMD: simd.Active.String(), Elapsed: time.Since(start), Verbose: c.verbose,
	}
	if err := c.page.write(cmd, func() htmlreport.Page { return conversionPage(r, *warningsOf(cmd)) }); err != nil {
		return err
	}
	return printResult(cmd, r)
}

func (c *convertCommand) checkFlags(cmd *cobra.Command) error {
	switch o := c.options; {
	case !cmd.Flags().Changed("to"):
		return errors.New("missing --to TARGET, such as --to bf16, --to e4m3fn or --to nvfp4")
	case o.Output == "" && !o.DryRun:
		return errors.New("missing OUT, which only --dry-run can do without")
	case cmd.Flags().Changed("seed") && o.Converter.Rounding != narrow.Stochastic:
		return errors.New("--seed needs --rounding stochastic")
	case o.MinSNR != nil && o.Converter.SkipErrors:
		return errors.New("--min-snr needs the figures that --no-stats skips")
	case o.Compress && !strings.EqualFold(filepath.Ext(o.Output), ".npz"):
		return errors.New("--compress needs an OUT that ends in .npz")
	case c.page.wanted() && o.Converter.SkipErrors:
		return errors.New("--report needs the figures that --no-stats skips")
	case o.Target.IsScheme():
		return c.checkSchemeFlags(cmd)
	}
	for _, flag := range []string{"layout", "scale-rule"} {
		if cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s is for a scheme, such as mxfp4, and %v is a plain format", flag, c.options.Target)
		}
	}
	return nil
}

func (c *convertCommand) checkSchemeFlags(cmd *cobra.Command) error {
	o, scheme := &c.options, c.options.Target.Scheme
	if cmd.Flags().Changed("overflow") {
		return fmt.Errorf("--overflow is for plain formats; %v scales values into range, and refuses NaN and Inf", scheme)
	}
	if err := (block.Options{ScaleRule: o.ScaleRule}).Validate(scheme); err != nil {
		return fmt.Errorf("--scale-rule: %w", err)
	}
	if rules := scheme.ScaleRules(); o.ScaleRule == 0 && len(rules) > 0 {
		o.ScaleRule = rules[0]
	}
	own, isHost := checkpoint.OwnLayout(cmp.Or(o.Output, cmd.Flags().Arg(0)))
	switch {
	case isHost && !cmd.Flags().Changed("layout") && (o.Output != "" || own.Holds(scheme)):
		o.Layout = own
	case o.Layout.Holds(scheme):
	case o.Output == "" && !cmd.Flags().Changed("layout"):
		o.Layout = checkpoint.Dense
	case !isHost && scheme == block.Q8_0:
		return fmt.Errorf("the %v layout cannot hold %v; use --layout dense, or convert .gguf to .gguf", o.Layout, scheme)
	default:
		return fmt.Errorf("the %v layout cannot hold %v; use --layout %s",
			o.Layout, scheme, english.WordSeries(checkpoint.LayoutNames(scheme), "or"))
	}
	return nil
}

func targetNames() []string {
	names := formatNames()
	for _, s := range block.Schemes() {
		if !slices.Contains(names, s.String()) {
			names = append(names, s.String())
		}
	}
	return names
}

// parseTarget takes mxint8 for the scheme, and not for its element format.
func parseTarget(name string) (checkpoint.Target, error) {
	if scheme, err := block.ParseScheme(name); err == nil {
		return checkpoint.Target{Scheme: scheme}, nil
	}
	format, err := narrow.ParseFormat(name)
	if err != nil {
		var near []string
		for _, s := range block.Schemes() {
			if lower := strings.ToLower(name); len(lower) > 2 && (strings.Contains(s.String(), lower) || strings.HasPrefix(lower, s.String()[:3])) {
				near = append(near, s.String())
			}
		}
		if len(near) > 0 {
			err = fmt.Errorf("%w (for a scheme with scales, use %s)", err, english.WordSeries(near, "or"))
		} else {
			err = fmt.Errorf("%w (`narrow formats` lists the schemes with scales too)", err)
		}
	}
	return checkpoint.Target{Format: format}, err
}

func parsePart(text string) (checkpoint.Part, error) {
	before, after, _ := strings.Cut(text, "/")
	index, errIndex := strconv.Atoi(before)
	count, errCount := strconv.Atoi(after)
	if errIndex != nil || errCount != nil || index < 0 || index >= count {
		return checkpoint.Part{}, fmt.Errorf("%q is not I/N with I from 0 to N-1, such as 0/4", text)
	}
	return checkpoint.Part{Index: index, Count: count}, nil
}

func parseDecibels(text string) (*float64, error) {
	db, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(db) {
		return nil, fmt.Errorf("%q is not a number of decibels, such as 30", text)
	}
	return &db, nil
}
