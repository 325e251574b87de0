//go:build !race

package cli

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// toMeasure holds the command line in a process that peakMemory has started.
const toMeasure = "NARROW_TEST_TO_MEASURE"

// peakMemory returns the most bytes that were resident in a process that ran a command, and checks its status.
// The process reads its own peak, because the one that Linux gives to a parent is never below the parent's own.
func peakMemory(t *testing.T, status int, line string) int {
	t.Helper()
	// Each worker has buffers, so their number must not depend on the machine.
	setup := fmt.Sprintf("unset %s GOGC GOMEMLIMIT; export GOMAXPROCS=2 %s='%s'", asCommand, toMeasure, line)
	p := newProcess(t, setup, "-test.run=^TestMemoryForEachTensor$")
	p.ends(t, fmt.Sprint("exit status ", status))
	_, peak, _ := strings.Cut(p.stdout.String(), "VmHWM:")
	var kib int
	_, err := fmt.Sscanf(peak, "%d kB", &kib)
	check(t, err)
	return kib << 10
}

// runMeasured is the process's side of peakMemory. It does not return.
func runMeasured(t *testing.T, line string) {
	status := Run(strings.Fields(line), io.Discard, os.Stderr)
	fmt.Printf("%s", read(t, "/proc/self/status"))
	syscall.Exit(status) // os.Exit(0) panics in a test
}

func TestMemoryForEachTensor(t *testing.T) {
	if line := os.Getenv(toMeasure); line != "" {
		runMeasured(t, line)
	}
	// The limit is for 100,000 tensors. This has fewer, to be quick, and so leaves out what a model of none would take.
	const count, limit = 24_000, 4 << 10
	base := peakMemory(t, 0, "version")
	experts := make([]tensor, count)
	for i := range experts {
		projection := []string{"gate", "up", "down"}[i%3]
		experts[i] = weights(fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s_proj.weight", i/3/500, i/3%500, projection), 2, 32)
	}
	givenCheckpoint(t, llamaConfig, slices.Collect(slices.Chunk(experts, count/8))...)
	run(t, 0, "convert in nvfp4 --to nvfp4")
	for line, status := range map[string]int{"compare nvfp4 in --json": 1, "compare nvfp4 in -v": 1, "sweep in -v": 0} {
		// On a busy machine the collector may fall behind, which only ever adds to the peak. So the best of three counts.
		each := math.MaxInt
		for try := 0; try < 3 && each > limit; try++ {
			each = (peakMemory(t, status, line) - base) / count
			t.Logf("narrow %s: %d bytes a tensor", line, each)
		}
		if each > limit {
			t.Errorf("narrow %s is over the limit of %d bytes a tensor", line, limit)
		}
	}
}
