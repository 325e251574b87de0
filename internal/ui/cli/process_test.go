//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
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

// startLongJob returns once a conversion that would take seconds has begun its output.
func startLongJob(t *testing.T, setup string) *process {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "in.bin", filled("", "F64", shape(1), 1).Data)
	check(t, os.Truncate("in.bin", 2048*mib))
	write(t, outFile, []byte(older))
	p := newProcess(t, setup, "convert in.bin out.safetensors --from f64 --to e2m1 --rounding stochastic --force -j 1")
	check(t, p.Start())
	for start := time.Now(); len(files(t)) == 2 && !p.hasUnnamedFile(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("no temporary file appeared")
		}
	}
	return p
}

// hasUnnamedFile reports whether Linux lists such a file among those that the process has open.
func (p *process) hasUnnamedFile() bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.Process.Pid))
	return slices.ContainsFunc(links, func(link string) bool {
		target, _ := os.Readlink(link)
		return strings.HasPrefix(filepath.Base(target), "#")
	})
}

func TestSignalsLoseNothing(t *testing.T) {
	// A test run in the background ignores some signals, and its children would too, unless it handles them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP)
	defer signal.Reset(syscall.SIGINT, syscall.SIGHUP)
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run(s.String(), func(t *testing.T) {
			p := startLongJob(t, "")
			mayLeaveFile := s == syscall.SIGKILL && !p.hasUnnamedFile()
			check(t, p.Process.Signal(s))
			p.ends(t, "signal: "+s.String())
			if left := files(t); string(read(t, outFile)) != older || !mayLeaveFile && len(left) != 2 {
				t.Errorf("the older output changed or a file was left: %q", left)
			}
			write(t, inFile, safetensors(filled("w", "F32", shape(9))))
			newProcess(t, "", "convert in.safetensors out.safetensors --to f16 --force").ends(t, "exit status 0")
			holds(t, outFile, filled("w", "F16", shape(9)))
			same(t, "files after the next run", files(t), []string{"in.bin", inFile, outFile})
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

func TestFailedShardSparesTheOlderDirectory(t *testing.T) {
	givenCheckpoint(t, llamaConfig, denseLayer("a"), []tensor{weights("b.weight", 1024, 1024)})
	write(t, "out/"+shardOf(1, 2), []byte(older))
	p := newProcess(t, "ulimit -f 2048", "convert in out --to f32 --force")
	p.ends(t, "exit status 2")
	matches(t, p.stderr.String(), `model-00002.*too large.*--resume`)
	same(t, "the older output", treeOf(t, "out"), map[string]string{shardOf(1, 2): older})
	stdout, _ := run(t, 0, "convert in out --to f32 --force --resume")
	matches(t, stdout, "Kept 1 shard")
	equalsSingleRun(t, "--to f32")
}

// sparseShard writes a BF16 matrix of zeros that takes no room on most file systems.
func sparseShard(t *testing.T, path, name string, rows, cols int64) {
	t.Helper()
	header := framed([]string{entry(name, "BF16", shape(rows, cols), 0, int(2*rows*cols))}, nil, 0)
	write(t, path, header)
	check(t, os.Truncate(path, int64(len(header))+2*rows*cols))
}

func TestResumeAfterASignal(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Chdir(t.TempDir())
		write(t, "in/"+shardOf(1, 2), safetensors(weights("a.weight", 2, 32)))
		sparseShard(t, "in/"+shardOf(2, 2), "b.weight", 2048, 4096)
		// A pipe is no file to copy, and stochastic rounding in plain Go keeps the second shard busy.
		check(t, syscall.Mkfifo("in/pipe", 0o666))
		const flags = "--to nvfp4 --rounding stochastic"
		p := newProcess(t, "export NARROW_SIMD=scalar", "convert in out -j 1 "+flags)
		check(t, p.Start())
		for start := time.Now(); ; time.Sleep(100 * time.Microsecond) {
			if found, _ := filepath.Glob(staged + "/*/receipts/0"); len(found) > 0 {
				break
			} else if time.Since(start) > 20*time.Second {
				t.Fatal("no shard was finished")
			}
		}
		check(t, p.Process.Signal(s))
		p.ends(t, "signal: "+s.String())
		absent(t, "out")
		stdout, _ := run(t, 0, "convert in out --resume "+flags)
		matches(t, stdout, "Kept 1 shard", "left out: pipe")
		equalsSingleRun(t, flags)
	}
}

func TestMemoryOfASchemeIsFixed(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, sizes := range [][2]int64{{4096, 4096}, {128, 131072}, {8192, 2048}} {
		sparseShard(t, "in/"+shardOf(i+1, 3), fmt.Sprint(i, ".weight"), sizes[0], sizes[1])
	}
	for _, scheme := range []string{"nvfp4", "fp8-block"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(t, 0, "convert in out --force -j 1000 --to "+scheme)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) / mib; allocated > 40 {
			t.Errorf("%s allocated %d MiB", scheme, allocated)
		}
	}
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
	given(t, noise("a", 300_007), filled("b", "F16", shape(4, 32)), weights("c", 128, 256))
	for _, target := range []string{"e4m3fn", "f16", "e5m2 --rounding stochastic --seed 7", "fp8-block", "mxfp4", "nvfp4"} {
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
