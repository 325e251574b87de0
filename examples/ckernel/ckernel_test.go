// Package ckernel tests a kernel in C through the vectors and compare commands, as the manual shows.
package ckernel

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/ui/cli"
)

func TestKernelInC(t *testing.T) {
	cc := testenv.Program(t, "cc")
	source, err := filepath.Abs(filepath.Join("src", "to_bf16.c"))
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	narrow(t, 0, "vectors convert f32 vectors --to bf16")

	run(t, cc, "-O2", "-o", "to_bf16", source)
	run(t, "./to_bf16", "vectors/x.bin", "got.bin")
	narrow(t, 0, "compare got.bin vectors/want.bin --from bf16")

	run(t, cc, "-O2", "-DTIES_AWAY", "-o", "to_bf16", source)
	run(t, "./to_bf16", "vectors/x.bin", "got.bin")
	report := narrow(t, 1, "compare got.bin vectors/want.bin --from bf16")
	// The first tie is half of the smallest subnormal.
	if want := "got 9.1835e-41 (0x0001), want 0 (0x0000): off by 1 step"; !strings.Contains(report, want) {
		t.Errorf("the report lacks %q:\n%s", want, report)
	}
	narrow(t, 0, "compare got.bin vectors/want.nearest-away.bin --from bf16")
}

func narrow(t *testing.T, wantStatus int, command string) string {
	t.Helper()
	var output strings.Builder
	if status := cli.Run(strings.Fields(command), &output, &output); status != wantStatus {
		t.Fatalf("narrow %s: status %d, want %d:\n%s", command, status, wantStatus, &output)
	}
	t.Logf("narrow %s\n%s", command, &output)
	return output.String()
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
