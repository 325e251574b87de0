package cli

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// A disk is a mounted ext4 image. A copy of the image has just what has reached the disk, as after a power cut.
type disk struct{ image, dir string }

func system(t *testing.T, name string, args ...string) {
	t.Helper()
	if output, err := exec.Command(testenv.Program(t, name), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func newDisk(t *testing.T) disk {
	t.Helper()
	if testing.Short() {
		t.Skip("mounts many images")
	}
	d := disk{filepath.Join(t.TempDir(), "image"), t.TempDir()}
	zeros(t, d.image, 16*mib)
	system(t, "mkfs.ext4", "-q", "-b", "4096", d.image)
	if output, err := exec.Command("mount", "-o", "loop", d.image, d.dir).CombinedOutput(); err != nil {
		testenv.Missing(t, "cannot mount an image: "+string(output))
	}
	t.Cleanup(func() { system(t, "umount", d.dir) })
	return d
}

// commitJournal does what ext4 does every five seconds: it saves the names, but not the data that they refer to.
func (d disk) commitJournal(t *testing.T) {
	t.Helper()
	file, err := os.CreateTemp(d.dir, "other")
	check(t, err)
	check(t, file.Sync())
	check(t, file.Close())
}

// afterPowerCut shows look the files that a restart would find.
func (d disk) afterPowerCut(t *testing.T, look func(t *testing.T, dir string) map[string]string) map[string]string {
	t.Helper()
	restarted := disk{d.image + ".copy", t.TempDir()}
	system(t, "cp", "--sparse=always", d.image, restarted.image)
	system(t, "mount", "-o", "loop", restarted.image, restarted.dir)
	defer os.Remove(restarted.image)
	defer system(t, "umount", restarted.dir)
	return look(t, restarted.dir)
}

func TestPowerCut(t *testing.T) {
	for _, r := range replacements {
		t.Run(r.name, func(t *testing.T) {
			d := newDisk(t)
			r.given(t)
			older, newer := r.versions(t)
			run(t, 0, r.line(d.dir, r.older))
			same(t, "a first output, at once", d.afterPowerCut(t, r.look), older)

			cuts := 0
			stop := beforeRenames(t, func(atomicfile.RenameKind) error {
				d.commitJournal(t)
				if got := d.afterPowerCut(t, r.look); !maps.Equal(got, older) && !maps.Equal(got, newer) {
					t.Errorf("a cut before rename %d leaves %.200q", cuts+1, got)
				}
				cuts++
				return nil
			})
			run(t, 0, r.line(d.dir, r.newer))
			stop()
			same(t, "there was a cut", cuts > 0, true)
			same(t, "a replaced output, at once", d.afterPowerCut(t, r.look), newer)
			d.commitJournal(t)
			same(t, "and seconds later", d.afterPowerCut(t, r.look), newer)

			// This shows that the cuts above could have done harm.
			run(t, 0, r.line(d.dir, r.older+" --no-sync"))
			if maps.Equal(d.afterPowerCut(t, r.look), older) {
				t.Error("an output that was not synced is on the disk at once")
			}
		})
	}
}

func TestPowerCutKeepsFinishedParts(t *testing.T) {
	d := newDisk(t)
	givenLayers(t)
	run(t, 0, "convert in "+d.dir+"/out --to nvfp4 --part 0/2")
	d.afterPowerCut(t, func(t *testing.T, dir string) map[string]string {
		stdout, _ := run(t, 0, "convert in "+dir+"/out --to nvfp4 --part 1/2")
		matches(t, stdout, "is complete")
		run(t, 0, "convert in out --to nvfp4")
		same(t, "files", treeOf(t, dir+"/out"), treeOf(t, "out"))
		return nil
	})
}

func TestMountPointIsRefusedAtOnce(t *testing.T) {
	d := newDisk(t)
	givenLayers(t)
	check(t, os.Remove(d.dir+"/lost+found"))
	_, stderr := run(t, 2, "convert in "+d.dir+" --to nvfp4")
	same(t, "names the cause", strings.Contains(stderr, "is a mount point"), true)
}
