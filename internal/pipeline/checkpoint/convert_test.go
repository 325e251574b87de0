package checkpoint

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/tensorfile"
)

// What a user sees of a conversion is tested through the command, in package cli. These tests act while it runs.

// watcher records the progress of a job, and calls begin as each pass starts.
type watcher struct {
	begin       func() error
	passes      []string
	activity    string
	done, total int64
}

func (w *watcher) Start(activity string, total int64) {
	w.activity, w.done, w.total = activity, 0, total
	if err := w.begin(); err != nil {
		panic(err)
	}
}

func (w *watcher) Advance(bytes int64) { w.done += bytes }

func (w *watcher) Finish() {
	w.passes = append(w.passes, fmt.Sprintf("%s %d/%d", w.activity, w.done, w.total))
}

// convertWatched converts 3,000,000 bytes of zeros from in.bin to out.bin, and lists the files that are left.
func convertWatched(t *testing.T, w *watcher, minSNR *float64) (files []string, err error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("in.bin", make([]byte, 3_000_000), 0o666); err != nil {
		t.Fatal(err)
	}
	file, err := tensorfile.Open("in.bin", tensorfile.OpenOptions{Format: narrow.FormatOf[float32]()})
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = Convert(t.Context(), Input{file, "in.bin"}, Options{
		Runner: parallel.Runner{Progress: w}, Output: "out.bin", Target: Target{Format: f16}, MinSNR: minSNR,
	})
	files, _ = filepath.Glob("*")
	return files, err
}

func TestProgressReachesItsTotal(t *testing.T) {
	w := &watcher{begin: func() error { return nil }}
	_, err := convertWatched(t, w, new(20.0))
	if want := []string{"measuring 3000000/3000000", "converting 3000000/3000000"}; err != nil || !slices.Equal(w.passes, want) {
		t.Errorf("error %v, passes %q, want %q", err, w.passes, want)
	}
}

func TestInputShrinks(t *testing.T) {
	files, err := convertWatched(t, &watcher{begin: func() error { return os.Truncate("in.bin", 2_000_001) }}, nil)
	if err == nil || !strings.Contains(err.Error(), "in.bin") || len(files) != 1 {
		t.Errorf("error %v, files %q", err, files)
	}
}

func TestInputIsRewritten(t *testing.T) {
	for _, putsTimeBack := range []bool{false, true} {
		if putsTimeBack && runtime.GOOS != "linux" {
			continue
		}
		files, err := convertWatched(t, &watcher{begin: func() error {
			before, err := os.Stat("in.bin")
			if err != nil {
				return err
			}
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
			if err := os.WriteFile("in.bin", bytes.Repeat([]byte{0x3f}, 3_000_000), 0o666); err != nil || !putsTimeBack {
				return err
			}
			return os.Chtimes("in.bin", time.Time{}, before.ModTime())
		}}, nil)
		if err == nil || !strings.Contains(err.Error(), "in.bin: the file changed") || len(files) != 1 {
			t.Errorf("error %v, files %q", err, files)
		}
	}
}

func TestInputMayGetAnotherMode(t *testing.T) {
	if _, err := convertWatched(t, &watcher{begin: func() error { return os.Chmod("in.bin", 0o400) }}, nil); err != nil {
		t.Error(err)
	}
}

func TestOutputAppears(t *testing.T) {
	files, err := convertWatched(t, &watcher{begin: func() error { return os.WriteFile("out.bin", []byte("theirs"), 0o666) }}, nil)
	if kept, _ := os.ReadFile("out.bin"); err == nil || string(kept) != "theirs" || len(files) != 2 {
		t.Errorf("error %v, files %q, output %.10q", err, files, kept)
	}
}

func TestPosition(t *testing.T) {
	for want, shape := range map[string][]int64{"337": {512}, "337 [5, 17]": {8, 64}, "337 [3, 0, 3, 7]": {4, 1, 10, 10}} {
		if got := spell.Position(shape, 337); got != want {
			t.Errorf("Position(%v, 337) = %q, want %q", shape, got, want)
		}
	}
}
