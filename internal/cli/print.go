package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/report"
)

// A result is what a command prints on stdout.
type result interface {
	Text(report.Style) string
	Document() any
}

func addJSONFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("json", false, "print the result as one JSON document")
}

// printResult prints the result of a command that has called addJSONFlag.
func printResult(cmd *cobra.Command, r result) error {
	asJSON, err := cmd.Flags().GetBool("json")
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if asJSON {
		return report.JSON(out, r.Document())
	}
	_, err = io.WriteString(out, r.Text(report.StyleOf(out)))
	return err
}

func printWarnings(cmd *cobra.Command, warnings []string) {
	out := cmd.ErrOrStderr()
	for _, warning := range warnings {
		fmt.Fprintln(out, report.StyleOf(out).Warning("warning:"), report.Escape(warning))
	}
}
