package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/version"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the SIMD tier in use",
		Long: `Print the version and the SIMD tier in use.

NARROW_SIMD=scalar, avx2, avx512 or neon caps the tier. The tier changes the
speed and never the output. Any other word there is an error.

The JSON has version, simd, go and platform.`,
		Example:           "  narrow version",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return printResult(cmd, currentVersion()) },
	}
	addJSONFlag(cmd)
	return cmd
}

type versionReport struct {
	Version  string `json:"version"`
	SIMD     string `json:"simd"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func currentVersion() versionReport {
	return versionReport{version.String(), simd.Active.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (v versionReport) line() string {
	return fmt.Sprintf("narrow %s (simd %s, %s, %s)", v.Version, v.SIMD, v.Go, v.Platform)
}

func (v versionReport) Text(report.Style) string { return v.line() + "\n" }

func (v versionReport) Document() any { return v }
