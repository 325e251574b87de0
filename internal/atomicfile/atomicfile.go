// Package atomicfile writes a file under a temporary name and renames it when
// it is complete, so that a failure leaves no partial file and spares an older one.
//
// Nothing is synced to disk: the promise covers the end of the process, not of
// the power. Errors name the final path, never the temporary one.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A File is an unfinished file. Its methods are safe for concurrent use.
type File struct {
	path string
	temp *os.File

	mu   sync.Mutex
	done bool // committed or discarded
}

// Create starts a file of the given size that is to appear at path. It has the
// permissions of the file that it will replace, or else those of any new file.
func Create(path string, size int64) (*File, error) {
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
		perm = old.Mode().Perm()
	}

	// The name does not build on the final one, which may be as long as a name can be.
	// Nor is the folder cleaned, for "link/.." need not be ".".
	dir, _ := filepath.Split(path)
	temp, err := os.OpenFile(dir+".narrow-"+rand.Text()[:12]+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, pathError("create", path, err)
	}
	if old != nil {
		_ = temp.Chmod(perm) // undoes the umask, on file systems that have permissions
	}
	f := &File{path: path, temp: temp}
	if err := allocate(temp, size); err != nil {
		return nil, errors.Join(pathError("create", path, err), f.Close())
	}
	return f, nil
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(p []byte, off int64) (int, error) {
	n, err := f.temp.WriteAt(p, off)
	return n, pathError("write", f.path, err)
}

// Commit gives the file its final name. If it fails, the file is discarded.
func (f *File) Commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return pathError("write", f.path, fs.ErrClosed)
	}
	f.done = true
	err := f.temp.Close()
	if err == nil {
		err = os.Rename(f.temp.Name(), f.path)
	}
	if err != nil {
		return errors.Join(pathError("write", f.path, err), f.remove())
	}
	return nil
}

// Close discards the file unless it has been committed. It may be called again.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return nil
	}
	f.done = true
	_ = f.temp.Close() // a late write error is no loss now
	return f.remove()
}

func (f *File) remove() error {
	return pathError("remove the unfinished", f.path, os.Remove(f.temp.Name()))
}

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
