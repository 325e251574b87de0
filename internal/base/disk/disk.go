// Package disk lets one piece of code read both the machine's own files and any [fs.FS].
// In both, a name is a path as package filepath makes it.
package disk

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// FS is the machine's own files. Unlike [os.DirFS] it takes any path, absolute or with "..", as a user types it.
var FS fs.FS = machine{}

type machine struct{}

func (machine) Open(name string) (fs.File, error)          { return os.Open(name) }
func (machine) Stat(name string) (fs.FileInfo, error)      { return os.Stat(name) }
func (machine) Lstat(name string) (fs.FileInfo, error)     { return os.Lstat(name) }
func (machine) ReadLink(name string) (string, error)       { return os.Readlink(name) }
func (machine) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }

// Of returns a file system that takes the paths of package filepath. For nil it returns [FS].
func Of(fsys fs.FS) fs.FS {
	if fsys == nil || fsys == FS {
		return FS
	}
	return &slashed{fsys}
}

type slashed struct{ inner fs.FS }

func nameOf(file string) string { return path.Clean(filepath.ToSlash(file)) }

func (s *slashed) Open(name string) (fs.File, error)      { return s.inner.Open(nameOf(name)) }
func (s *slashed) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(s.inner, nameOf(name)) }
func (s *slashed) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(s.inner, nameOf(name)) }
func (s *slashed) ReadLink(name string) (string, error)   { return fs.ReadLink(s.inner, nameOf(name)) }
func (s *slashed) ReadDir(name string) ([]fs.DirEntry, error) {
	return fs.ReadDir(s.inner, nameOf(name))
}

// A remote is a file system on another machine, as the Hub is.
type remote interface {
	ContentID(name string) string
	CachedPath(name string) string
}

func remoteOf(fsys fs.FS) (r remote) {
	if s, ok := fsys.(*slashed); ok {
		r, _ = s.inner.(remote)
	}
	return r
}

// IsRemote reports whether a read may have to wait for a network.
func IsRemote(fsys fs.FS) bool { return remoteOf(fsys) != nil }

// PathOf returns where a file lies on this machine, or "" if it does not. It sees through [os.DirFS] and [os.Root],
// so that an input which is read through those is still never written over.
func PathOf(fsys fs.FS, name string) string {
	if fsys == FS {
		return name
	}
	if r := remoteOf(fsys); r != nil {
		return r.CachedPath(nameOf(name))
	}
	file, err := fsys.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	if local, ok := file.(*os.File); ok {
		return local.Name()
	}
	return ""
}

// ContentID returns a text that changes with a file's contents, if its file system has such a thing, or else "".
func ContentID(fsys fs.FS, name string) string {
	if r := remoteOf(fsys); r != nil {
		return r.ContentID(nameOf(name))
	}
	return ""
}

// Join returns the path of a name, with forward slashes, in a folder. The folder may be an address, as hf://org/name is.
func Join(folder, name string) string {
	if scheme, rest, ok := strings.Cut(folder, "://"); ok && len(scheme) > 1 { // one letter is a drive
		return scheme + "://" + path.Join(rest, name)
	}
	return filepath.Join(folder, filepath.FromSlash(name))
}

// Has reports whether a name is taken, even by a link that leads nowhere.
func Has(fsys fs.FS, name string) bool {
	_, err := fs.Lstat(fsys, name)
	return err == nil
}
