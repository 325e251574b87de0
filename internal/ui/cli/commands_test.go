package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func TestInfo(t *testing.T) {
	given(t, filled("w", "F32", shape(2, 3), -1.5, 0, 7, nan, -inf, 0), filled("bad", "BF16", shape(), nan),
		coded("ids", "U8", shape(2048), 1))
	stdout, _ := run(t, 0, "info in.safetensors")
	const want = `tensor  dtype  shape      size
w       f32    2x3        24 B
bad     bf16   scalar      2 B
ids     u8     2048    2.0 KiB

metadata  value
format    pt

safetensors: 3 tensors, 2,055 elements, 2.0 KiB.
`
	if diff := cmp.Diff(want, stdout); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	stdout, _ = run(t, 0, "info in.safetensors --stats")
	matches(t, stdout, `w +f32 +2x3 +-1\.5 +7 +2 +1 +1\n`, `bad +bf16 +scalar +- +- +0 +1 +0\n`, `2 NaN, 1 Inf`)

	stdout, _ = run(t, 0, "info in.safetensors --stats --json")
	if diff := cmp.Diff(decode[any](t, `{"container": "safetensors", "metadata": {"format": "pt"}, "tensors": [
		{"name": "w", "dtype": "f32", "shape": [2, 3], "bytes": 24, "min": -1.5, "max": 7, "zeros": 2, "nan": 1, "inf": 1},
		{"name": "bad", "dtype": "bf16", "shape": [], "bytes": 2, "min": null, "max": null, "zeros": 0, "nan": 1, "inf": 0},
		{"name": "ids", "dtype": "u8", "shape": [2048], "bytes": 2048}], "warnings": []}`), decode[any](t, stdout)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFormats(t *testing.T) {
	stdout, _ := run(t, 0, "formats --json")
	rows := map[any]object{}
	for _, row := range decode[[]object](t, stdout) {
		rows[row["name"]] = row
	}
	has(t, rows["e4m3fn"], object{"bits": 8, "max": 448, "min_normal": 0x1p-6, "min_subnormal": 0x1p-9, "epsilon": 0.125, "has_inf": false, "has_nan": true})
	has(t, rows["e5m2"], object{"max": 57344, "min_normal": 0x1p-14, "min_subnormal": 0x1p-16, "has_inf": true, "has_nan": true})
	has(t, rows["e8m0"], object{"min_subnormal": nil})
	stdout, _ = run(t, 0, "formats")
	matches(t, stdout, `\nf16 +16 +65504 +2\^-14 +2\^-24 +2\^-10 +yes +yes\n`)
}

func TestVersion(t *testing.T) {
	for _, command := range []string{"version", "--version", "version --json"} {
		stdout, _ := run(t, 0, command)
		matches(t, stdout, `simd\W+`+simd.Active.String())
	}
}

func TestUsageErrors(t *testing.T) {
	given(t, filled("layer.bias", "F32", shape(2)))
	defer unchanged(t)()
	const both = "convert in.safetensors out.safetensors "
	for command, says := range map[string]string{
		"convrt":                                 "did you mean convert",
		"help nothing":                           `unknown command "nothing"`,
		"completion cmd":                         `unknown command "cmd"`,
		"info":                                   "missing IN",
		"info absent.npy":                        `absent\.npy`,
		"info a b":                               `unexpected argument "b"`,
		"info in.safetensors --stat":             "unknown flag.*narrow info --help",
		"info in.safetensors --shape 2xx3":       "512x128",
		"convert in.safetensors --to f16":        "missing OUT",
		both:                                     "missing --to",
		both + "--to e4m3f":                      "e4m3fn",
		both + "--to e3m4":                       `npy`,
		both + "--to f16 --rounding near":        "nearest-even",
		both + "--to f16 --overflow clip":        "saturate",
		both + "--to f16 --seed 1":               "--rounding stochastic",
		both + "--to f16 --min-snr nan":          "decibels",
		both + "--to f16 --min-snr 9 --no-stats": "--no-stats",
		both + "--to f16 -j -1":                  "--jobs",
		both + "--to f16 --skip bias":            `--skip "bias" matches no tensor.*"\*bias\*"`,
		both + "--to f16 --only *weight":         `--only "\*weight" matches no tensor.*narrow info`,
		both + "--to f16 --only [a":              "syntax error",
	} {
		_, stderr := run(t, 2, command)
		matches(t, stderr, `\Anarrow: .*\n\z`, says)
	}
}

func TestNegativeNumbersAreArguments(t *testing.T) {
	for args, want := range map[string]string{
		"info a --json":                     "info a --json",
		"info -1.5 --json b":                "info --json -- -1.5 b",
		"convert -inf --min-snr -3 -1e999":  "convert --min-snr -3 -- -inf -1e999",
		"convert -vj 2 -0x1p3 --to=f16 -j2": "convert -vj 2 --to=f16 -j2 -- -0x1p3",
		"info -1 -- --json":                 "info -- -1 --json",
		"info -1 --from":                    "info --from",
	} {
		if got := strings.Join(protectNegatives(newRoot(nil, io.Discard, io.Discard), strings.Fields(args)), " "); got != want {
			t.Errorf("%q became %q, want %q", args, got, want)
		}
	}
	_, stderr := run(t, 2, "formats -1.5")
	matches(t, stderr, `unexpected argument "-1.5"`)
}

func TestCompletion(t *testing.T) {
	stdout, _ := run(t, 0, "__complete convert a b --to e")
	matches(t, stdout, `(?m)^e4m3fn$`)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestFailedPrintIsAnError(t *testing.T) {
	for _, args := range [][]string{{"formats"}, {"formats", "--json"}} {
		var stderr strings.Builder
		if status := Run(args, fullDisk{}, &stderr); status != exitError || !strings.Contains(stderr.String(), "no space") {
			t.Errorf("%v: status %d, stderr %q", args, status, stderr.String())
		}
	}
}

func TestPanicIsAnError(t *testing.T) {
	err := execute(&cobra.Command{Run: func(*cobra.Command, []string) { panic("bug") }}, nil)
	if err == nil || err.Error() != "internal error: bug" {
		t.Errorf("error %v", err)
	}
}

// runExamples runs the lines of text that start with "narrow", in a folder that has the repository's files that they name.
func runExamples(t *testing.T, text string) {
	t.Helper()
	samples := map[string][]byte{}
	for _, path := range regexp.MustCompile(`\w+/[\w/.-]+`).FindAllString(text, -1) {
		// It may be a model's folder.
		_ = fs.WalkDir(os.DirFS("../../.."), path, func(file string, _ fs.DirEntry, _ error) error {
			if data, err := os.ReadFile("../../../" + file); err == nil {
				samples[file] = data
			}
			return nil
		})
	}
	t.Chdir(t.TempDir())
	for path, data := range samples {
		write(t, path, data)
	}
	ran := false
	for line := range strings.Lines(strings.NewReplacer("\\\n", "", "'", "").Replace(text)) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "narrow "); ok {
			if strings.HasPrefix(command, "explore") {
				command += " --help" // it would serve for ever, so its flags are only parsed
			}
			run(t, 0, command)
			ran = true
		}
	}
	if !ran {
		t.Error("no example")
	}
}

func TestHelpExamplesRun(t *testing.T) {
	for queue := []*cobra.Command{newRoot(nil, io.Discard, io.Discard)}; len(queue) > 0; queue = queue[1:] {
		cmd := queue[0]
		queue = append(queue, cmd.Commands()...)
		t.Run(cmd.CommandPath(), func(t *testing.T) {
			path := strings.TrimPrefix(cmd.CommandPath(), "narrow")
			help, _ := run(t, 0, path+" --help")
			if !strings.Contains(help, cmd.Example) {
				t.Errorf("the help lacks its example:\n%s", help)
			}
			for line := range strings.Lines(help) {
				if utf8.RuneCountInString(line) > 80+1 && !strings.HasPrefix(path, " completion") {
					t.Errorf("too wide: %s", line)
				}
			}
			runExamples(t, cmd.Example)
		})
	}
}

func TestCommandsAreListedByTheirNames(t *testing.T) {
	for name, newCommand := range commands {
		if got := newCommand().Name(); got != name {
			t.Errorf("%s is listed as %s", got, name)
		}
	}
}
