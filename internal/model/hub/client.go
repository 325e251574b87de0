package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/narrowfloat/narrow/internal/base/version"
)

const (
	mostRedirects = 20
	mostRequests  = 32 // for files, at one time
)

// A Client talks to the Hub. It is safe for concurrent use.
type Client struct {
	settings
	transport *http.Transport
	userAgent string
	sleep     func(context.Context, time.Duration) error

	mu     sync.Mutex
	pinned map[[2]string]*Snapshot // by repository and revision
}

// NewClient reads the settings from the environment.
func NewClient() (*Client, error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	// HTTP/2 would put all the ranges on one connection, which seldom fills a link.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	transport := &http.Transport{Proxy: proxyFor, Protocols: &protocols, MaxIdleConnsPerHost: mostRequests, IdleConnTimeout: 30 * time.Second}
	return &Client{settings: s, transport: transport, userAgent: "narrow/" + version.String(), sleep: sleep, pinned: map[[2]string]*Snapshot{}}, nil
}

// urlOf returns the place of some segments at the endpoint. A slash within a segment is escaped.
func (c *Client) urlOf(segments ...string) *url.URL {
	u := *c.endpoint
	u.RawPath = u.EscapedPath()
	for _, segment := range segments {
		u.Path, u.RawPath = u.Path+"/"+segment, u.RawPath+"/"+url.PathEscape(segment)
	}
	return &u
}

func originOf(u *url.URL) [3]string {
	usualPort := "80"
	if u.Scheme == "https" {
		usualPort = "443"
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usualPort)}
}

func (c *Client) isEndpoint(u *url.URL) bool { return originOf(u) == originOf(c.endpoint) }

// A query is what to ask of a server.
type query struct {
	url       *url.URL
	byteRange string        // the header, or ""
	timeout   time.Duration // of any silence
	commit    string        // that an answer must be of, if it names one
}

// get returns a successful answer to a query. It follows redirects itself, because an [http.Client] passes the token
// to subdomains and to other ports, and puts signed URLs in its errors. These errors name only a host.
func (c *Client) get(ctx context.Context, q query) (*http.Response, error) {
	for range mostRedirects {
		response, err := c.send(ctx, q)
		if err != nil {
			return nil, err
		}
		if commit := response.Header.Get("X-Repo-Commit"); q.commit != "" && commit != "" && commit != q.commit {
			_ = response.Body.Close()
			return nil, fmt.Errorf("%s answered from another commit than %s, which is being read", q.url.Host, q.commit)
		}
		if response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent {
			return response, nil
		}
		_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection can serve again
		_ = response.Body.Close()

		next, err := response.Location()
		switch {
		case response.StatusCode/100 != 3:
			return nil, c.refusalOf(response)
		case err != nil || !isWeb(next):
			return nil, fmt.Errorf("%s redirects to no valid place", q.url.Host)
		case q.url.Scheme == "https" && next.Scheme != "https":
			return nil, fmt.Errorf("%s redirects to %s without encryption", q.url.Host, next.Host)
		}
		q.url = next
	}
	return nil, fmt.Errorf("%s redirects over %d times", q.url.Host, mostRedirects)
}

// send makes one request. The token goes only to the endpoint's own scheme, host and port.
func (c *Client) send(ctx context.Context, q query) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	header := http.Header{"User-Agent": {c.userAgent}}
	request := (&http.Request{Method: http.MethodGet, URL: q.url, Header: header}).WithContext(ctx)
	if q.byteRange != "" {
		header.Set("Range", q.byteRange)
		header.Set("Accept-Encoding", "identity")
	}
	switch user := c.endpoint.User; {
	case !c.isEndpoint(q.url):
	case user != nil:
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	case c.token != "":
		header.Set("Authorization", "Bearer "+c.token)
	}

	body := &watchedBody{host: q.url.Host, timeout: q.timeout, cancel: cancel}
	body.watchdog = time.AfterFunc(q.timeout, func() { cancel(fmt.Errorf("it was silent for %v", q.timeout)) })
	response, err := c.transport.RoundTrip(request)
	if body.watchdog.Stop(); err != nil {
		cancel(nil)
		_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
		if err = fmt.Errorf("%s cannot be reached: %w", q.url.Host, err); isUntrusted {
			return nil, err
		}
		return nil, &setback{error: err}
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

// A watchedBody fails if a read gets nothing for too long. The time between reads does not count.
type watchedBody struct {
	io.ReadCloser
	host     string
	timeout  time.Duration
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.timeout)
	n, err := b.ReadCloser.Read(p)
	if b.watchdog.Stop(); err != nil && !errors.Is(err, io.EOF) {
		err = brokenOff(b.host, err)
	}
	return n, err
}

func brokenOff(host string, cause error) error {
	return &setback{error: fmt.Errorf("the answer of %s broke off: %w", host, cause)}
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
