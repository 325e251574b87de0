package mathfn

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/numeric/element"
	"github.com/narrowfloat/narrow/internal/numeric/soft"

	"github.com/narrowfloat/narrow"
)

// inMPFR reads lines of an operation, a width, a rounding and arguments, and prints the results.
const inMPFR = `
import sys, gmpy2 as mp
modes = [mp.RoundToNearest, None, mp.RoundToZero, mp.RoundUp, mp.RoundDown]
for line in sys.stdin:
    name, width, mode, *args = line.split()
    args = [mp.mpfr(float.fromhex(a)) for a in args]
    context = mp.ieee(int(width))
    context.round = modes[int(mode)]
    print(float(context.div(1, *args) if name == "recip" else getattr(context, name)(*args)).hex())
`

func TestRoundedArithmeticEqualsMPFR(t *testing.T) {
	python, r := testenv.Python(t, "gmpy2"), rand.New(rand.NewPCG(1, 2))
	var cases bytes.Buffer
	var got []float64
	for _, c := range []struct {
		name      string
		op        *Operation
		arguments int
	}{
		{"add", RoundedAdd, 2}, {"sub", RoundedSub, 2}, {"mul", RoundedMul, 2}, {"div", RoundedDiv, 2},
		{"recip", RoundedRecip, 1}, {"sqrt", RoundedSqrt, 1}, {"fma", RoundedFMA, 3},
	} {
		for trial := range 3000 {
			f := []soft.Format{soft.F16, soft.F32, soft.F64}[trial%3]
			mode := []soft.Rounding{soft.ToNearestEven, soft.ToZero, soft.ToPositiveInf, soft.ToNegativeInf}[trial%4]
			edges := element.Packed(narrow.Format(f)).Edges()
			fmt.Fprint(&cases, c.name, " ", f.Width(), " ", mode)
			var a [3]float64
			for i := range c.arguments {
				a[i] = [...]float64{f.Decode(r.Uint64()), f.Decode(edges[r.IntN(len(edges))]), float64(r.IntN(5) - 2), -a[0]}[r.IntN(4)]
				fmt.Fprintf(&cases, " %x", a[i])
			}
			fmt.Fprintln(&cases)
			got = append(got, f.Decode(c.op.Round(f, soft.Mode{Rounding: mode}, a[0], a[1], a[2])))
		}
	}
	lines := strings.Split(cases.String(), "\n")
	cmd := exec.CommandContext(t.Context(), python, "-c", inMPFR)
	cmd.Stdin = &cases
	output, err := cmd.CombinedOutput()
	results := strings.Fields(string(output))
	if err != nil || len(results) != len(got) {
		t.Fatalf("%v\n%s", err, output[max(len(output)-500, 0):])
	}
	for i, text := range results {
		var want float64
		if _, err := fmt.Sscan(text, &want); err != nil {
			t.Fatal(err)
		}
		if math.Float64bits(got[i]) != math.Float64bits(plainNaN(want)) {
			t.Fatalf("%s: got %x, want %x", lines[i], got[i], want)
		}
	}
}
