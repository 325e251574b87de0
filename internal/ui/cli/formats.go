package cli

import (
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/numeric/ggml"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

func newFormats() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "formats",
		Short: "List the formats, their limits, and the schemes",
		Long: `List the formats and their limits. Epsilon is the step above 1.

Then list the schemes, in which each block of elements shares a scale. Their
bits are those of an element and its share of the scale.

Last come the integer types that only GGUF holds. q4_k_m and q5_k_m are
llama.cpp's mixes of them.

Wherever a format is named, case is ignored and the spellings of torch,
safetensors, ONNX and GLSL work too. Note that e4m3 means e4m3fn, while
float8_e4m3 means e4m3ieee. A name of the form eXmY[bBIAS][fn|fnuz], such as
e8m13, makes a format of your own.

The JSON is a list. Each entry has name, kind (format, scheme or gguf), bits,
max, min_normal, min_subnormal (or null), epsilon, has_inf and has_nan. The last
two kinds have the limits of their elements, and add element, block (rows and
columns, where 0 is all), scale, global_scale and scale_rules.`,
		Example: `  narrow formats
  narrow formats --json`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return printResult(cmd, report.Formats{Formats: narrow.Formats(), Schemes: block.Schemes(), Codecs: ggml.All()})
		},
	}
	addJSONFlag(cmd)
	return cmd
}
