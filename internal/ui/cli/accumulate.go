package cli

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/matmul"
)

func addAccumulateFlag(cmd *cobra.Command, to *matmul.Accumulation, usage string) {
	var names []string
	for _, a := range matmul.Accumulations() {
		names = append(names, a.String())
	}
	addParsedFlag(cmd, to, "accumulate", usage+":\n"+english.WordSeries(names, "or"), parseWord[matmul.Accumulation], names...)
}

// addSumFlags adds the flags that say how a matrix product is summed.
func addSumFlags(cmd *cobra.Command, o *matmul.Options) {
	addAccumulateFlag(cmd, &o.Accumulate, "sum products by `MODE` (default f32)")
	cmd.Flags().IntVar(&o.Promote, "promote", 0, "move a GPU's sum into an f32 one after every\n`N` products")
}
