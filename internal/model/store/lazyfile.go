package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
)

// A lazyFile is opened when it is first read, so that a model holds only the shards that are in use.
// It is asked only for bytes that the file had at first. Its errors leave out the path.
type lazyFile struct {
	fsys fs.FS
	path string
	info fs.FileInfo

	mu     sync.Mutex
	file   seekableFile
	closed bool
	isRead bool // since the last check for changes
}

type seekableFile interface {
	fs.File
	io.ReaderAt
}

func newLazyFile(fsys fs.FS, path string) (*lazyFile, error) {
	// Looking first avoids opening a pipe, which could wait for ever.
	info, err := fs.Stat(fsys, path)
	if err != nil {
		return nil, cause(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	f := &lazyFile{fsys: fsys, path: path, info: info}
	_, err = f.open()
	return f, err
}

func (f *lazyFile) open() (io.ReaderAt, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fs.ErrClosed
	}
	f.isRead = true
	if f.file != nil {
		return f.file, nil
	}
	opened, err := f.fsys.Open(f.path)
	if err != nil {
		return nil, cause(err)
	}
	file, ok := opened.(seekableFile)
	if !ok {
		return nil, errors.Join(errors.New("its file system must give files that have ReadAt"), opened.Close())
	}
	if now, err := file.Stat(); err != nil || isOtherFile(now, f.info) {
		return nil, errors.Join(errors.New("the file has been replaced since it was opened"), file.Close())
	}
	f.file = file
	return file, nil
}

// isOtherFile is false where files have no identity, as in memory: there os.SameFile denies even that a file is itself.
func isOtherFile(a, b fs.FileInfo) bool { return os.SameFile(a, a) && !os.SameFile(a, b) }

// release closes the file until it is next read. No read may be under way.
func (f *lazyFile) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		_ = f.file.Close() // it was only read
		f.file = nil
	}
}

// unchanged returns an error if what has been read since its last call may be a mixture of two versions of the file.
func (f *lazyFile) unchanged() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.isRead || f.file == nil {
		return nil
	}
	now, err := f.file.Stat()
	if err != nil {
		return cause(err)
	}
	// Renaming a file counts as a change of its status, but leaves what we read as it was.
	named, err := fs.Stat(f.fsys, f.path)
	hasMoved := err != nil || isOtherFile(named, now)
	if now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()) || !hasMoved && isRewrittenAtOneTime(f.info, now) {
		return errors.New("the file changed while it was read")
	}
	f.isRead = false
	return nil
}

func (f *lazyFile) section() *io.SectionReader { return io.NewSectionReader(f, 0, f.info.Size()) }

func (f *lazyFile) ReadAt(p []byte, off int64) (int, error) {
	file, err := f.open()
	if err != nil {
		return 0, err
	}
	n, err := file.ReadAt(p, off)
	if n == len(p) {
		return n, nil // a reader may report the end along with the last bytes
	}
	if errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the file has shrunk since it was opened: %w", io.ErrUnexpectedEOF)
	}
	return n, cause(err)
}

func (f *lazyFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.file == nil {
		return nil
	}
	file := f.file
	f.file = nil
	return file.Close()
}
