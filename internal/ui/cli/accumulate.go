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
