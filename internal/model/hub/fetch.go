package hub

import (
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
)

// A remote is a file, and what has been learnt about fetching it.
type remote struct {
	*entry
	cached            string // where the cache has it, so that it need not be fetched, or ""
	isHeaderRequested bool

	link           atomic.Pointer[link]
	linksServeOnce atomic.Bool
	ignoresRanges  atomic.Bool
	turn           sync.Mutex // taken by each fetch if ranges are ignored
}

// A link is where the Hub has redirected to for a file. Going there at once saves time, and the Hub's count of requests.
type link struct {
	url       *url.URL
	hasServed atomic.Bool // a second time
}

// A server that ignores ranges sends each file from its start. So its answers are kept open for the next fetch,
// and the last pages that they pass are kept for workers that are a little behind.
const (
	mostResting = 8
	keptBehind  = 16 * mebibyte
)

var pageBuffers = sync.Pool{New: func() any { return new([pageBytes]byte) }}

// fetch delivers or abandons each awaited page from first to end.
func (f *FS) fetch(file *remote, first, end int64) {
	if file.ignoresRanges.Load() {
		file.turn.Lock()
		defer file.turn.Unlock()
	}
	f.slots <- struct{}{}
	defer func() { <-f.slots }()

	f.mu.Lock()
	defer f.mu.Unlock()
	for first < end && !f.pages.pages[pageKey{file, first}].isAwaited() {
		first++ // an earlier fetch has passed it
	}
	if first == end {
		return
	}
	s := f.streamFor(file, first, end)
	buffer, _ := pageBuffers.Get().(*[pageBytes]byte)
	defer pageBuffers.Put(buffer)
	for number := s.offset / pageBytes; number < end; number++ {
		key, data := pageKey{file, number}, buffer[:min(pageBytes, file.size-s.offset)]
		f.mu.Unlock()
		err := s.fill(f.ctx, data)
		f.mu.Lock()
		if err != nil {
			f.abandon(file, first, end, err)
			return
		}
		if f.pages.pages[key].isAbsent() && number >= first-keptBehind {
			f.pages.await(key)
		}
		if page := f.pages.pages[key]; page.isAwaited() {
			f.pages.deliver(page, data)
		}
	}
	f.rest(s)
}

func (f *FS) abandon(file *remote, first, end int64, err error) {
	for number := first; number < end; number++ {
		if page := f.pages.pages[pageKey{file, number}]; page.isAwaited() {
			f.pages.abandon(page, err)
		}
	}
}

// streamFor returns a stream that is at the first of some pages, or before it.
func (f *FS) streamFor(file *remote, first, end int64) *stream {
	if !file.ignoresRanges.Load() {
		return &stream{snapshot: f.snapshot, file: file, offset: first * pageBytes, end: min(end*pageBytes, file.size)}
	}
	var nearest *stream
	for _, s := range f.resting {
		if s.file == file && s.offset <= first*pageBytes && (nearest == nil || s.offset > nearest.offset) {
			nearest = s
		}
	}
	if nearest == nil {
		return &stream{snapshot: f.snapshot, file: file, end: file.size}
	}
	f.resting = slices.DeleteFunc(f.resting, func(s *stream) bool { return s == nearest })
	return nearest
}

// rest keeps a stream that has more to give.
func (f *FS) rest(s *stream) {
	if s.body == nil || f.Err() != nil {
		s.close()
		return
	}
	s.end = s.file.size
	if f.resting = slices.Insert(f.resting, 0, s); len(f.resting) > mostResting {
		f.resting[mostResting].close()
		f.resting = f.resting[:mostResting]
	}
}
