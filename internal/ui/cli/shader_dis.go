package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/spirv/dis"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

func newShaderDis() *cobra.Command {
	var source shaderFlags
	style := dis.Style(dis.Assembly)
	cmd := &cobra.Command{
		Use:   "dis IN",
		Short: "List the instructions of a shader",
		Long: `List the instructions of a SPIR-V module, as spirv-dis --raw-id prints them or,
with --style glslang, as glslang -H does. A GLSL source is compiled first.`,
		Example: "  narrow shader dis internal/gpu/spirv/dis/testdata/sample.spv",
		Args:    arguments(1, "IN"),
		RunE: func(cmd *cobra.Command, args []string) error {
			data, err := source.read(cmd, args[0])
			if err != nil {
				return err
			}
			module, err := spirv.Parse(data)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return style(cmd.OutOrStdout(), module, escapeSource)
		},
	}
	source.add(cmd)
	addParsedFlag(cmd, &style, "style", "`TOOL`: spirv-dis (default) or glslang", parseStyle, "spirv-dis", "glslang")
	return cmd
}

func parseStyle(name string) (dis.Style, error) {
	switch strings.ToLower(name) {
	case "spirv-dis":
		return dis.Assembly, nil
	case "glslang":
		return dis.Glslang, nil
	}
	return nil, fmt.Errorf("unknown style %q; want spirv-dis or glslang", name)
}

// escapeSource leaves tabs and the ends of lines alone, because a module's strings may hold its source.
func escapeSource(s string) string {
	var b strings.Builder
	for line := range strings.Lines(s) {
		text := strings.TrimSuffix(strings.TrimSuffix(line, "\r\n"), "\n")
		cells := strings.Split(text, "\t")
		for i, cell := range cells {
			cells[i] = report.Escape(cell)
		}
		b.WriteString(strings.Join(cells, "\t") + line[len(text):])
	}
	return b.String()
}
