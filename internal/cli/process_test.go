//go:build unix

package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A process is the command running on its own, for what cannot be tested inside the test's process.
type process struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

// newProcess prepares a command that a shell starts after running setup.
func newProcess(t *testing.T, setup, line string) *process {
	t.Helper()
	if testing.Short() {
		t.Skip("an emulated test binary cannot start itself")
	}
	self, err := os.Executable()
	check(t, err)
	args := append([]string{"-c", setup + "\n" + `exec "$0" "$@"`, self}, strings.Fields(line)...)
	p := &process{Cmd: exec.CommandContext(t.Context(), "sh", args...)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), asCommand+"=1"), &p.stdout, &p.stderr
	return p
}

// ends waits for the process, starting it if need be, and checks how it ended: "exit status 2" or "signal: hangup".
func (p *process) ends(t *testing.T, want string) {
	t.Helper()
	if p.Process == nil {
		check(t, p.Start())
	}
	_ = p.Wait() // the state says it all
	if got := p.ProcessState.String(); got != want || strings.Contains(p.stderr.String(), "goroutine ") {
		t.Fatalf("%s, want %s; stderr:\n%s", got, want, p.stderr.String())
	}
}

func files(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("*")
	check(t, err)
	return names
}

// startLongJob returns once a conversion that would take seconds has made its temporary file.
func startLongJob(t *testing.T, setup string) *process {
	t.Helper()
	t.Chdir(t.TempDir())
	zeros(t, "in.bin", 2048*mib)
	write(t, outFile, []byte(older))
	p := newProcess(t, setup, "convert in.bin out.safetensors --from f64 --to e2m1 --rounding stochastic --force -j 1")
	check(t, p.Start())
	for start := time.Now(); len(files(t)) == 2; time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("no temporary file appeared")
		}
	}
	return p
}

func TestSignalsLoseNothing(t *testing.T) {
	// A test run in the background ignores some signals, and its children would too, unless it handles them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	defer signal.Reset(syscall.SIGINT, syscall.SIGHUP)
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(s.String(), func(t *testing.T) {
			p := startLongJob(t, "")
			check(t, p.Process.Signal(s))
			p.ends(t, "signal: "+s.String())
			if left := files(t); string(read(t, outFile)) != older || s != syscall.SIGKILL && len(left) != 2 {
				t.Errorf("the older output changed or a file was left: %q", left)
			}
			write(t, inFile, safetensors(filled("w", "F32", shape(9))))
			convert(t, 0, "--to f16 --force")
			holds(t, outFile, filled("w", "F16", shape(9)))
		})
	}
}

func TestIgnoredHangupStaysIgnored(t *testing.T) {
	p := startLongJob(t, "trap '' HUP")
	check(t, p.Process.Signal(syscall.SIGHUP))
	check(t, p.Process.Signal(syscall.SIGTERM))
	p.ends(t, "signal: terminated")
}

func TestFailedWriteLosesNothing(t *testing.T) {
	w, _ := large("w", 4*mib)
	given(t, w)
	write(t, outFile, []byte(older))
	defer unchanged(t)()
	p := newProcess(t, "ulimit -f 2048", "convert in.safetensors out.safetensors --to f16 --force")
	p.ends(t, "exit status 2")
	matches(t, p.stderr.String(), `out\.safetensors.*too large`)
}

func TestClosedStdout(t *testing.T) {
	given(t, filled("w", "F32", shape(9)))
	reader, writer, err := os.Pipe()
	check(t, err)
	defer writer.Close()
	check(t, reader.Close())
	for _, line := range []string{"info in.safetensors", "convert in.safetensors out.safetensors --to f16 --json"} {
		p := newProcess(t, "", line)
		p.Stdout = writer
		p.ends(t, "signal: broken pipe")
	}
	holds(t, outFile, filled("w", "F16", shape(9)))
	if left := files(t); len(left) != 2 {
		t.Errorf("a file was left: %q", left)
	}
}

func TestTierChangesNothing(t *testing.T) {
	given(t, noise("a", 300_007), filled("b", "F16", shape(4, 32)))
	for _, target := range []string{"e4m3fn", "f16", "e5m2 --rounding stochastic --seed 7"} {
		var results []string
		for _, tier := range []string{"scalar", "avx2", ""} {
			p := newProcess(t, "export NARROW_SIMD="+tier, "convert in.safetensors out.safetensors --force --to "+target)
			p.ends(t, "exit status 0")
			results = append(results, p.stderr.String()+string(read(t, outFile)))
		}
		if len(slices.Compact(results)) != 1 {
			t.Errorf("--to %s depends on the tier", target)
		}
	}
}

func TestUnknownTier(t *testing.T) {
	p := newProcess(t, "export NARROW_SIMD=sse9", "version")
	p.ends(t, "exit status 2")
	matches(t, p.stderr.String(), "NARROW_SIMD", "sse9")
}
