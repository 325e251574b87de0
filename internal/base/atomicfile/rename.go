package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// A RenameKind is one of the three ways to rename.
type RenameKind uint8

// The kinds are those of [Rename], [RenameNew] and [Exchange].
const (
	Replacing RenameKind = iota
	NotReplacing
	Exchanging
)

// BeforeRename is for tests. If it is set, it is called before every rename, which fails with its error.
var BeforeRename func(RenameKind) error

func rename(kind RenameKind, from, to string) (err error) {
	if BeforeRename != nil {
		err = BeforeRename(kind)
	}
	switch {
	case err != nil:
	case kind == Replacing:
		return os.Rename(from, to)
	default:
		err = systemRename(kind, from, to)
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

// Rename moves a file over any that has the new name, or a folder to a name that is free.
func Rename(from, to string) error { return rename(Replacing, from, to) }

// RenameNew moves a file or a folder, and fails with [fs.ErrExist] if the new name is taken.
func RenameNew(from, to string) error {
	err := rename(NotReplacing, from, to)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// NFS and Windows come here. Making a link is as indivisible as a rename, and never replaces.
	switch err := os.Link(from, to); {
	case err == nil:
		_ = os.Remove(from) // the file is in place, and a second name does no harm
		return nil
	case errors.Is(err, fs.ErrExist):
		return err
	}
	// What is left is a folder, which no rename puts over one that has files, or a file system without links.
	if _, err := os.Lstat(to); err == nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: fs.ErrExist}
	}
	return Rename(from, to)
}

// Exchange swaps two names in one step. It fails with [errors.ErrUnsupported] where the file system cannot.
func Exchange(a, b string) error { return rename(Exchanging, a, b) }

// LockFolder waits until no other process of this machine has locked the folder. It is for a few renames that
// must not mix with those of another run. It gives up when its patience ends, since the lock may be that of
// a script around this very process, and at once where folders cannot be locked.
func LockFolder(path string, patience time.Duration) (unlock func()) {
	folder, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	defer folder.Close()
	return lock(folder, patience)
}

// FewRenames is the patience to have with another run that makes a few renames.
const FewRenames = 5 * time.Second
