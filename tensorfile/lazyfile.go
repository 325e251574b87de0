package tensorfile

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
	path string
	info fs.FileInfo

	mu     sync.Mutex
	file   *os.File
	closed bool
	isRead bool // since the last check for changes
}

func newLazyFile(path string) (*lazyFile, error) {
	// Looking first avoids opening a pipe, which could wait for ever.
	info, err := os.Stat(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	f := &lazyFile{path: path, info: info}
	_, err = f.open()
	return f, err
}

func (f *lazyFile) open() (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, fs.ErrClosed
	}
	f.isRead = true
	if f.file != nil {
		return f.file, nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if now, err := file.Stat(); err != nil || !os.SameFile(now, f.info) {
		return nil, errors.Join(errors.New("the file has been replaced since it was opened"), file.Close())
	}
	f.file = file
	return file, nil
}

// release closes the file until it is next read. No read may be under way.
func (f *lazyFile) release() {
	_ = f.file.Close() // it was only read
	f.file = nil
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
		return errors.Unwrap(err)
	}
	// Renaming a file counts as a change of its status, but leaves what we read as it was.
	named, err := os.Stat(f.path)
	hasMoved := err != nil || !os.SameFile(named, now)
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
	if errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the file has shrunk since it was opened: %w", io.ErrUnexpectedEOF)
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return n, named.Err
	}
	return n, err
}

func (f *lazyFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.file == nil {
		return nil
	}
	return f.file.Close()
}

// closers are the files of a model, and whatever else must be closed with them.
type closers []io.Closer

func (all closers) Unchanged() error {
	for _, c := range all {
		if f, ok := c.(*lazyFile); ok {
			if err := f.unchanged(); err != nil {
				return inFile(f.path, err)
			}
		}
	}
	return nil
}

func (all closers) Close() (err error) {
	for _, c := range all {
		if c != nil {
			err = errors.Join(err, c.Close())
		}
	}
	return err
}
