//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
	"time"
)

// SyncFolder does nothing: Windows cannot sync a folder.
func SyncFolder(string) error { return nil }

// Windows needs no lock on a temporary file, because it removes no file that a process has open.
func lock(*os.File, time.Duration) (unlock func()) { return func() {} }
func isUnlocked(string) bool                       { return true }

func copyOwner(*os.File, fs.FileInfo) bool { return true }
