package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

// Claim ends the writing: it stamps the model, which must have the given files, and waits until it is on the disk.
func (a *Area) Claim(files []string) error {
	s := stamp{job: a.Job, files: map[string]Fingerprint{}}
	for _, name := range files {
		f, err := a.Fingerprint(name)
		if err != nil {
			return err
		}
		s.files[name] = f
	}
	// An earlier run may have copied a file that the input no longer has.
	err := walkFiles(a.path(modelDir), func(name string, entry fs.DirEntry) error {
		if _, wanted := s.files[name]; wanted || entry.IsDir() || name == StampName {
			return nil
		}
		return os.Remove(a.path(modelDir, name))
	})
	if err == nil {
		err = a.PutBytes(StampName, s.encode())
	}
	if err == nil && !a.NoSync {
		err = syncTree(a.path(modelDir))
	}
	if err != nil {
		return err
	}
	if exists(a.path(completeDir)) && (!a.IsPart || !a.Claimed(files)) {
		_ = atomicfile.Rename(a.path(completeDir), filepath.Join(a.own, completeDir)) // if this fails, so does the next
	}
	return atomicfile.Rename(a.path(modelDir), a.path(completeDir))
}

// Claimed reports whether some run has found the model whole, so that none need write more.
func (a *Area) Claimed(files []string) bool { return a.verify(a.path(completeDir), files) == nil }

// Published reports whether the output is this job's work, with its files as they were written.
func (a *Area) Published(files []string) bool { return a.verify(a.Output, files) == nil }

// Publish puts the claimed model in the output's place, if the request still allows that.
// The older output goes into the area, and so is deleted by Remove.
func (a *Area) Publish(r Request) error {
	// A second exchange would undo the first. File systems that can exchange are local ones, which have locks.
	defer atomicfile.LockFolder(a.folder(), time.Hour)()
	// In this order, a part that publishes between the two is not taken for a stranger.
	refusal, replaces := a.Check(r), exists(a.Output)
	if r.Resumes && a.Published(r.Files) {
		return a.syncParent()
	}
	if refusal != nil {
		return refusal
	}
	complete := a.path(completeDir)
	if err := a.verify(complete, r.Files); err != nil {
		return fmt.Errorf("%s: another run has moved or changed the finished files: %w", r.Path, err)
	}
	if !a.NoSync {
		// The run that claimed it may not have waited.
		if err := syncTree(complete); err != nil {
			return err
		}
	}
	var err error
	if replaces {
		err = a.replace(complete)
	} else {
		err = atomicfile.RenameNew(complete, a.Output)
	}
	if err != nil {
		return err
	}
	return a.syncParent()
}

func (a *Area) syncParent() error {
	if a.NoSync {
		return nil
	}
	return atomicfile.SyncFolder(filepath.Dir(a.Output))
}

func (a *Area) replace(complete string) error {
	err := walkFiles(complete, func(name string, _ fs.DirEntry) error {
		atomicfile.CopyPermissions(filepath.Join(complete, name), filepath.Join(a.Output, name))
		return nil
	})
	if err != nil {
		return err
	}
	atomicfile.CopyPermissions(complete, a.Output)
	if err := atomicfile.Exchange(complete, a.Output); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}

	// NFS and Windows take two steps. Between them there is no output, and both models are in the area.
	aside := a.path(replacedDir)
	if err := atomicfile.Rename(a.Output, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = atomicfile.Rename(complete, a.Output)
	if err != nil && !exists(a.Output) && atomicfile.Rename(aside, a.Output) != nil {
		err = fmt.Errorf("%w; the older output is now %s", err, aside)
	}
	return err
}

// walkFiles visits all that is under a folder, by its name there with forward slashes. It follows no link.
func walkFiles(root string, visit func(name string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name, err := filepath.Rel(root, path)
		if err != nil {
			return err
		}
		return visit(filepath.ToSlash(name), entry)
	})
}
