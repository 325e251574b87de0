//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// SyncFolder waits until the names in a folder are on the disk. It passes over a folder that may only be written to,
// and a file system that has no such request.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		err = folder.Sync()
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) {
		return nil
	}
	return err
}

// lock waits for the lock of a file, if its file system has locks. It lasts until unlock, even if f is closed.
func lock(f *os.File, patience time.Duration) (unlock func()) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	start := time.Now()
	for errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) && time.Since(start) < patience {
		time.Sleep(time.Millisecond)
	}
	return func() { _ = unix.Close(fd) }
}

func isUnlocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}

// copyOwner gives f as much of the older file's ownership as this user may, and reports whether that includes its group.
func copyOwner(f *os.File, older fs.FileInfo) bool {
	s := older.Sys().(*syscall.Stat_t)
	return f.Chown(int(s.Uid), int(s.Gid)) == nil || f.Chown(-1, int(s.Gid)) == nil
}
