package cli

import (
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/checkpoint"
	"github.com/narrowfloat/narrow/internal/report"
)

type infoCommand struct {
	input inputFlags
	stats bool
}

func newInfo() *cobra.Command {
	var c infoCommand
	cmd := &cobra.Command{
		Use:   "info IN",
		Short: "List the tensors of a file",
		Long: `List the tensors and metadata of a .safetensors, .npy, .bin or .raw file.
Only the header is read, unless --stats asks for more.`,
		Example: `  narrow info examples/silero-vad.safetensors
  narrow info examples/silero-vad.safetensors --stats --json`,
		Args: arguments(1, "IN"),
		RunE: c.run,
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&c.stats, "stats", false, "read the data for its range, zeros, NaN and Inf")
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
	listing := report.Listing{Container: in.Container(), Tensors: in.Tensors(), Metadata: in.Metadata()}
	if c.stats {
		if listing.Summaries, err = checkpoint.Summarize(cmd.Context(), in, c.input.runner(cmd)); err != nil {
			return err
		}
	}
	return printResult(cmd, listing)
}
