package hub

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

// These count pages.
const (
	longestRequest = 8 * mebibyte
	mostAhead      = 24 * mebibyte // so that three or four requests are under way
	longestRead    = 4 * mebibyte  // a longer one is taken in pieces, which the cache has room for
	shortestGap    = 4             // that ends a run
	headerPages    = 2
)

const (
	mostRuns     = 8
	headersAhead = 16 // shards
)

// read is the ReadAt of a file.
func (f *FS) read(file *remote, p []byte, offset int64, wantsAll bool) (n int, err error) {
	if offset < 0 {
		return 0, fs.ErrInvalid
	}
	for n < len(p) && offset < file.size {
		piece := p[n:][:min(int64(len(p)-n), file.size-offset, longestRead*pageBytes)]
		if err := f.readPiece(file, piece, offset, wantsAll); err != nil {
			return n, err
		}
		n, offset = n+len(piece), offset+int64(len(piece))
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *FS) readPiece(file *remote, p []byte, offset int64, wantsAll bool) error {
	if err := f.Err(); err != nil {
		return err
	}
	end := pagesIn(offset + int64(len(p)))
	f.mu.Lock()
	defer f.mu.Unlock()
	if offset == 0 {
		f.requestHeaders(file)
	}
	f.readAhead(file, offset/pageBytes, end, int64(len(p))/pageBytes, wantsAll)
	for len(p) > 0 {
		switch page := f.pages.pages[pageKey{file, offset / pageBytes}]; {
		case page.isAbsent():
			f.request(file, offset/pageBytes, end)
		case page.isAwaited():
			f.mu.Unlock()
			<-page.arrived
			f.mu.Lock()
			if page.err != nil {
				return f.fail(file, page.err)
			}
		default:
			n := copy(p, page.data[offset%pageBytes:])
			p, offset = p[n:], offset+int64(n)
			f.pages.markRead(page)
		}
	}
	return nil
}

func pagesIn(bytes int64) int64 { return (bytes + pageBytes - 1) / pageBytes }

// A run is a series of reads that move forwards through a file, roughly in order. Its fields count pages.
type run struct {
	file      *remote
	reached   int64 // the end of the furthest read
	requested int64 // the end of the furthest request
	lead      int64 // how far the requests should be ahead of the reads
}

// readAhead notes a read of size pages, which touches those from first to end. The more that its run has read,
// the more is requested beyond it. So a header or a sample costs little, and a conversion never waits for a request.
func (f *FS) readAhead(file *remote, first, end, size int64, wantsAll bool) {
	isMiss := false
	for number := first; number < end && !isMiss; number++ {
		isMiss = f.pages.pages[pageKey{file, number}].isAbsent()
	}
	if !isMiss {
		f.creditStraggler(file, first, end)
	}
	// Workers take chunks in order, but may come to read them in any.
	slack := max(shortestGap, 8*size)
	i := slices.IndexFunc(f.runs, func(r *run) bool { return r.file == file && r.reached-slack <= end && first <= r.requested+slack })
	switch {
	case i < 0 && !isMiss && !wantsAll:
		return
	case i < 0:
		f.runs = slices.Insert(f.runs[:min(len(f.runs), mostRuns-1)], 0, &run{file: file, reached: first + 1, requested: first})
	case i > 0:
		r := f.runs[i]
		f.runs = slices.Insert(slices.Delete(f.runs, i, i+1), 0, r)
	}
	r := f.runs[0]
	if isMiss && r.reached <= first && end <= r.requested {
		r.requested, r.lead = first, 0 // it was so far ahead that its pages were dropped unread
	}
	gained, skipped := max(end-max(first, r.reached), size), max(first-r.reached, 0)
	r.reached, r.lead = max(r.reached, end), min(max(r.lead+gained-skipped, 0), mostAhead)
	if wantsAll {
		r.lead = mostAhead
	}
	for r.requested < min(r.reached+r.lead, pagesIn(file.size)) {
		next := r.requested + min(max(r.reached-r.requested, 0)+r.lead, longestRequest)
		f.request(file, r.requested, next)
		r.requested = next
	}
}

// creditStraggler gives back the lead that a run lost by skipping some pages, when those are read after all.
// Workers that share out the rows of a transposed matrix skip each other's, and would otherwise never get ahead.
func (f *FS) creditStraggler(file *remote, first, end int64) {
	if f.pages.pages[pageKey{file, end - 1}].queue == &f.pages.read {
		return
	}
	for _, r := range f.runs {
		if r.file == file && r.reached-mostAhead <= first && end < r.reached {
			r.lead = min(r.lead+end-first, mostAhead)
		}
	}
}

// shardName matches a name such as model-00001-of-00163.safetensors. The submatches are what its series shares.
var shardName = lazy.Regexp(`^(.*-)\d+(-of-\d+\.\w+)$`)

// requestHeaders starts on the headers of a shard and of those after it, which would otherwise be awaited one by one.
func (f *FS) requestHeaders(file *remote) {
	parts := shardName().FindStringSubmatch(file.path)
	if parts == nil {
		return
	}
	siblings := f.snapshot.tree[path.Dir(file.path)].children
	own, _ := slices.BinarySearchFunc(siblings, file.path, func(e *entry, path string) int { return strings.Compare(e.path, path) })
	for _, e := range siblings[own:min(own+headersAhead, len(siblings))] {
		if !strings.HasPrefix(e.path, parts[1]) || !strings.HasSuffix(e.path, parts[2]) {
			continue
		}
		if shard := f.remoteOf(e); shard.cached == "" && !shard.isHeaderRequested {
			shard.isHeaderRequested = true
			f.request(shard, 0, headerPages)
		}
	}
}

// request starts to fetch those of a file's pages from first to end that are absent. It needs the lock.
func (f *FS) request(file *remote, first, end int64) {
	end = min(end, pagesIn(file.size))
	for number := first; number < end; number++ {
		start := number
		for ; number < end && f.pages.pages[pageKey{file, number}].isAbsent(); number++ {
			f.pages.await(pageKey{file, number})
		}
		if start < number {
			go f.fetch(file, start, number)
		}
	}
}
