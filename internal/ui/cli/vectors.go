package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/inspect/vectors"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/matmul"
)

type vectorsCommand struct {
	conversion vectors.Conversion
	to         string
	shape      []int64
	product    matmul.Options
	epsilon    float64
	force      bool
}

func newVectors() *cobra.Command {
	c := vectorsCommand{epsilon: 1e-6}
	cmd := &cobra.Command{
		Use:   "vectors FUNC FORMAT OUT",
		Short: "Write inputs and expected bits, to test a kernel in any language",
		Long: `Write inputs for a kernel, and the correctly rounded results as want. FUNC is
any function that narrow eval --help lists, or convert, quantize, dot, matmul,
softmax or rmsnorm.

A function's arguments are x, y and z. A second result is named as in
want.exponent, and integers and the results of tests are i32. Arguments of up to
16 bits in all give every combination of codes, with the last changing fastest.
Wider ones give edge values, and then --count seeded cases, at most 2^28.

convert needs --to TARGET. Its edge values include the ties of the target, and
the number of cases is a multiple of 4. For each rounding mode but stochastic it
also writes want.MODE and want.MODE.saturate, such as want.zero.saturate.

The others take rows that are hard in turn: by cancellation, outliers, ties,
zeros and the ends of the range. A tensor may have 2^26 elements.

  FUNC      inputs     --shape      --to      want
  matmul    a, b       128x128x256  f32       a·bᵀ, under --accumulate
  dot       a, b       1024x256     f32       the same, for each pair of rows
  softmax   x          128x256      FORMAT    the softmax of each row
  rmsnorm   x, weight  128x256      FORMAT    x·weight / √(mean(x²) + epsilon)
  quantize  x          128x256      a scheme  the decoded values, in f32

The table has the defaults. Products also get want.exact, which is rounded once.
quantize also gets want.elements, want.scales and any want.global; or
want.blocks, for GGUF's types other than q8_0.

OUT is a .safetensors file or, with no extension, a folder of bare little-endian
arrays (x.bin, want.bin and so on) that need no parser. --force leaves a
folder's other files alone, but refuses one left by another set, such as a y.bin
that would not match the new x.bin.

The JSON has output, cases, exhaustive and tensors.`,
		Example: `  # Raw files, for a float to bfloat16 kernel in C.
  narrow vectors convert f32 bf16-vectors --to bf16

  # Every f16 as FP8, in one file.
  narrow vectors convert f16 fp8-vectors.safetensors --to e4m3fn

  # The tanh of every bf16.
  narrow vectors tanh bf16 tanh.safetensors

  # An FP8 GEMM with the bits of an H100, and a quantizer to NVFP4.
  narrow vectors matmul e4m3fn gemm --shape 64x64x512 --accumulate h100
  narrow vectors quantize bf16 nvfp4-vectors --to nvfp4:max`,
		Args:              arguments(3, "FUNC", "FORMAT", "OUT"),
		ValidArgsFunction: completeFunction(cobra.ShellCompDirectiveDefault, operationsWith("")...),
		RunE:              c.run,
	}
	v, flags := &c.conversion, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &c.to, "to", "the `TARGET`: the results' format, or a scheme",
		func(text string) (string, error) { return text, nil }, formatNames()...)
	addRoundingFlag(cmd, &v.Mode.Rounding)
	addParsedFlag(cmd, &v.Mode.Saturate, "overflow", "`RULE` for want: nonfinite (default) or saturate",
		parseSaturation, "nonfinite", "saturate")
	flags.IntVar(&v.Count, "count", 65536, "add `N` seeded cases for arguments of over\n16 bits")
	addParsedFlag(cmd, &c.shape, "shape", "the `SHAPE` of the rows: ROWSxCOLS, or MxNxK for\nmatmul", parseShape)
	addSumFlags(cmd, &c.product)
	addParsedFlag(cmd, &c.epsilon, "epsilon", "add `X` to the mean square in rmsnorm (default 1e-6)", parseBound)
	flags.Uint64Var(&v.Mode.Seed, "seed", 0, "seed the cases, and stochastic rounding, with `N`")
	flags.BoolVar(&c.force, "force", false, "replace files that exist")
	addJSONFlag(cmd)
	return cmd
}

func parseSaturation(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "nonfinite":
		return false, nil
	case "saturate":
		return true, nil
	}
	return false, errors.New("vectors have a result for every input, so the rule is nonfinite or saturate")
}

func (c *vectorsCommand) run(cmd *cobra.Command, args []string) error {
	if c.conversion.Count < 0 || c.conversion.Count > vectors.MaxCount {
		return usageError(cmd, fmt.Errorf("--count must be from 0 to %d", vectors.MaxCount))
	}
	job, err := c.job(cmd, args[0], args[1])
	if err != nil {
		return err
	}
	ctx, release := catchSignals(cmd.Context())
	set, err := job.Write(ctx, args[2], c.force)
	release()
	if err != nil {
		return err
	}
	for _, flag := range []string{"count", "seed"} {
		seedsRounding := flag == "seed" && c.conversion.Mode.Rounding == narrow.Stochastic
		if set.Exhaustive && cmd.Flags().Changed(flag) && !seedsRounding {
			set.Warnings = append(set.Warnings, "--"+flag+" has no effect, because the cases are every possible input")
		}
	}
	printWarnings(cmd, warning.Each(warning.Output, set.Warnings...))
	return printResult(cmd, report.Vectors{Output: args[2], Job: job, Set: set})
}
