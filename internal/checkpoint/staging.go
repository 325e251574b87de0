package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	stagingSuffix = ".narrow-partial"
	// stampName is the file in a finished directory that says which job made it.
	stampName = ".narrow-stamp"
)

// The folders of a staging area.
const (
	writingDir  = "writing"  // a folder for each run, with the file that it is writing
	modelDir    = "model"    // finished files, under their final names
	receiptDir  = "receipts" // one for each finished shard
	completeDir = "complete" // modelDir, once a run has found it whole
	replacedDir = "replaced" // an older output, on its way out
)

// A staging area is where a directory is built: OUT.narrow-partial/KEY. The key stands for the input and
// the options, so that runs share an area only if they would write the same bytes.
//
// Runs on any number of machines share one with no lock. A file enters it whole, by a rename; it is the same
// whichever run wrote it; and each step toward the output is a rename that only one run can win.
type staging struct {
	output string // absolute, with no links
	key    string
	stamp  string // like the key, but it also stands for the files that are copied
	own    string // this run's folder under writingDir
}

func (s *staging) parent() string { return s.output + stagingSuffix }

func (s *staging) path(elem ...string) string {
	return filepath.Join(s.parent(), s.key, filepath.FromSlash(filepath.Join(elem...)))
}

// open makes the area. A run that works alone first clears away the files of runs that were killed.
func (s *staging) open(alone bool) (err error) {
	if alone {
		_ = os.RemoveAll(s.path(writingDir)) // they only take up room
	}
	if err := os.MkdirAll(s.path(writingDir), 0o777); err != nil {
		return err
	}
	s.own, err = os.MkdirTemp(s.path(writingDir), "")
	return err
}

// holdsOtherWork reports whether there are areas with other keys.
func (s *staging) holdsOtherWork() bool {
	entries, _ := os.ReadDir(s.parent())
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), s.key) })
}

// put has write make a file at a path of this run's own, and then moves it to its place in a folder of the area.
func (s *staging) put(dir, name string, write func(path string) error) error {
	temp, final := filepath.Join(s.own, filepath.Base(name)), s.path(dir, name)
	err := write(temp)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(final), 0o777)
	}
	if err == nil {
		err = os.Rename(temp, final)
	}
	return err
}

func (s *staging) putBytes(dir, name string, data []byte) error {
	return s.put(dir, name, func(path string) error { return os.WriteFile(path, data, 0o666) })
}

// stamped reports whether a folder is this job's finished work.
func (s *staging) stamped(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, stampName))
	return string(text) == s.stamp
}

// claimed reports whether some run has found the model whole, so that none need write more.
func (s *staging) claimed() bool { return s.stamped(s.path(completeDir)) }

// claim ends the writing, provided that the model has all the given files.
func (s *staging) claim(files []string) error {
	if err := checkWhole(s.path(modelDir), files); err != nil {
		return err
	}
	if exists(s.path(completeDir)) && !s.claimed() {
		_ = os.Rename(s.path(completeDir), filepath.Join(s.own, completeDir)) // its copies are out of date
	}
	return os.Rename(s.path(modelDir), s.path(completeDir))
}

func checkWhole(dir string, files []string) error {
	for _, name := range files {
		if _, err := os.Stat(filepath.Join(dir, filepath.FromSlash(name))); err != nil {
			return err
		}
	}
	return nil
}

// publish moves the claimed model to the output. With replace, it first moves an older one aside.
func (s *staging) publish(replace bool) error {
	if replace {
		if err := os.Rename(s.output, s.path(replacedDir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := os.Rename(s.path(completeDir), s.output)
	if err != nil && replace && !exists(s.output) {
		if back := os.Rename(s.path(replacedDir), s.output); back != nil {
			err = fmt.Errorf("%w; the older output is now %s", err, s.path(replacedDir))
		}
	}
	return err
}

// remove deletes the staging folder, with the work of any other key.
func (s *staging) remove() {
	// A run that is still writing then fails at once, and finds the output complete.
	_ = os.Rename(s.path(), s.path()+".done")
	_ = os.RemoveAll(s.parent())
}

// close removes this run's files. A run that works alone also removes an area that has nothing to resume.
func (s *staging) close(alone bool) {
	if s.own != "" {
		_ = os.RemoveAll(s.own)
	}
	if alone && !exists(s.path(receiptDir)) && !exists(s.path(replacedDir)) {
		s.discard()
	}
}

// discard deletes the area, and the staging folder unless that has other work.
func (s *staging) discard() {
	_ = os.RemoveAll(s.path())
	_ = os.Remove(s.parent())
}
