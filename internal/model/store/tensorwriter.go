package store

import (
	"io"
	"io/fs"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/narrowfloat/narrow/internal/model"
)

// A tensorWriter keeps writes within one tensor, and remembers what they covered.
type tensorWriter struct {
	path   string
	sealed *atomic.Bool // the Writer's
	tensor model.Header
	data   io.WriterAt

	mu      sync.Mutex
	written []span // in order, and not touching
}

type span struct{ begin, end int64 }

func (w *tensorWriter) WriteAt(p []byte, off int64) (int, error) {
	if w.sealed.Load() {
		return 0, inFile(w.path, fs.ErrClosed)
	}
	size, end := w.tensor.Size(), off+int64(len(p))
	if off < 0 || off > size-int64(len(p)) {
		return 0, inFile(w.path, tensorError(w.tensor.Name, "a write of %d bytes at %d is outside its %d bytes", len(p), off, size))
	}
	if len(p) == 0 {
		return 0, nil
	}
	// Only some containers need this, but a caller should not work with one and fail with another.
	if isPacked(w.tensor) && w.tensor.Format.StorageWidth() == 6 && (off%3 != 0 || (end%3 != 0 && end != size)) {
		return 0, inFile(w.path, tensorError(w.tensor.Name, "a write of %d bytes at %d splits a group of 3 bytes", len(p), off))
	}
	n, err := w.data.WriteAt(p, off)
	switch {
	case err != nil:
		return n, err
	case w.sealed.Load(): // a commit that began meanwhile may have missed these bytes
		return 0, inFile(w.path, fs.ErrClosed)
	}
	w.record(span{off, end})
	return n, nil
}

func (w *tensorWriter) record(s span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := sort.Search(len(w.written), func(i int) bool { return w.written[i].end >= s.begin })
	after := first
	for ; after < len(w.written) && w.written[after].begin <= s.end; after++ {
		s = span{min(s.begin, w.written[after].begin), max(s.end, w.written[after].end)}
	}
	w.written = slices.Replace(w.written, first, after, s)
}

// complete returns an error unless every byte has been written.
func (w *tensorWriter) complete() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var covered int64
	for _, s := range w.written {
		covered += s.end - s.begin
	}
	if size := w.tensor.Size(); covered < size {
		return inFile(w.path, tensorError(w.tensor.Name, "only %d of its %d bytes were written", covered, size))
	}
	return nil
}
