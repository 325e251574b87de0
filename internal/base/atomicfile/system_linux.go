package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// allocate reserves the file's blocks, so that a full disk shows at once and writes are faster.
func allocate(f *os.File, size int64) error {
	for {
		switch err := unix.Fallocate(int(f.Fd()), 0, 0, size); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, errors.ErrUnsupported), errors.Is(err, unix.EINVAL): // EINVAL: a size of 0
			return f.Truncate(size)
		default:
			return err
		}
	}
}

// startWriteBack is only a hint. An error of the disk is left for the sync to report.
func startWriteBack(f *os.File) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) })
	}
}

func systemOpenUnnamed(folder string, perm fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(folder, os.O_RDWR|unix.O_TMPFILE, perm)
	if err != nil {
		return nil, err
	}
	// Without /proc, the file could never be given a name.
	if _, err := os.Stat(procPath(f)); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func procPath(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

func nameUnnamed(f *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func systemRename(kind RenameKind, from, to string) error {
	flags := uint(unix.RENAME_NOREPLACE)
	if kind == Exchanging {
		flags = unix.RENAME_EXCHANGE
	}
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
	if errors.Is(err, unix.EINVAL) { // the file system does not know the flag
		return errors.ErrUnsupported
	}
	return err
}

// copyAccessLists gives f the access control lists of the file at path, in place of any that it has inherited.
func copyAccessLists(f *os.File, path string) {
	list := make([]byte, 1<<16) // the most that an attribute can hold
	for _, name := range []string{"system.posix_acl_access", "system.posix_acl_default"} {
		if n, err := unix.Getxattr(path, name, list); err == nil {
			_ = unix.Fsetxattr(int(f.Fd()), name, list[:n], 0)
		} else {
			_ = unix.Fremovexattr(int(f.Fd()), name)
		}
	}
}
