package hub

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func TestIsAFileSystem(t *testing.T) {
	hubtest.Start(t, hubtest.Files{"a": noise(300), "empty": {}, "b/c/d e#?%.txt": noise(5), "b/f": noise(7), "b.json": noise(1)})
	files, err := fs.Sub(newTestClient(t).mount(t), root)
	if err != nil {
		t.Fatal(err)
	}
	if err := fstest.TestFS(files, "a", "empty", "b/c/d e#?%.txt", "b/f", "b.json"); err != nil {
		t.Error(err)
	}
}

// inChunks reads a file as a conversion does: workers take its mebibytes in order.
func inChunks(t *testing.T, file io.ReaderAt, data []byte) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for offset := int(next.Add(1)-1) << 20; offset < len(data); offset = int(next.Add(1)-1) << 20 {
				checkRead(t, file, data, offset, 1<<20)
			}
		})
	}
	group.Wait()
}

func ignoreRanges(_ http.ResponseWriter, r *http.Request) bool {
	r.Header.Del("Range")
	return false
}

func heldBytes(files *FS) int {
	files.mu.Lock()
	defer files.mu.Unlock()
	return (files.pages.unread.Len() + files.pages.read.Len() + len(files.pages.spare)) * pageBytes
}

func TestCostOfReading(t *testing.T) {
	if testing.Short() {
		t.Skip("the file must be larger than the cache")
	}
	const size = 80<<20 + 123
	data := noise(size)
	s := hubtest.Start(t, hubtest.Files{"a": data})
	client := newTestClient(t)
	client.mount(t)
	for _, c := range []struct {
		name                string
		intercept           hubtest.Intercept
		read                func(t *testing.T, file io.ReaderAt)
		requests, sent, mem int // at most, with room for a worker that falls behind; the last two in MiB
	}{
		{"two passes", nil, func(t *testing.T, file io.ReaderAt) {
			inChunks(t, file, data)
			inChunks(t, file, data)
		}, 60, 200, 72},
		{"samples", nil, func(t *testing.T, file io.ReaderAt) {
			for offset := 1000; offset < size; offset += 2 << 20 {
				checkRead(t, file, data, offset, 256)
			}
		}, 40, 3, 3},
		{"scales apart from their weights", nil, func(t *testing.T, file io.ReaderAt) {
			for i := range 70 {
				checkRead(t, file, data, i<<16, 1<<16)
				checkRead(t, file, data, (10+i)<<20, 1<<20)
			}
		}, 35, 90, 65},
		{"a matrix by columns", nil, func(t *testing.T, file io.ReaderAt) {
			const rows, rowBytes, strip = 1500, 16 << 10, 1 << 10
			for left := 0; left < rowBytes; left += strip {
				for row := range rows {
					checkRead(t, file, data, row*rowBytes+left, strip)
				}
			}
		}, 70, 160, 100},
		{"strips of rows, shared among four workers", nil, func(t *testing.T, file io.ReaderAt) {
			const workers, stripBytes, rowBytes = 4, 1 << 20, 16 << 10
			for top := 0; top < 64*stripBytes; top += workers * stripBytes {
				for row := 0; row < stripBytes; row += rowBytes {
					for worker := range workers {
						checkRead(t, file, data, top+worker*stripBytes+row, rowBytes/2)
					}
				}
			}
		}, 80, 90, 72},
		{"ranges ignored", ignoreRanges, func(t *testing.T, file io.ReaderAt) {
			checkRead(t, file, data, 0, 8)
			inChunks(t, file, data)
		}, 4, 250, 72},
		{"ranges ignored, in two places", ignoreRanges, func(t *testing.T, file io.ReaderAt) {
			checkRead(t, file, data, 0, 8)
			for i := range 30 {
				checkRead(t, file, data, (50+i)<<20, 1<<20)
				checkRead(t, file, data, i<<18, 1<<18)
			}
		}, 4, 200, 65},
	} {
		t.Run(c.name, func(t *testing.T) {
			s.Intercept(c.intercept)
			requests, sent := s.Fetches.Load(), s.Sent.Load()
			files := client.mount(t)
			c.read(t, openAt(t, files, "a"))
			requests, sent, mem := s.Fetches.Load()-requests, (s.Sent.Load()-sent)>>20, heldBytes(files)>>20
			if int(requests) > c.requests || int(sent) > c.sent || mem > c.mem {
				t.Errorf("%d requests for %d MiB, in %d MiB of memory; want at most %d, %d and %d", requests, sent, mem, c.requests, c.sent, c.mem)
			}
		})
	}
}

func TestAnyReadsAtOnce(t *testing.T) {
	data := noise(6<<20 + 1)
	s := hubtest.Start(t, hubtest.Files{"a": data})
	for _, intercept := range []hubtest.Intercept{nil, ignoreRanges} {
		s.Intercept(intercept)
		files := newTestClient(t).mount(t)
		file := openAt(t, files, "a")
		var group sync.WaitGroup
		for seed := range uint64(4) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for i := range 60 {
					checkRead(t, file, data, random.IntN(len(data)), random.IntN(1<<random.IntN(24)))
					if i%20 == 0 {
						files.Release()
					}
				}
			})
		}
		group.Wait()
	}
}

func TestHeadersAreFetchedTogether(t *testing.T) {
	const shards = 40
	data, all := noise(4*pageBytes), hubtest.Files{"other.safetensors": noise(9)}
	name := func(i int) string { return fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, shards) }
	for i := range shards {
		all[name(i)] = data
	}
	s := hubtest.Start(t, all)
	// No header comes until ten have been asked for.
	var count atomic.Int64
	enough := make(chan struct{})
	s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if hubtest.IsFetch(r) {
			if count.Add(1) == 10 {
				close(enough)
			}
			<-enough
		}
		return false
	})
	files := newTestClient(t).mount(t)
	for i := range shards {
		file := openAt(t, files, name(i))
		checkRead(t, file, data, 0, 8)
		checkRead(t, file, data, 8, 100_000)
	}
	if got := s.Fetches.Load(); got != shards {
		t.Errorf("%d headers took %d requests", shards, got)
	}
}
