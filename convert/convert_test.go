package convert_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/convert"
	"github.com/narrowfloat/narrow/tensorfile"
)

// The values that are written are tested through the command, in package cli. These tests are of what only Go can do.

var mixed = convert.Recipe{To: "nvfp4", Set: []convert.Rule{{Match: "*.self_attn.*", To: "fp8-channel"}}}

func TestStepsAreThoseOfTheRun(t *testing.T) {
	givenLlama(t)
	plan, err := convert.NewPlan("in", "out", mixed, convert.Options{})
	check(t, err)
	measured, err := plan.Measure(t.Context())
	check(t, err)
	if left, _ := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("planning and measuring left %q", left)
	}
	result, err := plan.Run(t.Context())
	check(t, err)
	if diff := cmp.Diff(measured.Tensors, result.Tensors); diff != "" {
		t.Errorf("tensors (-measured +run):\n%s", diff)
	}
	var size int64
	for i, step := range plan.Steps() {
		if size += step.BytesOut; !cmp.Equal(step, result.Tensors[i].Step) {
			t.Errorf("planned %v, did %v", step, result.Tensors[i].Step)
		}
	}
	// Three bf16 tensors; four FP8 matrices with a bf16 scale a row; three of FP4 with a byte for 16 values, and a global scale.
	if want := int64(2*17*128 + 4*(128*128+2*128) + 3*(128*128/2+128*128/16+4)); size != want {
		t.Errorf("the steps write %d bytes, want %d", size, want)
	}
}

func TestRunsTakeTurns(t *testing.T) {
	givenLlama(t)
	calls := 0 // the race detector would find two at once
	plan, err := convert.NewPlan("in", "out", mixed, convert.Options{NoSync: true, Progress: func(string, int64, int64) { calls++ }})
	check(t, err)
	errs := make([]error, 3)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { _, errs[i] = plan.Run(t.Context()) })
	}
	all.Wait()
	if left := slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, fs.ErrExist) }); len(left) != 1 || left[0] != nil || calls == 0 {
		t.Errorf("besides finding the output there, the runs gave %v", left)
	}
	result, err := plan.Measure(t.Context())
	check(t, err)
	if text, err := json.Marshal(result); err != nil || !strings.Contains(string(text), `"SNR":"Infinity"`) {
		t.Errorf("as JSON: %.200s, %v", text, err)
	}
}

func TestInputFromAnyFS(t *testing.T) {
	givenLlama(t)
	memory := fstest.MapFS{}
	for name, data := range filesOf(t, "in") {
		memory["models/tiny/"+name] = &fstest.MapFile{Data: []byte(data)}
	}
	memory["models/tiny/tokenizer.json"] = &fstest.MapFile{Data: []byte("{}")}
	write(t, "in/tokenizer.json", "{}")
	_, errDisk := run(t, "in", "disk", mixed, convert.Options{})
	_, errMemory := run(t, "models/tiny", "memory", mixed, convert.Options{FS: memory})
	if check(t, errors.Join(errDisk, errMemory)); !maps.Equal(filesOf(t, "disk"), filesOf(t, "memory")) {
		t.Error("the outputs differ")
	}
	if _, err := run(t, "in", "other", mixed, convert.Options{FS: memory}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a path that is only on the disk gives %v", err)
	}
}

func TestPlanSharesNothingWithItsCaller(t *testing.T) {
	givenLlama(t)
	r := convert.Recipe{To: "nvfp4", Skip: []string{"*.o_proj.*"}, MinSNR: new(1.0)}
	plan, err := convert.NewPlan("in", "", r, convert.Options{})
	check(t, err)
	before := plan.String()
	r.Skip[0], *r.MinSNR, plan.Recipe().Skip[0], plan.Steps()[0].Shape[0] = "*", 99, "*", 0
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			if result, err := plan.Measure(t.Context()); err != nil || result.Total.Elements != 6*128*128 {
				t.Errorf("result %v, error %v", result, err)
			}
		})
	}
	if all.Wait(); plan.String() != before {
		t.Errorf("the plan became\n%v", plan)
	}
}

func TestPlanHoldsNoFileOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lists them")
	}
	givenLlama(t)
	here, err := os.Getwd()
	check(t, err)
	_, err = run(t, "in", "in.npz", convert.Recipe{To: "f32"}, convert.Options{Compress: true})
	check(t, err)
	for _, in := range []string{"in", "in.npz"} {
		plan, err := convert.NewPlan(in, "", mixed, convert.Options{})
		check(t, err)
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if path, _ := os.Readlink(link); strings.HasPrefix(path, here) {
				t.Errorf("%s is open", path)
			}
		}
		runtime.KeepAlive(plan)
	}
}

func TestInputChangesAfterThePlan(t *testing.T) {
	for _, hasRun := range []bool{false, true} {
		givenLlama(t)
		plan, err := convert.NewPlan("in", "out", mixed, convert.Options{})
		check(t, err)
		if hasRun {
			_, err = plan.Measure(t.Context())
			check(t, err)
		}
		writeModel(t, "in", `"model_type": "llama"`, llama()[1:]...)
		_, err = plan.Run(t.Context())
		if left, _ := filepath.Glob("out"); err == nil || !regexp.MustCompile("changed|replaced").MatchString(err.Error()) || len(left) > 0 {
			t.Errorf("error %v, output %q", err, left)
		}
	}
}

func TestErrorsHaveTypes(t *testing.T) {
	givenLlama(t)
	write(t, "taken.safetensors", "theirs")
	write(t, "raw.bin", "\x00\x00\x80\x3f\x00\x00\xc0\x7f") // 1 and NaN
	check(t, os.Mkdir("taken", 0o777))
	write(t, "taken/notes.txt", "theirs")
	for want, paths := range map[error][][2]string{
		fs.ErrNotExist:            {{"absent", "out"}, {"absent.safetensors", "out.safetensors"}},
		fs.ErrExist:               {{"in", "taken.safetensors"}, {"in", "taken"}, {"in", "in/config.json"}},
		tensorfile.ErrNeedsFormat: {{"raw.bin", "out.bin"}},
	} {
		for _, p := range paths {
			if _, err := convert.NewPlan(p[0], p[1], mixed, convert.Options{}); !errors.Is(err, want) {
				t.Errorf("%s to %s: got %v, want %v", p[0], p[1], err, want)
			}
		}
	}
	_, err := run(t, "raw.bin", "out.bin", convert.Recipe{To: "e2m1"}, convert.Options{InputFormat: narrow.FormatOf[float32]()})
	if bad, ok := errors.AsType[*convert.ValueError](err); !ok || bad.Tensor != "data" || bad.Index != 1 || !math.IsNaN(bad.Value) {
		t.Errorf("got %#v", err)
	}
}

func TestOptionsAreChecked(t *testing.T) {
	givenLlama(t)
	for _, c := range []struct {
		out     string
		options convert.Options
		says    string
	}{
		{"", convert.Options{}, "only be measured"},
		{"out", convert.Options{Part: 2, Parts: 2}, "no part 2 of 2"},
		{"out", convert.Options{Part: 1}, "no part 1 of 0"},
		{"out", convert.Options{Workers: -1}, "workers"},
		{"out", convert.Options{Compress: true}, ".npz"},
		{"out", convert.Options{NoStats: true, Histograms: true}, "--no-stats"},
		{"out.safetensors", convert.Options{Resume: true}, "directory"},
		{"in", convert.Options{Force: true}, "input"},
	} {
		if _, err := run(t, "in", c.out, mixed, c.options); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q with %+v: got %v, want %q", c.out, c.options, err, c.says)
		}
	}
}

func TestCancelledDirectoryResumes(t *testing.T) {
	givenLlama(t)
	_, err := run(t, "in", "whole", mixed, convert.Options{})
	check(t, err)
	stop := errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	plan, err := convert.NewPlan("in", "out", mixed, convert.Options{Resume: true, Progress: func(_ string, done, total int64) {
		if done > total*4/5 {
			cancel(stop)
		}
	}})
	check(t, err)
	_, err = plan.Run(ctx)
	if left, _ := filepath.Glob("out"); !errors.Is(err, stop) || len(left) > 0 {
		t.Fatalf("error %v, output %q", err, left)
	}
	result, err := plan.Run(t.Context())
	if check(t, err); result.Directory.Resumed == 0 || !maps.Equal(filesOf(t, "out"), filesOf(t, "whole")) {
		t.Errorf("%+v, or the output differs from that of one run", result.Directory)
	}
}

// watch converts 3,000,000 bytes of zeros from in.bin to out.bin, and calls begin as each pass starts.
// It returns the passes that reached their totals, and the files that are left.
func watch(t *testing.T, minSNR *float64, begin func() error) (passes, files []string, err error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "in.bin", strings.Repeat("\x00", 3_000_000))
	_, err = run(t, "in.bin", "out.bin", convert.Recipe{To: "f16", MinSNR: minSNR}, convert.Options{
		InputFormat: narrow.FormatOf[float32](),
		Progress: func(pass string, done, total int64) {
			switch {
			case done == 0:
				check(t, begin())
			case done == total && total == 3_000_000:
				passes = append(passes, pass)
			}
		},
	})
	files, _ = filepath.Glob("*")
	return passes, files, err
}

func TestProgressReachesItsTotal(t *testing.T) {
	passes, _, err := watch(t, new(20.0), func() error { return nil })
	if want := []string{"measuring", "converting"}; err != nil || !slices.Equal(passes, want) {
		t.Errorf("error %v, passes %q, want %q", err, passes, want)
	}
}

func TestInputShrinks(t *testing.T) {
	_, files, err := watch(t, nil, func() error { return os.Truncate("in.bin", 2_000_001) })
	if err == nil || !strings.Contains(err.Error(), "in.bin") || len(files) != 1 {
		t.Errorf("error %v, files %q", err, files)
	}
}

func TestInputIsRewritten(t *testing.T) {
	for _, putsTimeBack := range []bool{false, true} {
		if putsTimeBack && runtime.GOOS != "linux" {
			continue
		}
		_, files, err := watch(t, nil, func() error {
			before, err := os.Stat("in.bin")
			check(t, err)
			time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
			if write(t, "in.bin", strings.Repeat("\x3f", 3_000_000)); !putsTimeBack {
				return nil
			}
			return os.Chtimes("in.bin", time.Time{}, before.ModTime())
		})
		if err == nil || !strings.Contains(err.Error(), "in.bin: the file changed") || len(files) != 1 {
			t.Errorf("error %v, files %q", err, files)
		}
	}
}

func TestInputMayGetAnotherMode(t *testing.T) {
	if _, _, err := watch(t, nil, func() error { return os.Chmod("in.bin", 0o400) }); err != nil {
		t.Error(err)
	}
}

func TestOutputAppears(t *testing.T) {
	_, files, err := watch(t, nil, func() error { return os.WriteFile("out.bin", []byte("theirs"), 0o666) })
	if kept, _ := os.ReadFile("out.bin"); !errors.Is(err, fs.ErrExist) || string(kept) != "theirs" || len(files) != 2 {
		t.Errorf("error %v, files %q, output %.10q", err, files, kept)
	}
}

func TestStrangersFileAppearsAfterThePlan(t *testing.T) {
	givenLlama(t)
	_, err := run(t, "in", "out", mixed, convert.Options{})
	check(t, err)
	plan, err := convert.NewPlan("in", "out", convert.Recipe{To: "f16"}, convert.Options{Force: true})
	check(t, err)
	write(t, "out/notes.txt", "theirs")
	before := filesOf(t, "out")
	if _, err := plan.Run(t.Context()); err == nil || !maps.Equal(filesOf(t, "out"), before) {
		t.Errorf("error %v, or the older output has changed", err)
	}
}
