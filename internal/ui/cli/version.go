package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

func newVersion() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and the SIMD tier in use",
		Long: `Print the version and the SIMD tier in use.

NARROW_SIMD=scalar, avx2, avx512 or neon caps the tier. The tier changes the
speed and never the output.`,
		Example:           "  narrow version",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return printResult(cmd, currentVersion()) },
	}
	addJSONFlag(cmd)
	return cmd
}

type version struct {
	Version  string `json:"version"`
	SIMD     string `json:"simd"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is set by tools/release, through the linker.
var release string

func currentVersion() version {
	name := cmp.Or(release, moduleVersion(), "devel")
	return version{name, simd.Active.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

// moduleVersion is the tag or commit that the go command built from, if it knew.
func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return ""
}

func (v version) line() string {
	return fmt.Sprintf("narrow %s (simd %s, %s, %s)", v.Version, v.SIMD, v.Go, v.Platform)
}

func (v version) Text(report.Style) string { return v.line() + "\n" }

func (v version) Document() any { return v }
