package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// CommitAll commits files that belong together, such as a test's inputs and its expected values.
// If it fails, all the older files are back in place. A kill or a power cut between its renames may leave some
// files missing, with the older ones beside them as narrow-*.old, but never older files among newer ones.
func CommitAll(files ...*File) error {
	switch len(files) {
	case 0:
		return nil
	case 1:
		return files[0].Commit()
	}
	g := group{files: files, older: map[*File]string{}}
	err := g.each((*File).Sync)
	if err == nil {
		defer LockFolder(folderOf(files[0].path), FewRenames)()
		err = g.each(g.moveOlderAside, (*File).syncFolder, g.place)
	}
	if err != nil {
		return errors.Join(err, g.undo())
	}
	if err := g.each((*File).syncFolder); err != nil {
		return err
	}
	for _, path := range g.older {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

type group struct {
	files  []*File
	older  map[*File]string // where the file that each replaces has been moved
	placed []*File
}

// each takes all the files through one step before the next, and stops at the first error.
func (g *group) each(steps ...func(*File) error) error {
	for _, step := range steps {
		for _, f := range g.files {
			if err := step(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *group) moveOlderAside(f *File) error {
	if f.options.NoReplace {
		return nil
	}
	aside := folderOf(f.path) + "narrow-" + rand.Text()[:12] + ".old"
	err := Rename(f.path, aside)
	if err == nil {
		g.older[f] = aside
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return pathError("replace", f.path, err)
}

func (g *group) place(f *File) error {
	err := f.place(f.path)
	if err == nil {
		g.placed = append(g.placed, f)
	}
	return err
}

func (g *group) undo() (err error) {
	for _, f := range g.placed {
		err = errors.Join(err, os.Remove(f.path))
	}
	for _, f := range g.files {
		if aside, moved := g.older[f]; moved && Rename(aside, f.path) != nil {
			err = errors.Join(err, fmt.Errorf("the older %s is now %s", f.path, aside))
		}
		err = errors.Join(err, f.Close())
	}
	return err
}
