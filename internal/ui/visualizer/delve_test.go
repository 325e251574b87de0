package visualizer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

const goSubjects = `
f16 1 narrow.F16
bf16 1 narrow.BF16
e4m3fn 1 narrow.E4M3FN
e4m3fnuz 1 narrow.E4M3FNUZ
e5m2 1 narrow.E5M2
e5m2fnuz 1 narrow.E5M2FNUZ
e8m0 1 narrow.E8M0
e2m3 1 narrow.E2M3
e3m2 1 narrow.E3M2
e2m1 1 narrow.E2M1
e2m1 2 Pair
f16 2 Halves
mxint8 1 Fixed
tf32 1 Tf32
e3m4 1 Größe
e4m3ieee 1 Nested
e4m3b11fnuz 1 B11
ue4m3 1 Scale`

var ownGoTypes = []string{
	"main.Pair=e2m1x2", "main.Halves=f16x2", "main.Fixed=mxint8", "main.Tf32=tf32", "main.Größe=e3m4:maß",
	"main.Nested=e4m3ieee:raw.bits", "main.B11=e4m3b11fnuz", "main.Scale=ue4m3", "main.Misspelt=f16:bist", awkwardName + "=f16",
}

// goProgram builds testdata/program.go, with the words of each subject i in the array a<i>.
func goProgram(t *testing.T, list []subject) string {
	t.Helper()
	var arrays strings.Builder
	for i, s := range list {
		fmt.Fprintf(&arrays, "var a%d = filled[%s](%#v)\n", i, s.name, s.words)
	}
	source, err := os.ReadFile("testdata/program.go")
	check(t, err)
	path := save(t, "main.go", string(source)+arrays.String())
	program := filepath.Join(filepath.Dir(path), "program")
	output(t, "go", "build", "-gcflags=-N -l", "-o", program, path)
	return program
}

func inDelve(t *testing.T, program string, commands ...string) string {
	t.Helper()
	script := save(t, "narrow.star", generate(t, "delve", ownGoTypes...))
	commands = append([]string{"source " + script, "break main.stop", "continue", "up"}, commands...)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "dlv"), "exec", "--allow-non-terminal-interactive", program)
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir(), "TERM=dumb")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\nexit\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("dlv: %v\n%.3000s", err, out)
	}
	return strings.ReplaceAll(string(out), "(dlv) ", "")
}

func TestGoProgram(t *testing.T) {
	t.Parallel()
	list := subjects(t, goSubjects)
	program := goProgram(t, list)

	t.Run("codes in Delve", func(t *testing.T) {
		dashes := "source " + save(t, "dashes.star", `print("----")`)
		commands := []string{dashes}
		for i, s := range list {
			for j := range s.words {
				commands = append(commands, fmt.Sprintf("narrow a%d[%d]", i, j))
			}
		}
		compare(t, inDelve(t, program, append(commands, dashes)...), list, sameText)
	})

	t.Run("everyday Delve", func(t *testing.T) {
		out := inDelve(t, program, "narrow", "narrow slice[1:3]", "narrow nowhere", "config max-array-values 2", "narrow slice", "narrow fp6",
			"config max-array-values 5000", "narrow long", "down", "narrow argument", "narrow inRegisters")
		hasLines(t, out, "one = 1.5", "slice = [1.5, -inf, 5.9604645e-08, nan]", "matrix = [[448, -0], [0.001953125, nan]]",
			`layer = *{Name: "fc", Scale: 1.5, Weights: [1.5, -inf], Next: nil}`, `byName = ["a": 1.5]`, "boxed = 1.5", "empty = []",
			"fp4 = e2m1 [0.5, 1, -6]", "fp6 = e2m3 [0.125, -7.5, 1, 2]", "tf32 = tf32 [1.5]", "misspelt = {bits: 15360}", "integer = 15360",
			"[-inf, 5.9604645e-08]", "could not find symbol value for nowhere", "[1.5, -inf, ...+2 more]", "e2m3 [0.125, -7.5, ...+2 more]",
			"f16 ["+strings.Repeat("0, ", 999)+"2]", "1.5", "  bits = 0x3e00", "e2m1 [0.5, 1, -6]")
	})

	t.Run("a raw integer in Delve", func(t *testing.T) {
		hasLines(t, inDelve(t, program, "narrow f16 integer", "narrow e5m2x2 integer"), "1", "  bits = 0x3c00", "(0, 1)")
	})

	t.Run("a name stays text", func(t *testing.T) {
		hasLines(t, inDelve(t, program, "source "+save(t, "names.star", `print("\n".join(TYPES.keys()))`)), "main.Misspelt", awkwardName)
	})

	t.Run("gdb", func(t *testing.T) {
		hasLines(t, inGDB(t, program, "main.stop", nil, "print one", "print matrix"), "= 1.5", "= {{448, -0}, {0.001953125, nan}}")
	})
}
