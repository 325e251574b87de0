package cli

import (
	"os"
	"os/exec"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

func TestTransformersLoadsMixedPrecision(t *testing.T) {
	if testing.Short() {
		t.Skip("an emulated test binary cannot start itself")
	}
	self, err := os.Executable()
	check(t, err)
	load := func(t *testing.T, python, major string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), python, "testdata/load_mixed.py", self, major, t.TempDir())
		cmd.Env = append(os.Environ(), asCommand+"=1")
		output, err := cmd.CombinedOutput()
		t.Logf("%s", output)
		check(t, err)
	}
	t.Run("transformers4", func(t *testing.T) {
		t.Parallel()
		load(t, testenv.Python(t, "transformers", "compressed_tensors", "accelerate"), "4")
	})
	t.Run("transformers5", func(t *testing.T) {
		t.Parallel()
		load(t, testenv.Program(t, "python-transformers5"), "5") // from .ci/install.sh
	})
}
