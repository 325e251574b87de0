package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

// givenExternalONNX writes in.onnx, whose weight is in a file of its own.
func givenExternalONNX(t *testing.T, w tensor) {
	t.Helper()
	givenONNX(t, 19, initializer(w, "in.data"))
	write(t, "in.data", append([]byte("pad"), w.Data...))
}

// A replacement is an output that one command writes and another replaces. DIR in the command is the output's folder.
type replacement struct {
	name, command, older, newer string
	given                       func(*testing.T)
	// look returns all that a reader gets from the output in a folder.
	look func(t *testing.T, dir string) map[string]string
}

func (r replacement) line(dir, target string) string {
	return strings.ReplaceAll(r.command, "DIR", dir) + " --force " + target
}

var replacements = []replacement{
	{"file", "convert in.safetensors DIR/out.safetensors", "--to bf16", "--to f16",
		func(t *testing.T) { given(t, filled("w", "F32", shape(64, 1024))) },
		func(_ *testing.T, dir string) map[string]string {
			data, _ := os.ReadFile(filepath.Join(dir, outFile))
			return map[string]string{outFile: string(data)}
		}},
	{"directory", "convert in DIR/out", "--to mxfp4", "--to nvfp4", givenLayers,
		func(t *testing.T, dir string) map[string]string {
			if _, err := os.Stat(dir + "/out"); err != nil {
				return nil
			}
			return treeOf(t, dir+"/out")
		}},
	// The two types have one size, so a mixed pair would load.
	{"ONNX pair", "convert in.onnx DIR/out.onnx", "--to bf16", "--to f16",
		func(t *testing.T) { givenExternalONNX(t, filled("w", "F32", shape(64, 64), 1.001, 0.277)) },
		func(t *testing.T, dir string) map[string]string {
			// This runs within a rename of the command under test, and so must make none.
			var listing strings.Builder
			Run([]string{"info", "--stats", dir + "/out.onnx"}, &listing, &listing)
			return map[string]string{"out.onnx": listing.String()}
		}},
}

// versions returns what the older and the newer output look like when nothing goes wrong.
func (r replacement) versions(t *testing.T) (older, newer map[string]string) {
	t.Helper()
	dir := t.TempDir()
	run(t, 0, r.line(dir, r.older))
	older = r.look(t, dir)
	dir = t.TempDir()
	run(t, 0, r.line(dir, r.newer))
	if newer = r.look(t, dir); maps.Equal(older, newer) {
		t.Fatal("the two outputs look alike")
	}
	return older, newer
}

// withoutNewRenames acts as NFS, which can neither exchange nor refuse to replace.
func withoutNewRenames(kind atomicfile.RenameKind) error {
	if kind != atomicfile.Replacing {
		return errors.ErrUnsupported
	}
	return nil
}

// A kill leaves what there is just before a rename, so that is looked at too.
func TestEachRenameFailsInTurn(t *testing.T) {
	for _, r := range replacements {
		for _, asNFS := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/NFS=%v", r.name, asNFS), func(t *testing.T) {
				r.given(t)
				older, newer := r.versions(t)
				for failing, renames := 1, 1; failing <= renames; failing++ {
					dir := t.TempDir()
					run(t, 0, r.line(dir, r.older+" --no-sync"))
					renames = 0
					stop := beforeRenames(t, func(kind atomicfile.RenameKind) error {
						if asNFS && withoutNewRenames(kind) != nil {
							return errors.ErrUnsupported
						}
						// Where folders cannot be exchanged, there is a moment with no directory at all.
						if got := r.look(t, dir); !maps.Equal(got, older) && !maps.Equal(got, newer) && (!asNFS || got != nil) {
							t.Errorf("before rename %d, the output is neither the older nor the newer", renames+1)
						}
						if renames++; renames == failing {
							return syscall.EIO
						}
						return nil
					})
					status := Run(strings.Fields(r.line(dir, r.newer+" --no-sync")), io.Discard, io.Discard)
					stop()
					if got := r.look(t, dir); !maps.Equal(got, newer) && (status == 0 || !maps.Equal(got, older)) {
						t.Fatalf("rename %d failed, the status is %d, and the output is %.200q", failing, status, got)
					}
					if status != 0 {
						renames = failing + 1 // there may be more, which this run did not reach
					}

					run(t, 0, r.line(dir, r.newer+" --no-sync"))
					clean := t.TempDir()
					run(t, 0, r.line(clean, r.newer+" --no-sync"))
					same(t, "the folder after a second try", treeOf(t, dir), treeOf(t, clean))
				}
			})
		}
	}
}

func TestResumeAfterAKillBetweenTwoRenames(t *testing.T) {
	givenLayers(t)
	run(t, 0, "convert in out --to f16")
	stop := beforeRenames(t, func(kind atomicfile.RenameKind) error {
		if _, err := os.Stat("out"); err != nil {
			return syscall.EIO // and so does the attempt to put the older output back
		}
		return withoutNewRenames(kind)
	})
	_, stderr := run(t, 2, "convert in out --to nvfp4 --force")
	stop()
	matches(t, stderr, "the older output is now .*replaced")
	run(t, 0, "convert in out --to nvfp4 --resume")
	equalsSingleRun(t, "--to nvfp4")
}

func TestFilesOfASetAreNeverMixed(t *testing.T) {
	t.Chdir(t.TempDir())
	const command = "vectors exp e4m3fn DIR --force"
	run(t, 0, "vectors log e5m2 set")
	run(t, 0, strings.Replace(command, "DIR", "clean", 1))
	older, newer := treeOf(t, "set"), treeOf(t, "clean")
	for failing, status := 1, 2; status != 0; failing++ {
		renames := 0
		stop := beforeRenames(t, func(atomicfile.RenameKind) error {
			var hasOlder, hasNewer bool
			for name, data := range treeOf(t, "set") {
				hasOlder, hasNewer = hasOlder || data == older[name] && data != newer[name], hasNewer || data == newer[name] && data != older[name]
			}
			if hasOlder && hasNewer {
				t.Error("older files lie among newer ones")
			}
			if renames++; renames == failing {
				return syscall.EIO
			}
			return nil
		})
		status = Run(strings.Fields(strings.Replace(command, "DIR", "set", 1)), io.Discard, io.Discard)
		stop()
		same(t, fmt.Sprint("after rename ", failing), treeOf(t, "set"), map[bool]map[string]string{false: older, true: newer}[status == 0])
	}
}
