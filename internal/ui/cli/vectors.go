package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/inspect/vectors"
	"github.com/narrowfloat/narrow/internal/numeric/mathnames"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type vectorsCommand struct {
	conversion vectors.Conversion
	force      bool
}

func newVectors() *cobra.Command {
	var c vectorsCommand
	cmd := &cobra.Command{
		Use:   "vectors FUNC FORMAT OUT",
		Short: "Write inputs and expected bits, to test a kernel in any language",
		Long: `Write test vectors for a function in FORMAT: its arguments as x, y and z, and
the correctly rounded results as want. A second result is named as in
want.exponent, and integers are i32. FUNC is convert, or any function that
narrow eval --help lists.

convert needs --to TARGET. For each rounding mode but stochastic it also writes
want.MODE and want.MODE.saturate, such as want.zero.saturate.

Arguments of up to 16 bits in all give every combination of codes, in order.
Wider ones give edge values, and then --count seeded cases.

OUT is a .safetensors file or, with no extension, a folder of bare little-endian
arrays (x.bin, want.bin and so on) that need no parser.`,
		Example: `  # Raw files, for a float to bfloat16 kernel in C.
  narrow vectors convert f32 bf16-vectors --to bf16

  # Every f16 as FP8, in one file.
  narrow vectors convert f16 fp8-vectors.safetensors --to e4m3fn

  # The tanh of every bf16.
  narrow vectors tanh bf16 tanh.safetensors`,
		Args:              arguments(3, "FUNC", "FORMAT", "OUT"),
		ValidArgsFunction: completeFunction(cobra.ShellCompDirectiveDefault, "convert"),
		RunE:              c.run,
	}
	v, flags := &c.conversion, cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &v.To, "to", "the `TARGET` format of convert", narrow.ParseFormat, formatNames()...)
	addRoundingFlag(cmd, &v.Mode.Rounding)
	addParsedFlag(cmd, &v.Mode.Saturate, "overflow", "`RULE` for want: nonfinite (default) or saturate",
		parseSaturation, "nonfinite", "saturate")
	flags.IntVar(&v.Count, "count", 65536, "add `N` seeded cases for arguments of over\n16 bits")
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

func (c *vectorsCommand) job(cmd *cobra.Command, function, format string) (_ vectors.Job, err error) {
	if strings.EqualFold(function, "convert") {
		if !cmd.Flags().Changed("to") {
			return nil, usageError(cmd, errors.New("missing --to TARGET, such as --to bf16 or --to e4m3fn"))
		}
		c.conversion.From, err = narrow.ParseFormat(format)
		return c.conversion, err
	}
	fn, f, err := functionInFormat(function, format)
	if _, unknown := errors.AsType[mathnames.UnknownError](err); unknown {
		err = fmt.Errorf("%w, and convert", err)
	}
	if err != nil {
		return nil, err
	}
	for _, flag := range []string{"to", "rounding", "overflow"} {
		if cmd.Flags().Changed(flag) {
			return nil, fmt.Errorf("--%s is for convert; %s rounds to nearest even in %v, and does not saturate", flag, fn.Name, f)
		}
	}
	return vectors.Evaluation{Function: fn, Format: f, Count: c.conversion.Count, Seed: c.conversion.Mode.Seed}, nil
}
