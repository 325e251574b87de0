package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The files in testdata/released are as narrow 5e7fec5 wrote them, from matrices that repeat the values of FP4.
// They must keep opening, so they are never made anew.

func givenReleased(t *testing.T) {
	t.Helper()
	released, err := filepath.Abs("testdata/released")
	check(t, err)
	t.Chdir(t.TempDir())
	check(t, os.CopyFS(".", os.DirFS(released)))
}

func TestReleasedFilesOpen(t *testing.T) {
	givenReleased(t)
	entries, err := os.ReadDir(".")
	check(t, err)
	same(t, "files", len(entries), 10)
	for _, entry := range entries {
		run(t, 0, "convert --force --to f32", entry.Name(), outFile)
		tensors, _ := readSafetensors(t, outFile)
		count := 0
		for name, w := range tensors {
			count += length(w.Shape)
			// An FP8 scale is 6/448, which is not exact.
			if snr := snrOf(valuesOf(w), valuesOf(filled(name, "F32", w.Shape, fp4Codes...))); !(snr > 30) {
				t.Errorf("%s: %s has %.1f dB", entry.Name(), name, snr)
			}
		}
		same(t, entry.Name(), count, map[bool]int{false: 256, true: 128}[entry.IsDir()])
	}
}

// That stamp names no files, so it marks a folder as narrow's but lets nothing be removed that is not replaced.
func TestReleasedStamp(t *testing.T) {
	givenReleased(t)
	same(t, "lines", strings.Count(string(read(t, "nvfp4/.narrow-stamp")), "\n"), 1)
	run(t, 0, "convert nvfp4 in --to bf16")
	write(t, "nvfp4/notes.txt", []byte("mine"))
	_, stderr := run(t, 2, "convert in nvfp4 --to mxfp4 --force")
	matches(t, stderr, `holds "notes.txt"`)
	check(t, os.Remove("nvfp4/notes.txt"))
	run(t, 0, "convert in nvfp4 --to mxfp4 --force")
	run(t, 0, "compare nvfp4 in")
}
