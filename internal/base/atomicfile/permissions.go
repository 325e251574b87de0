package atomicfile

import (
	"io/fs"
	"os"
)

// CopyPermissions gives a file or a folder the owner and the permissions of the one that it is about to replace,
// if that is of the same kind. It does what the user and the file system allow, and cannot fail.
func CopyPermissions(path, olderPath string) {
	older, err := os.Stat(olderPath)
	if err != nil {
		return
	}
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Mode().Type() == older.Mode().Type() {
		copyPermissions(f, olderPath, older)
	}
}

func copyPermissions(f *os.File, olderPath string, older fs.FileInfo) {
	mode := older.Mode().Perm()
	if older.IsDir() {
		mode |= older.Mode() & (fs.ModeSetgid | fs.ModeSticky)
	}
	if !copyOwner(f, older) {
		mode &^= 0o070 &^ (mode << 3) // our own group gets no more than everyone had
	}
	copyAccessLists(f, olderPath)
	_ = f.Chmod(mode)
}
