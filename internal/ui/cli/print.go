package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/ui/report"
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
		return report.JSON(out, r.Document(), *warningsOf(cmd))
	}
	_, err = io.WriteString(out, r.Text(report.StyleOf(out)))
	return err
}

// warningsKey finds, in a command's context, the warnings that it has given so far.
type warningsKey struct{}

func withWarnings(ctx context.Context) context.Context {
	return context.WithValue(ctx, warningsKey{}, new([]warning.Warning))
}

func warningsOf(cmd *cobra.Command) *[]warning.Warning {
	return cmd.Context().Value(warningsKey{}).(*[]warning.Warning)
}

// noteWarnings keeps warnings for the JSON document.
func noteWarnings(cmd *cobra.Command, warnings []warning.Warning) {
	*warningsOf(cmd) = append(*warningsOf(cmd), warnings...)
}

// printWarnings prints warnings at once, and keeps them for the JSON document.
func printWarnings(cmd *cobra.Command, warnings []warning.Warning) {
	noteWarnings(cmd, warnings)
	out := cmd.ErrOrStderr()
	for _, w := range warnings {
		fmt.Fprintln(out, report.StyleOf(out).Warning("warning:"), report.Escape(w.Message))
	}
}
