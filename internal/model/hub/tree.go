package hub

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	mostEntries = 200_000 // the Hub allows 100,000 files
	longestPath = 1024
)

// An entry is a file or a folder of a commit. It is its own fs.FileInfo.
type entry struct {
	path     string
	size     int64
	hash     string // of a file's contents, or "" if that is not known
	isFolder bool
	children []*entry // by name
}

func (e *entry) Name() string       { return path.Base(e.path) }
func (e *entry) Size() int64        { return e.size }
func (e *entry) IsDir() bool        { return e.isFolder }
func (e *entry) ModTime() time.Time { return time.Time{} }
func (e *entry) Sys() any           { return nil }

func (e *entry) Mode() fs.FileMode {
	if e.isFolder {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

// newFile takes the hash that the cache names a file by: that of the large-file store, or else Git's.
// The Hub hides the first behind asterisks from those who may not read a gated model.
func newFile(path string, size int64, largeHash, gitHash string) *entry {
	e := &entry{path: path, size: size}
	if hash := cmp.Or(largeHash, gitHash); hashPattern().MatchString(hash) {
		e.hash = hash
	}
	return e
}

// A tree has the files and the folders of a commit, by path. The root is ".".
type tree map[string]*entry

// newTree refuses any name that could lead out of the cache, or out of a folder that the files are copied to.
func newTree(files []*entry) (tree, error) {
	t := tree{".": {path: ".", isFolder: true}}
	for _, file := range files {
		if len(file.path) > longestPath || !isPlainPath(file.path) || file.size < 0 || file.size > 1<<60 {
			return nil, fmt.Errorf("the model lists a file that cannot exist: %.100q, of %d bytes", file.path, file.size)
		}
		if err := t.add(file); err != nil {
			return nil, err
		}
	}
	for _, e := range t {
		slices.SortFunc(e.children, func(a, b *entry) int { return strings.Compare(a.path, b.path) })
	}
	return t, nil
}

var errTooManyFiles = fmt.Errorf("the model has more files and folders than the limit of %d", mostEntries)

// add adds an entry, and the folders above it.
func (t tree) add(e *entry) error {
	above := path.Dir(e.path)
	if t[above] == nil || !t[above].isFolder {
		if err := t.add(&entry{path: above, isFolder: true}); err != nil {
			return err
		}
	}
	switch {
	case t[e.path] != nil:
		return fmt.Errorf("the model lists %q twice", e.path)
	case len(t) > mostEntries:
		return errTooManyFiles
	}
	t[e.path], t[above].children = e, append(t[above].children, e)
	return nil
}
