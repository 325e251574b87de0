package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func rangeOf(r *http.Request) (first, last int) {
	_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last)
	return first, last
}

func startRange(w http.ResponseWriter, first, last, size int) {
	w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, size))
	w.WriteHeader(http.StatusPartialContent)
}

func TestOddAnswers(t *testing.T) {
	data := noise(300_000)
	size := len(data)
	s := hubtest.Start(t, hubtest.Files{"a": data})
	for name, c := range map[string]struct {
		answer func(w http.ResponseWriter, first, last, number int)
		want   string
	}{
		"breaks off every time": {answer: func(w http.ResponseWriter, first, last, _ int) {
			w.Header().Set("Content-Length", strconv.Itoa(last-first+1))
			startRange(w, first, last, size)
			_, _ = w.Write(data[first:min(first+9999, last+1)])
		}},
		"ends early, with no length": {answer: func(w http.ResponseWriter, first, last, _ int) {
			startRange(w, first, last, size)
			_, _ = w.Write(data[first:min(first+9999, last+1)])
		}},
		"gives a shorter range that starts earlier": {answer: func(w http.ResponseWriter, first, last, _ int) {
			first, last = max(first-5, 0), min(first+9999, last)
			startRange(w, first, last, size)
			_, _ = w.Write(data[first : last+1])
		}},
		"ignores the range, and gets further each time": {answer: func(w http.ResponseWriter, _, _, number int) {
			_, _ = w.Write(data[:min(number*30_000, size)])
		}},
		"ignores the range, and gets no further": {func(w http.ResponseWriter, _, _, _ int) {
			_, _ = w.Write(data[:30_000])
		}, "broke off: unexpected EOF (tried 6 times)"},
		"gives a later range": {func(w http.ResponseWriter, first, last, _ int) {
			startRange(w, first+1, last, size)
			_, _ = w.Write(data[first+1 : last+1])
		}, "another range"},
		"has another file": {func(w http.ResponseWriter, first, last, _ int) {
			startRange(w, first, last, size+1)
			_, _ = w.Write(data[first : last+1])
		}, "another size than the 300000 bytes"},
		"has a page of its own": {func(w http.ResponseWriter, _, _, _ int) { _, _ = w.Write([]byte("<html>")) }, "another size"},
		"has a longer one":      {func(w http.ResponseWriter, _, _, _ int) { _, _ = w.Write(noise(size + 1)) }, "more bytes than the file has"},
		"names no range":        {func(w http.ResponseWriter, _, _, _ int) { w.WriteHeader(http.StatusPartialContent) }, "without saying which"},
		"compresses":            {func(w http.ResponseWriter, _, _, _ int) { w.Header().Set("Content-Encoding", "gzip") }, "compressed"},
		"has another commit":    {func(w http.ResponseWriter, _, _, _ int) { w.Header().Set("X-Repo-Commit", "beef") }, "another commit"},
	} {
		t.Run(name, func(t *testing.T) {
			var count atomic.Int64
			s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if first, last := rangeOf(r); hubtest.IsFetch(r) {
					c.answer(w, first, last, int(count.Add(1)))
				}
				return hubtest.IsFetch(r)
			})
			if err := newTestClient(t).read(t, data); c.want != "" {
				checkError(t, err, c.want)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLinks(t *testing.T) {
	data := noise(4 << 20)
	for _, c := range []struct {
		name               string
		uses               int64 // of a link, before it is refused
		resolves, refusals int
	}{{"last", 99, 1, 0}, {"expire", 2, 3, 2}, {"serve once", 1, 6, 1}} {
		t.Run(c.name, func(t *testing.T) {
			s := hubtest.Start(t, hubtest.Files{"a": data})
			var uses atomic.Int64
			s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if strings.Contains(r.URL.Path, "/resolve/") {
					uses.Store(0)
				}
				return hubtest.IsFetch(r) && uses.Add(1) > c.uses && hubtest.Refuse(w, http.StatusForbidden, "")
			})
			file := openAt(t, newTestClient(t).mount(t), "a")
			for i := range 6 {
				checkRead(t, file, data, i*10*pageBytes, 10)
			}
			if resolves, refusals := s.Requests("/resolve/"), s.Requests("/stored/")-6; resolves != c.resolves || refusals != c.refusals {
				t.Errorf("the Hub was asked %d times, and %d links were refused; want %d and %d", resolves, refusals, c.resolves, c.refusals)
			}
		})
	}
}

func TestAFailureEndsAllReading(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(10), "b": noise(20)})
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/a") && hubtest.Refuse(w, http.StatusInternalServerError, "")
	})
	files := newTestClient(t).mount(t)
	if _, err := files.Stat(root + "/absent"); !errors.Is(err, fs.ErrNotExist) || files.Err() != nil {
		t.Errorf("a missing file gives %v, and leaves %v", err, files.Err())
	}
	for _, name := range []string{"a", "b"} {
		_, err := fs.ReadFile(files, root+"/"+name)
		checkError(t, err, "hf://org/name/a: ")
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add("bytes 0-15/100", int64(16), `<https://hub.test/a?cursor=x>; rel="next"`, `"api";r=0;t=55`)
	f.Add("bytes 90-99/*", int64(-1), `<a?b>; rel=prev, <a?c>; rel=next`, "7")
	f.Fuzz(func(t *testing.T, contentRange string, length int64, link, wait string) {
		response := &http.Response{StatusCode: http.StatusPartialContent, ContentLength: length,
			Header: http.Header{"Content-Range": {contentRange}, "Link": {link}, "Ratelimit": {wait}, "Retry-After": {wait}}}
		if start, end, err := extentOf(response, 100); err == nil && (start < 0 || end <= start || end > 100) {
			t.Errorf("%q is from %d to %d", contentRange, start, end)
		}
		if query := nextQuery(response.Header); strings.ContainsAny(query, " \r\n") {
			t.Errorf("%q gives the query %q", link, query)
		}
		if response.StatusCode = http.StatusTooManyRequests; waitAskedFor(response) < 0 {
			t.Errorf("%q is a negative wait", wait)
		}
	})
}
