package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/report"
	"github.com/narrowfloat/narrow/internal/vectors"
)

type vectorsCommand struct {
	conversion vectors.Conversion
	force      bool
}

func newVectors() *cobra.Command {
	var c vectorsCommand
	cmd := &cobra.Command{
		Use:   "vectors convert FORMAT OUT --to TARGET",
		Short: "Write inputs and expected bits, to test a kernel in any language",
		Long: `Write test vectors for converting FORMAT to TARGET: the inputs as x, and the
expected results as want. For each rounding mode but stochastic there are also
want.MODE and want.MODE.saturate, such as want.zero.saturate.

A FORMAT of up to 16 bits gives every code, in order. A wider one gives the edge
values of both formats, the ties of TARGET, and --count seeded cases.

OUT is a .safetensors file or, with no extension, a folder of bare little-endian
arrays (x.bin, want.bin and so on) that need no parser.`,
		Example: `  # Raw files, for a float to bfloat16 kernel in C.
  narrow vectors convert f32 bf16-vectors --to bf16

  # Every f16 as FP8, in one file.
  narrow vectors convert f16 fp8-vectors.safetensors --to e4m3fn`,
		Args:              arguments(3, "FUNC", "FORMAT", "OUT"),
		ValidArgsFunction: completeVectors,
		RunE:              c.run,
	}
	v, flags := &c.conversion, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &v.To, "to", "the `TARGET` format", narrow.ParseFormat, formatNames()...)
	addRoundingFlag(cmd, &v.Mode.Rounding)
	addParsedFlag(cmd, &v.Mode.Saturate, "overflow", "`RULE` for want: nonfinite (default) or saturate",
		parseSaturation, "nonfinite", "saturate")
	flags.IntVar(&v.Count, "count", 65536, "add `N` seeded cases for a FORMAT of over\n16 bits")
	flags.Uint64Var(&v.Mode.Seed, "seed", 0, "seed the cases, and stochastic rounding, with `N`")
	flags.BoolVar(&c.force, "force", false, "replace files that exist")
	addJSONFlag(cmd)
	return cmd
}

func completeVectors(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	switch len(args) {
	case 0:
		return []string{"convert"}, cobra.ShellCompDirectiveNoFileComp
	case 1:
		return formatNames(), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveDefault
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

func (c *vectorsCommand) run(cmd *cobra.Command, args []string) (err error) {
	function, format, output := args[0], args[1], args[2]
	switch {
	case function != "convert":
		return usageError(cmd, fmt.Errorf("unknown function %q; want convert", function))
	case !cmd.Flags().Changed("to"):
		return usageError(cmd, errors.New("missing --to TARGET, such as --to bf16 or --to e4m3fn"))
	case c.conversion.Count < 0 || c.conversion.Count > vectors.MaxCount:
		return usageError(cmd, fmt.Errorf("--count must be from 0 to %d", vectors.MaxCount))
	}
	if c.conversion.From, err = narrow.ParseFormat(format); err != nil {
		return err
	}

	ctx, release := catchSignals(cmd.Context())
	set, err := c.conversion.Write(ctx, output, c.force)
	release()
	if err != nil {
		return err
	}
	printWarnings(cmd, set.Warnings)
	return printResult(cmd, report.Vectors{Output: output, Conversion: c.conversion, Set: set})
}
