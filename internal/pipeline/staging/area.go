// Package staging builds a model directory beside its final place, and then puts it there in one step.
//
// The work lies in OUT.narrow-partial/KEY. The key stands for the input and the options, so that runs share
// an [Area] only if they would write the same bytes. Runs on any number of machines can: a file enters the area
// whole, by a rename; it is the same whichever run wrote it; and only one run can win each step toward the output.
package staging

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// Suffix is added to the name of the output for that of the staging folder.
const Suffix = ".narrow-partial"

// CalibrationSuffix is added to it for that of the folder in which a calibration works.
const CalibrationSuffix = ".narrow-calibration"

// What an area holds.
const (
	writingDir  = "writing"  // a folder for each run, with the file that it is writing
	modelDir    = "model"    // finished files, under their final names
	receiptDir  = "receipts" // one for each finished shard
	completeDir = "complete" // modelDir, once a run has found it whole
	replacedDir = "replaced" // an older output on its way out, where two folders cannot be exchanged
	// unsharedMark is a file that says that no --part has worked here. Only then may a run with another key remove the area.
	unsharedMark = "unshared"
)

// doneSuffix marks an area that is being removed.
const doneSuffix = ".done"

var doneName = lazy.Regexp(`^[0-9a-f]{20}\.done$`)

// An Area is the place where one job builds its directory.
type Area struct {
	Output string // as [RealPath] gives it
	Key    string // 20 hexadecimal digits
	Job    string // like Key, but it also stands for the files that are copied; it goes into the stamp
	IsPart bool   // this run writes only a share of the shards
	NoSync bool

	own string // this run's folder under writingDir
}

func (a *Area) folder() string { return a.Output + Suffix }

func (a *Area) path(elem ...string) string {
	return filepath.Join(a.folder(), a.Key, filepath.FromSlash(filepath.Join(elem...)))
}

// Open makes the area, or joins it.
func (a *Area) Open() (err error) {
	if err := a.makeFolder(); err != nil {
		return err
	}
	switch isNew := os.Mkdir(a.path(), 0o777) == nil; {
	case a.IsPart:
		_ = os.Remove(a.path(unsharedMark)) // it is seldom there
	case isNew:
		if err := os.WriteFile(a.path(unsharedMark), nil, 0o666); err != nil {
			return err
		}
	case exists(a.Output):
		_ = os.RemoveAll(a.path(replacedDir)) // the run that replaced it was killed before it could
	}
	if err := os.MkdirAll(a.path(writingDir), 0o777); err != nil {
		return err
	}
	runs, _ := os.ReadDir(a.path(writingDir))
	for _, run := range runs {
		atomicfile.Sweep(a.path(writingDir, run.Name()))
	}
	a.own, err = os.MkdirTemp(a.path(writingDir), "")
	return err
}

// makeFolder makes the staging folder as private as the older output is.
func (a *Area) makeFolder() error {
	if err := os.Mkdir(a.folder(), 0o777); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	atomicfile.CopyPermissions(a.folder(), a.Output)
	if info, err := os.Stat(a.folder()); err == nil && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(a.folder(), info.Mode()|0o700) // if this fails, so does the next step
	}
	return nil
}

// OtherWork reports whether the staging folder holds anything but this area, and whether some of that will outlast the job.
func (a *Area) OtherWork() (found, kept bool) {
	for _, name := range a.others() {
		if !doneName().MatchString(name) {
			found, kept = true, kept || !a.isDisposable(name)
		}
	}
	return found, kept
}

func (a *Area) others() (names []string) {
	entries, _ := os.ReadDir(a.folder())
	for _, entry := range entries {
		if entry.Name() != a.Key {
			names = append(names, entry.Name())
		}
	}
	return names
}

// isDisposable reports whether an entry of the staging folder is ours, and of no use once the output is complete.
func (a *Area) isDisposable(name string) bool {
	return doneName().MatchString(name) || len(name) == len(a.Key) && exists(filepath.Join(a.folder(), name, unsharedMark))
}

// WorkPath returns a path of this run's own, at which to write a file of the given name.
func (a *Area) WorkPath(name string) string { return filepath.Join(a.own, filepath.Base(name)) }

// Put moves a finished file from its WorkPath into the model, under the given name.
func (a *Area) Put(name, path string) error { return a.put(modelDir, name, path) }

// PutBytes writes a small file into the model.
func (a *Area) PutBytes(name string, data []byte) error { return a.putBytes(modelDir, name, data) }

// PutReceipt keeps a note for the runs that come later. It is no part of the model.
func (a *Area) PutReceipt(name string, data []byte) error { return a.putBytes(receiptDir, name, data) }

func (a *Area) putBytes(dir, name string, data []byte) error {
	if err := os.WriteFile(a.WorkPath(name), data, 0o666); err != nil {
		return err
	}
	return a.put(dir, name, a.WorkPath(name))
}

func (a *Area) put(dir, name, path string) error {
	final := a.path(dir, name)
	if err := os.MkdirAll(filepath.Dir(final), 0o777); err != nil {
		return err
	}
	return atomicfile.Rename(path, final)
}

// Receipt returns what PutReceipt was given.
func (a *Area) Receipt(name string) ([]byte, error) { return os.ReadFile(a.path(receiptDir, name)) }

// HasReceipts reports whether there is anything to resume.
func (a *Area) HasReceipts() bool { return exists(a.path(receiptDir)) }

// Fingerprint returns that of a file that has been Put.
func (a *Area) Fingerprint(name string) (Fingerprint, error) {
	return FingerprintOf(disk.FS, a.path(modelDir, name))
}

// Sync waits until the finished files and their receipts are on the disk.
func (a *Area) Sync() error {
	if a.NoSync {
		return nil
	}
	err := errors.Join(syncTree(a.path(modelDir)), syncTree(a.path(receiptDir)))
	for _, folder := range []string{a.path(), a.folder(), filepath.Dir(a.Output)} {
		err = errors.Join(err, atomicfile.SyncFolder(folder))
	}
	return err
}

// syncTree waits until all that is under a folder is on the disk. A folder that is not there has nothing to wait for.
func syncTree(root string) error {
	if !exists(root) {
		return nil
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return atomicfile.SyncFolder(path)
		}
		mode := os.O_RDONLY // the file may have an older one's permissions already
		if runtime.GOOS == "windows" {
			mode = os.O_WRONLY // it syncs only what is open for writing
		}
		file, err := os.OpenFile(path, mode, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// Close removes this run's own files. It also removes an area that has nothing to resume, unless parts may be using it.
func (a *Area) Close() {
	if a.own != "" {
		_ = os.RemoveAll(a.own)
	}
	if exists(a.path(unsharedMark)) && !a.HasReceipts() && !exists(a.path(replacedDir)) {
		_ = os.RemoveAll(a.path())
	}
	if a.own != "" && !a.IsPart {
		_ = os.Remove(a.folder()) // only if it is empty
	}
}

// Remove deletes the area once the output is complete, with what runs that failed have left under other keys.
// It spares the work of other jobs' parts, and all that narrow did not make.
func (a *Area) Remove() {
	// A run that is still writing then fails at once, and finds the output complete.
	if atomicfile.Rename(a.path(), a.path()+doneSuffix) != nil {
		_ = os.RemoveAll(a.path())
	}
	for _, name := range a.others() {
		if a.isDisposable(name) {
			_ = os.RemoveAll(filepath.Join(a.folder(), name))
		}
	}
	_ = os.Remove(a.folder()) // only if it is empty
}

func exists(path string) bool { return disk.Has(disk.FS, path) }
