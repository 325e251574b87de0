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

A finite value is ±significand × 2^exponent; biased_exponent and fraction are
the fields as stored. Delve knows only this library's types, and unpacks a
narrow.Array; Visual Studio knows all but those.

--type adds a type of your own, or replaces a built-in one:

  NAME    its full name, such as my::Half or example.com/model.Half
  FORMAT  any built-in format but f64. A count, as in e2m1x2, packs that many
          values into 8, 16, 32 or 64 bits, lowest bits first. FP4 takes 4 bits,
          FP6 a byte, and tf32 the top of 32.
  FIELD   the integer member that holds the bits, or a dotted path to it; __0 in
          a Rust tuple struct. Without one, the whole object must be the bits.`,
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
