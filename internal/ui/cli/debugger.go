package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/ui/visualizer"
)

func newDebugger() *cobra.Command {
	var types []visualizer.Type
	cmd := &cobra.Command{
		Use:   "debugger natvis|gdb|lldb|delve",
		Short: "Print a file that makes a debugger show narrow floats as numbers",
		Long: `Print a file that makes a debugger show narrow floats as numbers. It knows the
types of ONNX Runtime, PyTorch, Eigen, CUDA, HIP, CUTLASS, ggml, Rust's half
and this library.

  debugger  save as         then
  natvis    narrow.natvis   add it to the Visual Studio project
  gdb       narrow_gdb.py   (gdb) source narrow_gdb.py
  lldb      narrow_lldb.py  (lldb) command script import narrow_lldb.py
  delve     narrow.star     (dlv) source narrow.star

In gdb, lldb and Delve, "narrow EXPRESSION" also prints the bit fields, and
"narrow f16x2 EXPRESSION" reads an integer as the format that it names.

--type adds a type of your own. NAME is its full name. FORMAT may end in a count
of packed values, as in e2m1x2. FIELD is the integer member that holds the bits;
without one, the whole object does.`,
		Example: `  narrow debugger gdb
  narrow debugger lldb --type half_bits=f16
  narrow debugger natvis --type my::Half=f16:bits --type my::Pair=e2m1x2`,
		Args:      arguments(1, "the debugger: natvis, gdb, lldb or delve"),
		ValidArgs: visualizer.Debuggers,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := visualizer.Generate(args[0], types)
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), text)
			return err
		},
	}
	addParsedFlag(cmd, &types, "type", "add the type `NAME=FORMAT[:FIELD]`; repeatable",
		func(text string) ([]visualizer.Type, error) {
			t, err := visualizer.ParseType(text)
			return append(types, t), err
		})
	return cmd
}
