package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// A stream gives the bytes of a file from offset to end, over as many connections as that takes.
type stream struct {
	snapshot    *Snapshot
	file        *remote
	offset, end int64

	body    io.ReadCloser // which is at offset, or nil
	bodyEnd int64
	host    string
}

// fill reads all of p. Any progress starts the count of retries anew.
func (s *stream) fill(ctx context.Context, p []byte) error {
	for len(p) > 0 {
		err := s.snapshot.client.retry(ctx, func() error {
			n, err := s.readSome(ctx, p)
			if p = p[n:]; n > 0 {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readSome returns bytes, an error, or both.
func (s *stream) readSome(ctx context.Context, p []byte) (n int, err error) {
	if s.body == nil {
		err = s.connect(ctx)
	}
	if err == nil {
		n, err = io.ReadFull(s.body, p[:min(int64(len(p)), s.bodyEnd-s.offset)])
	}
	if s.offset+int64(n) == s.bodyEnd && err == nil && hasMore(s.body) {
		n, err = 0, fmt.Errorf("%s sent more bytes than the file has", s.host)
	}
	if s.offset += int64(n); err != nil || s.offset == s.bodyEnd {
		s.close()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = brokenOff(s.host, io.ErrUnexpectedEOF)
	}
	return n, err
}

// hasMore finds out an answer of no stated length that is not the file, such as the page of a proxy.
func hasMore(body io.Reader) bool {
	n, _ := body.Read(make([]byte, 1))
	return n > 0
}

func (s *stream) close() {
	if s.body != nil {
		_ = s.body.Close() // it was only read
		s.body = nil
	}
}

func (s *stream) connect(ctx context.Context) error {
	response, err := s.request(ctx)
	if err != nil {
		return err
	}
	s.body, s.host = response.Body, response.Request.URL.Host
	start, end, err := extentOf(response, s.file.size)
	if err == nil && (start > s.offset || end <= s.offset) {
		err = errors.New("another range than was asked for")
	}
	if err != nil {
		return fmt.Errorf("%s sent %w", s.host, err)
	}
	if response.StatusCode == http.StatusOK && s.end-s.offset < s.file.size {
		s.file.ignoresRanges.Store(true)
	}
	s.bodyEnd = end
	_, err = io.CopyN(io.Discard, s.body, s.offset-start)
	return err
}

// request goes to the file's link if it has one, and to the Hub if not, or if the link has expired.
func (s *stream) request(ctx context.Context) (*http.Response, error) {
	c := s.snapshot.client
	q := query{byteRange: fmt.Sprintf("bytes=%d-%d", s.offset, s.end-1), timeout: c.downloadTimeout, commit: s.snapshot.Commit}
	if link := s.file.link.Load(); link != nil {
		q.url = link.url
		response, err := c.get(ctx, q)
		if err == nil {
			link.hasServed.Store(true)
			return response, nil
		}
		s.file.link.CompareAndSwap(link, nil)
		if _, isSetback := errors.AsType[*setback](err); isSetback {
			return nil, err
		}
		// A signature may cover the range, and then no link is of use twice.
		s.file.linksServeOnce.Store(!link.hasServed.Load())
	}
	q.url = c.urlOf(slices.Concat(strings.Split(s.snapshot.repo, "/"), []string{"resolve", s.snapshot.Commit}, strings.Split(s.file.path, "/"))...)
	response, err := c.get(ctx, q)
	if err == nil && response.Request.URL != q.url && !s.file.linksServeOnce.Load() {
		s.file.link.Store(&link{url: response.Request.URL})
	}
	return response, err
}

// extentOf returns which bytes of a file an answer holds.
func extentOf(response *http.Response, size int64) (start, end int64, err error) {
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return 0, 0, errors.New("compressed bytes, which were not asked for")
	}
	last, total := size-1, response.ContentLength
	if response.StatusCode == http.StatusPartialContent {
		text := strings.Replace(response.Header.Get("Content-Range"), "/*", "/-1", 1)
		_, err := fmt.Sscanf(text, "bytes %d-%d/%d", &start, &last, &total)
		if err != nil || start < 0 || last < start || response.ContentLength >= 0 && response.ContentLength != last-start+1 {
			return 0, 0, errors.New("a range without saying which")
		}
	}
	if total >= 0 && total != size || last >= size {
		return 0, 0, fmt.Errorf("a file of another size than the %d bytes that are listed", size)
	}
	return start, last + 1, nil
}
