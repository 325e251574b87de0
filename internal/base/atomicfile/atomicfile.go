// Package atomicfile makes files appear whole. A file is written with no name, or under a temporary one, and gets its
// own once all of it is on the disk. So neither an error, a kill nor a power cut leaves part of a file or harms an
// older one. Errors name the final path, never the temporary one.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// writeBackBytes is how much is written between two requests that the system start moving it to the disk.
// The disk then works while we do, and Commit has little left to wait for.
const writeBackBytes = 8 << 20

// Options say how a file is committed. The zero value replaces an older file, and waits for the disk.
type Options struct {
	// NoReplace makes Commit fail with [fs.ErrExist] if the name is taken, however late that happened.
	NoReplace bool
	// NoSync does not wait for the disk. A power cut may then cost both the new file and the older one.
	NoSync bool
}

// A File is an unfinished file. Its methods are safe for concurrent use.
type File struct {
	path    string
	options Options
	temp    *temporary

	written     atomic.Int64
	writingBack atomic.Bool

	mu   sync.Mutex
	done bool // committed or discarded
}

// Create starts a file of the given size that is to appear at path. It has the
// permissions of the file that it will replace, or else those of any new file.
func Create(path string, size int64, o Options) (*File, error) {
	perm := fs.FileMode(0o666)
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, pathError("create", path, err)
	case old.IsDir():
		return nil, pathError("create", path, errors.New("is a directory"))
	case !old.Mode().IsRegular():
		return nil, pathError("create", path, errors.New("is not a regular file"))
	default:
		perm = 0o600 // until it has the older file's owner and permissions
	}

	sweepOnce(folderOf(path))
	temp, err := newTemporary(folderOf(path), perm)
	if err != nil {
		return nil, pathError("create", path, err)
	}
	if old != nil {
		copyPermissions(temp.file, path, old)
	}
	f := &File{path: path, options: o, temp: temp}
	if err := allocate(temp.file, size); err != nil {
		return nil, errors.Join(pathError("create", path, err), f.Close())
	}
	return f, nil
}

// folderOf returns the folder of a path, ending in a separator. It is not cleaned, for "link/.." need not be ".".
func folderOf(path string) string {
	if folder, _ := filepath.Split(path); folder != "" {
		return folder
	}
	return "." + string(filepath.Separator)
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.temp.file.WriteAt(p, off)
	total := f.written.Add(int64(n))
	isDue := total/writeBackBytes != (total-int64(n))/writeBackBytes
	if isDue && !f.options.NoSync && f.writingBack.CompareAndSwap(false, true) {
		go func() { // the request blocks while the disk's queue is full
			startWriteBack(f.temp.file)
			f.writingBack.Store(false)
		}()
	}
	return n, pathError("write", f.path, err)
}

// ReadAt reads what has been written.
func (f *File) ReadAt(p []byte, off int64) (int, error) { return f.temp.file.ReadAt(p, off) }

// Sync waits until what has been written is on the disk, unless the options say not to. Commit does that too;
// a caller with several files syncs them all first, so that a failing disk shows before any is replaced.
func (f *File) Sync() error {
	if f.options.NoSync {
		return nil
	}
	return pathError("write", f.path, f.temp.file.Sync())
}

// Commit gives the file its name. If it fails, the file is discarded.
func (f *File) Commit() error { return f.CommitAs(f.path) }

// CommitAs is Commit under another name in the same folder.
func (f *File) CommitAs(path string) error {
	if err := f.place(path); err != nil {
		return err
	}
	return f.syncFolder()
}

// place is all of a commit but the sync of the folder.
func (f *File) place(path string) error {
	// The lock is not held yet, so that Close can end a commit that waits for the disk.
	err := f.Sync()

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return pathError("write", path, fs.ErrClosed)
	}
	f.done = true
	if err == nil {
		err = f.temp.moveTo(path, f.options)
	}
	if err != nil {
		return errors.Join(commitError(path, err), f.discard())
	}
	return nil
}

func commitError(path string, err error) error {
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w: it appeared while this output was written, and is left as it is", path, fs.ErrExist)
	}
	return pathError("write", path, err)
}

func (f *File) syncFolder() error {
	if f.options.NoSync {
		return nil
	}
	return pathError("sync the folder of", f.path, SyncFolder(folderOf(f.path)))
}

// Close discards the file unless it has been committed. It may be called again.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return nil
	}
	f.done = true
	return f.discard()
}

func (f *File) discard() error { return pathError("remove the unfinished", f.path, f.temp.discard()) }

// pathError restates err, which may be nil, as one about path.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
