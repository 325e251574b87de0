package hub

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
)

// An FS reads a snapshot. Its names are whole addresses as [path.Clean] leaves them, such as
// "hf:/org/name/config.json". Its files have ReadAt, and it is safe for concurrent use.
//
// Once a read has failed, despite the retries, so does everything else. Code that takes a file which it cannot
// read for one that is absent thus cannot go on to a wrong result.
type FS struct {
	snapshot *Snapshot
	address  Address
	ctx      context.Context // which a failure or Close ends
	stop     context.CancelCauseFunc
	slots    chan struct{} // one is taken for the time of each request

	mu      sync.Mutex
	remotes map[*entry]*remote
	pages   pageCache
	runs    []*run    // the latest first
	resting []*stream // from servers that ignore ranges; the latest first
}

// FS returns the snapshot's files, under an address that was pinned to it.
func (s *Snapshot) FS(a Address) *FS {
	f := &FS{snapshot: s, address: a, slots: make(chan struct{}, mostRequests), remotes: map[*entry]*remote{}}
	f.ctx, f.stop = context.WithCancelCause(context.Background())
	return f
}

// Err returns the failure that has ended reading, if there was one. It names the file.
func (f *FS) Err() error { return context.Cause(f.ctx) }

// Close ends all reads at once.
func (f *FS) Close() error {
	f.stop(fs.ErrClosed)
	f.Release()
	return nil
}

// Release gives up the memory and the connections that are kept for later reads.
func (f *FS) Release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.resting {
		s.close()
	}
	f.resting, f.runs = nil, nil
	f.pages.clear()
}

// A readError is a failure, and the address of its file.
type readError struct {
	address string
	cause   error
}

func (e *readError) Error() string { return e.address + ": " + e.cause.Error() }
func (e *readError) Unwrap() error { return e.cause }

func (f *FS) fail(file *remote, err error) error {
	f.stop(&readError{f.address.root + "/" + file.path, err})
	return f.Err()
}

// find returns the entry of a name and, if it is a file that the cache has, its path there.
func (f *FS) find(op, name string) (e *entry, cached string, err error) {
	if err := f.Err(); err != nil {
		return nil, "", err
	}
	if rest, ok := strings.CutPrefix(name+"/", path.Clean(f.address.root)+"/"); ok && fs.ValidPath(name) {
		e = f.snapshot.tree[cmp.Or(strings.TrimSuffix(rest, "/"), ".")]
	}
	if e == nil {
		return nil, "", &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return e, f.remoteOf(e).cached, nil
}

// remoteOf needs the lock. It looks in the cache only once, so that a file stays the same one while another
// program downloads it.
func (f *FS) remoteOf(e *entry) *remote {
	if f.remotes[e] == nil {
		f.remotes[e] = &remote{entry: e, cached: f.snapshot.cache.find(f.snapshot.Commit, e)}
	}
	return f.remotes[e]
}

// Stat makes no request.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	e, cached, err := f.find("stat", name)
	switch {
	case err != nil:
		return nil, err
	case cached != "":
		return os.Stat(cached)
	}
	return e, nil
}

// ContentID returns a text that changes whenever a file's contents do, and is the same on every machine.
// It is "" for a file that does not exist.
func (f *FS) ContentID(name string) string {
	e, _, err := f.find("stat", name)
	if err != nil {
		return ""
	}
	return cmp.Or(e.hash, f.snapshot.Commit)
}

// CachedPath returns where the cache has a file or a folder, or "".
func (f *FS) CachedPath(name string) string {
	e, cached, err := f.find("stat", name)
	if err != nil || !e.isFolder {
		return cached
	}
	folder := f.snapshot.cache.path("snapshots", f.snapshot.Commit, e.path)
	if _, err := os.Stat(folder); err != nil {
		return ""
	}
	return folder
}

// Open makes no request.
func (f *FS) Open(name string) (fs.File, error) {
	e, cached, err := f.find("open", name)
	switch {
	case err != nil:
		return nil, err
	case cached != "":
		return os.Open(cached)
	case e.isFolder:
		return &openFolder{e, e.children}, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return &openFile{fs: f, remote: f.remoteOf(e)}, nil
}

type openFile struct {
	fs     *FS
	remote *remote
	offset int64
}

func (o *openFile) Stat() (fs.FileInfo, error) { return o.remote.entry, nil }
func (o *openFile) Close() error               { return nil }

func (o *openFile) ReadAt(p []byte, offset int64) (int, error) {
	return o.fs.read(o.remote, p, offset, false)
}

// Read is for those who want the whole file, so it reads well ahead from the start.
func (o *openFile) Read(p []byte) (int, error) {
	n, err := o.fs.read(o.remote, p, o.offset, true)
	o.offset += int64(n)
	return n, err
}

type openFolder struct {
	entry  *entry
	unread []*entry
}

func (o *openFolder) Stat() (fs.FileInfo, error) { return o.entry, nil }
func (o *openFolder) Close() error               { return nil }
func (o *openFolder) Read([]byte) (int, error)   { return 0, errors.New("is a directory") }

func (o *openFolder) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if n > 0 && len(o.unread) == 0 {
		return nil, io.EOF
	}
	for ; len(o.unread) > 0 && (n <= 0 || len(entries) < n); o.unread = o.unread[1:] {
		entries = append(entries, fs.FileInfoToDirEntry(o.unread[0]))
	}
	return entries, nil
}
