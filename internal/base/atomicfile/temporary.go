package atomicfile

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// A temporary is a file that does not have its final name yet.
//
// Where the file system allows, it has no name at all, and so cannot outlive its process. Elsewhere it has a hidden
// name, and is locked for as long as its process lives, so that [Sweep] can tell when it has been abandoned.
type temporary struct {
	file   *os.File
	folder string
	name   string // "" while it has none
	unlock func()
}

var temporaryName = lazy.Regexp(`^\.narrow-([0-9a-f]{8}-)?[A-Z2-7]{12}\.tmp$`)

// hostPrefix starts the names of this machine's temporary files.
var hostPrefix = sync.OnceValue(func() string {
	host, _ := os.Hostname()
	return fmt.Sprintf(".narrow-%08x-", crc32.ChecksumIEEE([]byte(host)))
})

// hiddenName does not build on the final name, which may be as long as a name can be.
func hiddenName(folder string) string { return folder + hostPrefix() + rand.Text()[:12] + ".tmp" }

// openUnnamed is a variable so that tests can act as a file system that has no unnamed files.
var openUnnamed = systemOpenUnnamed

func newTemporary(folder string, perm fs.FileMode) (t *temporary, err error) {
	t = &temporary{folder: folder}
	if t.file, err = openUnnamed(folder, perm); err != nil {
		t.name = hiddenName(folder)
		if t.file, err = os.OpenFile(t.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm); err != nil {
			return nil, err
		}
	}
	t.unlock = lock(t.file, FewRenames)
	return t, nil
}

// moveTo closes the file and gives it its final name.
func (t *temporary) moveTo(path string, o Options) error {
	if t.name == "" {
		name := hiddenName(t.folder)
		if err := nameUnnamed(t.file, name); err != nil {
			return err
		}
		t.name = name
		// A file system without a journal would otherwise still have the file down as deleted.
		if !o.NoSync {
			if err := t.file.Sync(); err != nil {
				return err
			}
		}
	}
	if err := t.file.Close(); err != nil {
		return err
	}
	rename := Rename
	if o.NoReplace {
		rename = RenameNew
	}
	if err := rename(t.name, path); err != nil {
		return err
	}
	t.unlock()
	return nil
}

func (t *temporary) discard() error {
	_ = t.file.Close() // a late write error is no loss now
	defer t.unlock()
	if t.name == "" {
		return nil
	}
	return os.Remove(t.name)
}

// swept has the folders that this process has swept, so that making n files in one does not list it n times.
var swept sync.Map

func sweepOnce(folder string) {
	if absolute, err := filepath.Abs(folder); err == nil {
		if _, again := swept.LoadOrStore(absolute, true); !again {
			Sweep(folder)
		}
	}
}

// Sweep removes the temporary files that killed processes have left in a folder.
func Sweep(folder string) {
	list, err := os.Open(folder)
	if err != nil {
		return
	}
	defer list.Close()
	for err == nil {
		var names []string
		names, err = list.Readdirnames(1024)
		for _, name := range names {
			path := folder + string(filepath.Separator) + name
			if strings.HasPrefix(name, ".narrow-") && temporaryName().MatchString(name) && isAbandoned(path) {
				_ = os.Remove(path) // it may be another user's
			}
		}
	}
}

// isAbandoned goes by the lock alone only where that can be trusted. Some network file systems do not show another
// machine's locks, and a file that is still empty may be about to get its lock.
func isAbandoned(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	lockWouldShow := strings.HasPrefix(filepath.Base(path), hostPrefix()) && info.Size() > 0
	return (lockWouldShow || time.Since(info.ModTime()) > 24*time.Hour) && isUnlocked(path)
}
