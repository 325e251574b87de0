package cli

import (
	"strings"
	"testing"
)

func TestDebugger(t *testing.T) {
	for debugger, patterns := range map[string][]string{
		"natvis": {`^<\?xml`, `Name="onnxruntime::MLFloat16"`, `Name="my::Pair&lt;int, 2&gt;"`},
		"GDB":    {`\nimport gdb`, `"c10::Half"`, `"my::Pair<int, 2>"\] = \("e2m1", \[0, 4\], 1, "raw"\)`},
		"lldb":   {`\nimport lldb`, `"half::binary16::f16"`, `"my::Pair<int, 2>"`},
		"delve":  {`def command_narrow`, `narrow\.BF16"`, `"my::Pair<int, 2>"`},
	} {
		out, _ := run(t, 0, "debugger --type Mine=bf16 --type Mine=bfloat16 "+debugger, "--type", "my::Pair<int, 2>=e2m1x2:raw")
		matches(t, out, patterns...)
		if n := strings.Count(out, `"Mine"`); n != 1 {
			t.Errorf("%s: Mine appears %d times, want once", debugger, n)
		}
	}
}

func TestDebuggerRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"":                               `missing the debugger: natvis, gdb, lldb or delve`,
		"windbg":                         `unknown debugger "windbg"; want one of natvis, gdb, lldb, delve`,
		"gdb lldb":                       `unexpected argument "lldb"`,
		"gdb --type Half":                `--type: "Half": want NAME=FORMAT`,
		"gdb --type H=fp8":               `e4m3fn or e5m2`,
		"natvis --type H=f16:x+1":        `FIELD must be a member's name`,
		"gdb --type H=f16 --type H=bf16": `"H" is given twice`,
	} {
		_, message := run(t, exitError, "debugger "+line)
		matches(t, message, want)
	}
}
