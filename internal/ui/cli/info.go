package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

type infoCommand struct {
	input inputFlags
	stats bool
}

func newInfo() *cobra.Command {
	var c infoCommand
	cmd := &cobra.Command{
		Use:   "info IN",
		Short: "List the tensors of a file or a model directory",
		Long: `List the tensors and metadata of a tensor file or a model directory. Only the
headers are read, unless --stats asks for more. As in every command, IN may be
hf://ORG/NAME[@REVISION][/FILE], on the Hugging Face Hub.

A scaled tensor appears once, with its scheme as its type, the shape that it has
when decoded, and the size of its elements and scales together.

The JSON has container, any metadata, and tensors. Each has name, dtype, shape
and bytes, and where they apply:

  shard    its file, in a directory
  layout   that of a scaled tensor
  refusal  why a quantized tensor cannot be decoded
  min, max, zeros, nan, inf
           with --stats; min and max are null if no value is finite`,
		Example: `  narrow info examples/silero-vad.safetensors
  narrow info examples/silero-vad.safetensors --stats --json`,
		Args: arguments(1, "IN"),
		RunE: c.run,
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&c.stats, "stats", false, "read the data for its range, zeros, NaN and Inf")
	cmd.Flags().BoolVar(&c.input.options.Stored, "stored", false, "list elements and scales apart, as the headers do")
	c.input.add(cmd)
	addJSONFlag(cmd)
	return cmd
}

func (c *infoCommand) run(cmd *cobra.Command, args []string) error {
	in, err := c.input.open(cmd, args[0])
	if err != nil {
		return err
	}
	defer in.Close()
	printWarnings(cmd, warning.Each(warning.Undecodable, refusalWarnings(in.Refusals())...))
	listing := report.Listing{Model: in}
	if c.stats {
		if listing.Summaries, err = in.Summarize(cmd.Context(), c.input.runner(cmd)); err != nil {
			return err
		}
		if err := in.Unchanged(); err != nil {
			return err
		}
	}
	return printResult(cmd, listing)
}

// refusalWarnings names the first tensor that cannot be decoded, and counts the rest.
func refusalWarnings(refusals []*model.Fault) []string {
	switch len(refusals) {
	case 0:
		return nil
	case 1:
		return []string{refusals[0].Error()}
	}
	return []string{fmt.Sprintf("%v; %s cannot be decoded", refusals[0], spell.Count(int64(len(refusals)), "tensor"))}
}
