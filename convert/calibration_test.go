package convert_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/tensorfile"
)

const tinyLlama = "../examples/tiny-llama"

// calibrateUntil runs a calibration, and stops it once a pass has done a share of its work. It returns the passes that began.
func calibrateUntil(t *testing.T, out string, r convert.Recipe, resume bool, lastPass string, share float64) (*convert.Result, []string, error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var passes []string
	plan, err := convert.NewPlan(tinyLlama, out, r, convert.Options{Resume: resume, NoSync: true, Progress: func(pass string, done, total int64) {
		if passes = slices.Compact(append(passes, pass)); pass == lastPass && float64(done) >= share*float64(total) {
			cancel()
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := plan.Run(ctx)
	return result, passes, err
}

func TestCalibrationResumesFromTheLastWholeLayer(t *testing.T) {
	for _, c := range []struct {
		name, out, pass string
		share           float64
		damaged         string
		resumed         int
	}{
		{"in the second layer", "out", "calibrating", 0.75, "", 1},
		{"in the first", "out", "calibrating", 0.1, "", 0},
		{"while it scores", "out.gguf", "running the result", 0, "", 2},
		{"with the last state damaged", "out", "running the result", 0, "state-even", 1},
		{"with the codes cut short", "out", "running the result", 0, "codes", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			whole, cut := filepath.Join(t.TempDir(), c.out), filepath.Join(t.TempDir(), c.out)
			r := convert.Recipe{Calibrate: true, Bits: 6, Tokens: 128}
			if _, _, err := calibrateUntil(t, whole, r, false, "", 0); err != nil {
				t.Fatal(err)
			}
			if _, _, err := calibrateUntil(t, cut, r, false, c.pass, c.share); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "--resume") {
				t.Fatalf("stopping gives %v", err)
			}
			if paths, _ := filepath.Glob(cut + ".narrow-calibration/*/" + c.damaged); c.damaged != "" && os.Truncate(paths[0], 1000) != nil {
				t.Fatalf("cannot damage %s", paths)
			}
			result, passes, err := calibrateUntil(t, cut, r, true, "", 0)
			if err != nil {
				t.Fatal(err)
			}
			if result.Calibration.ResumedLayers != c.resumed || slices.Contains(passes, "writing a text") || slices.Contains(passes, "trying each layer") {
				t.Errorf("it kept %d layers, and made the passes %q", result.Calibration.ResumedLayers, passes)
			}
			if !bytes.Equal(weightsOf(t, cut), weightsOf(t, whole)) {
				t.Error("the weights differ from those of one run")
			}
			if left, _ := os.ReadDir(filepath.Dir(cut)); len(left) != 1 {
				t.Errorf("it has left %v", left)
			}
		})
	}
}

func weightsOf(t *testing.T, out string) []byte {
	t.Helper()
	if filepath.Ext(out) == "" {
		out = filepath.Join(out, "model.safetensors")
	}
	data, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCalibrationResumesOnlyItsOwnWork(t *testing.T) {
	out, text := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "text.txt")
	notes := filepath.Join(out+".narrow-calibration", "notes.txt")
	r := convert.Recipe{To: "nvfp4", Calibrate: true, Text: text}
	for _, words := range []string{"one text and then some more ", "another that is not the same "} {
		if err := os.WriteFile(text, []byte(strings.Repeat(words, 20)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, _, err := calibrateUntil(t, out, r, true, "calibrating", 0.75); err == nil {
			t.Fatal("it did not stop")
		}
	}
	if err := errors.Join(os.WriteFile(notes, nil, 0o600), os.WriteFile(text, []byte(strings.Repeat("a third ", 60)), 0o600)); err != nil {
		t.Fatal(err)
	}
	result, _, err := calibrateUntil(t, out, r, true, "", 0)
	if err != nil || result.Calibration.ResumedLayers != 0 {
		t.Fatalf("got %v, %v", result, err)
	}
	if !slices.ContainsFunc(result.Warnings, func(w convert.Warning) bool { return w.Code == "stale-work" }) {
		t.Errorf("it warns only of %v", result.Warnings)
	}
	if left, _ := os.ReadDir(filepath.Dir(notes)); len(left) != 1 || left[0].Name() != "notes.txt" {
		t.Errorf("it has left %v", left)
	}
	if again, passes, err := calibrateUntil(t, out, r, true, "", 0); err != nil || !again.Directory.DoneByOthers || slices.Contains(passes, "calibrating") {
		t.Errorf("on a complete output it made the passes %q, and gave %v", passes, err)
	}
}

func TestCalibrationRefusesAnOutputBeforeItWorks(t *testing.T) {
	dir := t.TempDir()
	r := convert.Recipe{To: "mxfp4", Calibrate: true, Tokens: 64}
	if _, err := run(t, tinyLlama, filepath.Join(dir, "missing", "out.gguf"), r, convert.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("in a folder that is not there, it gives %v", err)
	}
	for _, out := range []string{"out.safetensors", "out.npz"} {
		if _, err := convert.NewPlan(tinyLlama, filepath.Join(dir, out), r, convert.Options{}); err == nil || !strings.Contains(err.Error(), "tensors alone do not run") {
			t.Errorf("%s gives %v", out, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it has left %v", left)
	}
}

func TestItLearnsFromTheTokensThatAreAskedFor(t *testing.T) {
	text, ids := filepath.Join(t.TempDir(), "text.txt"), filepath.Join(t.TempDir(), "ids.npy")
	write(t, text, strings.Repeat("some words ", 300))
	file, err := tensorfile.Create(ids, []tensorfile.Tensor{{Name: "ids", DType: "u8", Shape: []int64{10, 200}}}, tensorfile.CreateOptions{NoSync: true})
	check(t, err)
	data, err := file.Data("ids")
	check(t, err)
	_, err = data.WriteAt(make([]byte, 2000), 0)
	check(t, errors.Join(err, file.Commit()))

	tokensOf := func(r convert.Recipe) int {
		t.Helper()
		plan, err := convert.NewPlan(tinyLlama, "", r, convert.Options{})
		check(t, err)
		return plan.Estimate().Tokens
	}
	for _, tokens := range []int{64, 300, 1000} {
		for _, path := range []string{"", text} {
			if got := tokensOf(convert.Recipe{To: "nvfp4", Calibrate: true, Text: path, Tokens: tokens}); got != tokens {
				t.Errorf("of the text %q it takes %d tokens, and not %d", path, got, tokens)
			}
		}
	}
	// Sequences of ids stay whole, unless one is too many.
	for tokens, want := range map[int]int{64: 64, 400: 400, 1100: 1000} {
		if got := tokensOf(convert.Recipe{To: "nvfp4", Calibrate: true, TokenIDs: ids, Tokens: tokens}); got != want {
			t.Errorf("for %d ids it takes %d, and not %d", tokens, got, want)
		}
	}
	if got := tokensOf(convert.Recipe{Bits: 6, TokenIDs: ids, Tokens: 300}); got != 400 {
		t.Errorf("for 300 ids a budget takes %d", got)
	}
}
