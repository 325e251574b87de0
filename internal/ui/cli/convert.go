package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/ui/htmlreport"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type convertCommand struct {
	input           inputFlags
	recipe          recipeFlags
	options         convert.Options
	page            pageFlag
	dryRun, verbose bool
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
mxint8 is both a format and a scheme; as a target it means the scheme.

IN is a Hugging Face model directory, a diffusers pipeline, or a file whose
extension picks the container: .safetensors, .gguf, .onnx, .npy, .npz, .csv,
.tsv and .txt for a table of numbers, .pt, .pth, .ckpt and .bin for PyTorch's
files, or, with --from, .bin and .raw for bare little-endian values.

IN may also be hf://ORG/NAME[@REVISION][/FILE], which is read from the Hugging
Face Hub or its cache. Nothing of it is stored.

A directory gives a directory, with its config.json and index rewritten and its
other files copied, or a .gguf with its tokenizer. From .gguf to .gguf, or .onnx
to .onnx, only the weights change. OUT appears only once it is complete.

  narrow convert my-model my-model-nvfp4 --to nvfp4
  narrow convert my-model my-model.gguf --to q4_k_m
  narrow convert my-model-fp8 my-model-bf16 --to bf16

--set gives some tensors another target. Layers that loaders fuse, such as q, k
and v, must get the same one. For attention in FP8 and the rest in NVFP4:

  narrow convert my-model mixed --to nvfp4 --set '*.self_attn.*=fp8-channel'

A GLOB matches a whole name, with *, ?, [0-3] and [!0-3]. After re: it is a
regular expression for the start of a name.

--calibrate runs a language model on text that it writes itself, and rounds the
weights so that its predictions change least. --bits and --size spend a budget
on the layers that matter most:

  narrow convert my-model best --to nvfp4 --calibrate --bits 5.5

A recipe is a JSON object of up to 64 MiB, with "version": 1 and a key for each
flag that is listed before --recipe, such as "min_snr" (which may be
"-Infinity"). "only", "skip" and "for" are lists, and "set" is a list of
{"match", "to"}. "size" is in bytes, and paths start from the current folder.

In the report, SNR is the ratio of signal to rounding noise: higher is better,
and 6 dB is worth one bit. An underflow is a nonzero value that became zero.
The JSON has input, output, target (keep, without --to), dry_run, simd, seconds
and warnings; layout, scale_rule and set where they apply; and:

  total      elements, bytes_in and bytes_out, of all the data without headers;
             overflow, nan, inf, underflow, snr_db and max_abs_error, of the
             converted tensors. --no-stats makes the last three null
  tensors    for each, those keys and name, shape, from, to and action. That is
             converted or, with a reason, copied, decoded or dropped
  runtimes   for each, a status (loads, fails, wrong or unknown) and why
  directory  complete; the counts shards, written, resumed and pending; and the
             lists copied_files and left_out_files
  bits       what --bits or --size came to, for each quantized weight
  score      with --calibrate, the keys of narrow score and a few more`,
		Example: `  # Convert every tensor to FP8.
  narrow convert examples/silero-vad.safetensors fp8.safetensors --to e4m3fn

  # Quantize the matrices to NVFP4, and decode them again.
  narrow convert examples/silero-vad.safetensors fp4.safetensors --to nvfp4
  narrow convert fp4.safetensors back.safetensors --to bf16

  # See what MXFP4 would lose, and write nothing.
  narrow convert examples/silero-vad.safetensors --to mxfp4 --dry-run

  # Keep the biases, and any tensor that would fall below 31 dB.
  narrow convert examples/silero-vad.safetensors mixed.safetensors \
      --to e4m3fn --skip '*bias*' --min-snr 31

  # Mix two schemes, save that as a recipe, and use it again.
  narrow convert examples/silero-vad.safetensors two.safetensors \
      --to nvfp4 --set '*weight_hh=fp8-channel' --save-recipe recipe.json
  narrow convert examples/silero-vad.safetensors again.safetensors \
      --recipe recipe.json`,
		Args: arguments(1, "IN", "OUT"),
		RunE: c.run,
	}
	o, flags := &c.options, cmd.Flags()
	flags.SortFlags = false
	c.recipe.add(cmd)
	flags.BoolVar(&c.dryRun, "dry-run", false, "measure and report only; OUT may be left out")
	flags.BoolVar(&o.NoStats, "no-stats", false, "skip the error figures, for speed")
	flags.BoolVar(&o.Force, "force", false, "replace OUT if it exists; a directory only if\nnarrow wrote or now replaces every file in it")
	flags.BoolVar(&o.NoSync, "no-sync", false, "do not wait for the disk; for scratch work")
	flags.BoolVar(&o.Compress, "compress", false, "deflate a .npz output")
	flags.BoolVar(&o.Resume, "resume", false, "go on from an earlier run's shards or layers")
	cmd.Flags().Var(parsedValue(c.setPart), "part", "do share `I/N` of a model's shards, I from 0")
	c.page.add(cmd)
	c.input.add(cmd)
	addJSONFlag(cmd)
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "list every tensor, not just the worst")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	start := time.Now()
	r := report.Conversion{Input: args[0], DryRun: c.dryRun, SIMD: simd.Active.String(), Verbose: c.verbose}
	if len(args) > 1 {
		r.Output = args[1]
	}
	recipe, err := c.recipe.read(cmd)
	if err != nil {
		return err
	}
	if r.Output == "" && !c.dryRun {
		return usageError(cmd, errors.New("missing OUT, which only --dry-run can do without"))
	}
	if err := c.page.check(cmd, r.Output, r.Input); err != nil {
		return err
	}

	bar := report.PassBar{Bar: report.ProgressOn(cmd.ErrOrStderr())}
	r.Options = c.options
	r.Options.InputFormat, r.Options.InputShape = c.input.options.Format, c.input.options.Shape
	r.Options.Workers, r.Options.Progress = int(c.input.workers), bar.Show
	r.Options.Histograms, r.Options.Force = c.page.wanted(), c.options.Force || c.dryRun
	plan, err := convert.NewPlan(r.Input, r.Output, recipe, r.Options)
	if err != nil {
		return withFromHint(withUsageHint(cmd, err))
	}
	if r.Recipe = plan.Recipe(); !c.recipe.isSaved(r.Recipe) {
		if err := c.recipe.saved.check(cmd, r.Output, r.Input); err != nil {
			return err
		}
	}
	if estimate := plan.Estimate(); estimate != nil {
		cmd.PrintErr(report.EstimateText(estimate))
	}
	work := plan.Run
	if c.dryRun {
		work = plan.Measure
	}
	ctx, release := catchSignals(cmd.Context())
	r.Result, err = work(ctx)
	release()
	if bar.Clear(); err != nil {
		return err
	}
	r.Recipe, r.Elapsed = r.Result.Recipe, time.Since(start)
	return c.report(cmd, r)
}

func (c *convertCommand) report(cmd *cobra.Command, r report.Conversion) error {
	for _, w := range r.Result.Warnings {
		printWarnings(cmd, warning.Each(warning.Code(w.Code), w.Message))
	}
	if err := c.recipe.save(cmd, r.Recipe); err != nil {
		return err
	}
	if err := c.page.write(cmd, func() htmlreport.Page { return conversionPage(r, *warningsOf(cmd)) }); err != nil {
		return err
	}
	return printResult(cmd, r)
}

func (c *convertCommand) setPart(text string) error {
	before, after, _ := strings.Cut(text, "/")
	part, errPart := strconv.Atoi(before)
	parts, errParts := strconv.Atoi(after)
	if errPart != nil || errParts != nil || part < 0 || part >= parts {
		return fmt.Errorf("%q is not I/N with I from 0 to N-1, such as 0/4", text)
	}
	c.options.Part, c.options.Parts = part, parts
	return nil
}

func parseDecibels(text string) (*float64, error) {
	db, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(db) {
		return nil, fmt.Errorf("%q is not a number of decibels, such as 30", text)
	}
	return &db, nil
}
