package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/internal/ui/cli"
)

// notRun has the starts of the commands that are left out, and why.
var notRun = map[string]string{
	"go test ./...":           "this test is part of it",
	".ci/run":                 "this test is part of it",
	"go generate":             "a step of CI",
	"tools/api/update":        "a step of CI",
	"tools/release":           "a step of CI",
	"pip ":                    "a step of CI",
	"libnarrow/build":         "a step of CI",
	"cc main.c":               "a step of CI",
	"go test -short -exec":    "a step of CI",
	"bench/run":               "CI runs a few rows of it",
	"NARROW_SIMD=avx2 bench":  "CI runs a few rows of it",
	"narrow explore":          "it runs until it is stopped; package cli tests that",
	"narrow info hf://":       "it needs the network; a step of CI reads the Hub",
	"narrow convert hf://":    "it needs the network; a step of CI reads the Hub",
	"narrow sweep hf://":      "it needs the network; a step of CI reads the Hub",
	"narrow score smol":       "its input comes from the Hub",
	"llama-cli":               "its input comes from the Hub; a step of CI runs llama.cpp",
	"vllm ":                   "it needs a GPU",
	"NARROW_LONG=1":           "it takes too long",
	"go test -run '^$' -fuzz": "it takes too long",
	"python3 tools/mpfr":      "it takes too long",

	"go test ./internal/ui/cli -run TestOutputsKeepTheirDigests": "package cli runs that test",
}

// TestMain makes this program the command, when it is run by that name.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "narrow" {
		cli.Main()
	}
	m.Run()
}

// Each page gets a copy of the checkout, in which its sh blocks run in order.
func TestCommandsDoWhatThePagesSay(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the command again")
	}
	models := testenv.Shared(t, "golden")
	testenv.Program(t, "cc")
	setPath(t)
	for _, p := range pages(t) {
		t.Run(p.name, func(t *testing.T) {
			dir := checkout(t, models)
			for _, b := range p.blocksIn("sh") {
				output, ranAny := "", false
				for command := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
					if command = strings.TrimSpace(command); !isLeftOut(t, command) {
						output, ranAny = output+run(t, dir, command), true
					}
				}
				if ranAny && b.output != "" && !shows(b.output, output) {
					t.Errorf("%s\nprints:\n%s\nbut the page shows:\n%s", b.text, output, b.output)
				}
			}
		})
	}
}

func setPath(t *testing.T) {
	self, err := os.Executable()
	bin := t.TempDir()
	if err := errors.Join(err, os.Symlink(self, filepath.Join(bin, "narrow"))); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv("GOBIN", t.TempDir())
	// The build cache then serves every copy.
	t.Setenv("GOFLAGS", "-trimpath")
	t.Setenv("CGO_ENABLED", "0")
}

// checkout copies the files that git does not ignore, and adds small models under the names that the pages give to a reader's own.
func checkout(t *testing.T, models string) string {
	dir := t.TempDir()
	const script = `set -e
		git init --quiet "$1"
		git --git-dir "$1/.git" --work-tree . ls-files -z --others --exclude-standard | tar -c --null -T - | tar -xC "$1"
		cp -R "$2/hf/bf16" "$1/my-model"
		cp -R "$2/hf/fp8-block" "$1/my-model-fp8"
		cp "$2/gguf/llama-bf16.gguf" "$1"
		cp "$2/onnx/runnable.onnx" "$1/model.onnx"`
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "bash"), "-o", "pipefail", "-c", script, "bash", dir, models)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

var statusComment = regexp.MustCompile(`# exits with (\d)`)

func isLeftOut(t *testing.T, command string) bool {
	for start, reason := range notRun {
		if strings.HasPrefix(command, start) {
			t.Logf("not run (%s): %s", reason, command)
			return true
		}
	}
	return false
}

// run returns all that a command prints. It must succeed, unless its comment gives another status.
func run(t *testing.T, dir, command string) string {
	want := 0
	if comment := statusComment.FindStringSubmatch(command); comment != nil {
		want, _ = strconv.Atoi(comment[1])
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-e", "-o", "pipefail", "-c", command)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != want {
		t.Fatalf("%s\nshould exit with %d, but: %v\n%s", command, want, err, output)
	}
	return string(output)
}

var duration = regexp.MustCompile(` in [\d.,]+ m?s\b`)

// shows reports whether a page's text is the output, but for times. In that text, a line "…" stands for any lines.
func shows(text, output string) bool {
	pattern := ""
	for line := range strings.Lines(duration.ReplaceAllString(text, "")) {
		if line == "…\n" {
			pattern += `(?:.*\n)+`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString(duration.ReplaceAllString(output, ""))
}
