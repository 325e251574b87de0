//go:build linux && cgo

package kerneltest_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

func TestAFaultInCNamesItsCaseAndSeed(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program")
	}
	testenv.Program(t, "cc")
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "test", "-vet=off", "./testdata/crash")
	cmd.Env = append(os.Environ(), "KERNELTEST_SEED=42")
	output, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("the kernel passed:\n%s", output)
	}
	mustMatch(t, string(output), `signal arrived during cgo execution\s+goroutine .*length 5, ordinary values; replay with KERNELTEST_SEED=42`)
}
