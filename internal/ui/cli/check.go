package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/audit"
	"github.com/narrowfloat/narrow/internal/pipeline/runtimes"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/internal/ui/task"
)

type checkCommand struct {
	input   inputFlags
	options audit.Options
	choice  []string
	verbose bool
}

func newCheck() *cobra.Command {
	var c checkCommand
	cmd := &cobra.Command{
		Use:   "check IN",
		Short: "Audit a checkpoint for bad values, scales, config and index",
		Long: `Read all of a tensor file or a model directory, and list what is wrong with it.
Exit with status 1 if anything is, or could not be checked. The kinds of
finding are:

  index          the index and the shards disagree, or a shard is unreadable
  config         config.json and the tensors disagree: on the layout, the
                 schemes, which layers are dense, the dtype or the model's size
  missing-scale  a quantized tensor lacks a scale
  scale          a scale is NaN, Inf, negative, of the wrong shape or type,
                 unused, or zero over elements that are not
  fused-scale    layers that loaders fuse differ in global scale or scheme
  nan, inf       a tensor holds such a value, once decoded
  range          with --fits, a value overflows the format after rounding, or a
                 whole tensor would become zero
  runtime        with --for, that runtime fails to run it, or computes garbage
  unchecked      narrow cannot decode a weight or follow the config, or found
                 no values to read

The floating-point parts of a weight that cannot be decoded are still searched
for NaN and Inf; with --fits, such a weight is an error. For a model, the report
ends with the runtimes that load it.

The JSON has ok, findings, runtimes as in convert, and any undecoded tensors.
A finding has kind, message, tensor (empty for the whole model) and, where
values are counted, count.`,
		Example: `  narrow check examples/silero-vad.safetensors

  # Would a cast to f16 overflow?
  narrow check examples/silero-vad.safetensors --fits f16`,
		Args: arguments(1, "IN"),
		RunE: c.run,
	}
	cmd.Flags().SortFlags = false
	addParsedFlag(cmd, &c.options.Fits, "fits", "also demand that values lie in the range of `FORMAT`", narrow.ParseFormat, formatNames()...)
	addForFlag(cmd, &c.choice, "also demand that it loads in each `RUNTIME` of a list")
	c.input.add(cmd)
	addJSONFlag(cmd)
	cmd.Flags().BoolVarP(&c.verbose, "verbose", "v", false, "list every finding")
	return cmd
}

func (c *checkCommand) run(cmd *cobra.Command, args []string) error {
	in, warnings, err := task.AcceptDamage(openModel(cmd, args[0], c.input.options))
	if err != nil {
		return withFromHint(err)
	}
	defer in.Close()
	printWarnings(cmd, warnings)
	c.options.Runner = c.input.runner(cmd)
	c.options.For, _ = runtimes.ParseChoice(c.choice) // the flag has checked it
	result, err := audit.Model(cmd.Context(), in, c.options)
	if err = cmp.Or(in.Unchanged(), err); err != nil {
		return err
	}
	if err := printResult(cmd, report.Audit{Result: result, Verbose: c.verbose}); err != nil {
		return err
	}
	if len(result.Findings) > 0 {
		return errCheckFailed
	}
	return nil
}
