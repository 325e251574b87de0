package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

// stages has some text from the path of each kind of request.
var stages = []string{"/revision/", "/tree/", "/resolve/", "/stored/"}

func TestTokenGoesOnlyToTheEndpoint(t *testing.T) {
	data := noise(100)
	s := hubtest.Start(t, hubtest.Files{"a": data})
	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		want := "Bearer " + hubtest.Token
		if hubtest.IsFetch(r) {
			want = ""
		}
		if got := r.Header.Get("Authorization") + r.Referer(); got != want {
			t.Errorf("%s came with %q, want %q", r.URL.Path, got, want)
		}
		// A model that has been renamed gets a relative redirect.
		if strings.Contains(r.URL.Path, "org/old") {
			http.Redirect(w, r, strings.Replace(r.URL.RequestURI(), "org/old", hubtest.Repo, 1), http.StatusTemporaryRedirect)
		}
		return strings.Contains(r.URL.Path, "org/old")
	})
	c := newTestClient(t)
	files, err := c.tryMount(t, "hf://org/old@refs/pr/1")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := fs.ReadFile(files, "hf:/org/old@refs/pr/1/a"); !slices.Equal(got, data) || err != nil {
		t.Errorf("read %d bytes, %v", len(got), err)
	}

	c.endpoint = &url.URL{Scheme: "https", Host: "hub.test"}
	for other, want := range map[string]bool{"https://HUB.test:443/a": true,
		"http://hub.test": false, "http://hub.test:443": false, "https://cdn.hub.test": false, "https://hub.test:8443": false, "https://hub.test@x.test": false} {
		if u, _ := url.Parse(other); c.isEndpoint(u) != want {
			t.Errorf("isEndpoint(%s) is %t", other, !want)
		}
	}
}

func TestEncryption(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	secure := httptest.NewUnstartedServer(s.Hub.Config.Handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	t.Setenv("HF_ENDPOINT", secure.URL)
	c := newTestClient(t)
	checkError(t, c.read(t, nil), "certificate")
	c.transport = secure.Client().Transport.(*http.Transport)
	checkError(t, c.read(t, nil), "without encryption")
	if len(c.waits) > 0 || s.Fetches.Load() > 0 {
		t.Errorf("there were %d retries and %d fetches; want none", len(c.waits), s.Fetches.Load())
	}
}

func TestBadRedirects(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	for location, want := range map[string]string{"?secret": "over 20 times", "file:///secret": "no valid place", "http://%zz/secret": "no valid place", "": "no valid place"} {
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Location", location)
			w.WriteHeader(http.StatusFound)
			return true
		})
		checkError(t, newTestClient(t).read(t, nil), want)
	}
}

func TestRefusals(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	t.Setenv("HF_TOKEN", "")
	for _, c := range []struct {
		stage         string
		status        int
		code, message string
		want          string
		kind          error
	}{
		{"/revision/", 401, "", "Invalid username or password.", "no such model; if it is private, run `hf auth login`", fs.ErrNotExist},
		{"/revision/", 401, "", "Invalid credentials in Authorization header", "does not accept the token", fs.ErrPermission},
		{"/revision/", 404, "RepoNotFound", "", "no such model", fs.ErrNotExist},
		{"/revision/", 404, "RevisionNotFound", "", "no such branch", fs.ErrNotExist},
		{"/revision/", 403, "", "Access to this resource is disabled.", "disabled", fs.ErrPermission},
		{"/tree/", 404, "", "", "answered 404 Not Found", fs.ErrNotExist},
		{"/resolve/", 401, "GatedRepo", "", "hf://org/name/a: the model is gated", fs.ErrPermission},
		{"/resolve/", 403, "GatedRepo", "", "gated", fs.ErrPermission},
		{"/resolve/", 403, "", hubtest.Token, "answered 403 Forbidden", fs.ErrPermission},
		{"/resolve/", 404, "EntryNotFound", "", "no such file", fs.ErrNotExist},
		{"/stored/", 401, "", "", "answered 401 Unauthorized", nil},
	} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("X-Error-Message", c.message)
			return strings.Contains(r.URL.Path, c.stage) && hubtest.Refuse(w, c.status, c.code)
		})
		client := newTestClient(t)
		err := client.read(t, nil)
		if checkError(t, err, c.want); c.kind != nil && !errors.Is(err, c.kind) || len(client.waits) > 0 {
			t.Errorf("%v: want %v and no retries, but there were %d", err, c.kind, len(client.waits))
		}
	}
}

// The waits are those of http_backoff in huggingface_hub 2.8.
func TestRetries(t *testing.T) {
	data := noise(100)
	s := hubtest.Start(t, hubtest.Files{"a": data})
	for _, stage := range stages {
		for _, c := range []struct {
			status, times int
			header        string
			waits, want   string
		}{
			{500, 5, "", "[1s 2s 4s 8s 8s]", ""},
			{502, 6, "", "[1s 2s 4s 8s 8s]", "502 Bad Gateway (tried 6 times)"},
			{503, 1, "Retry-After:30", "[31s]", ""},
			{504, 1, "Retry-After:Fri, 31 Dec 1999 23:59:59 GMT", "[1s]", ""},
			{408, 1, "", "[1s]", ""},
			{429, 2, `RateLimit:"api";r=0;t=55`, "[56s 56s]", ""},
			{429, 1, `RateLimit:"api";r=3;t=55`, "[1s]", ""},
			{429, 1, "Retry-After:86399", "[]", "asks for a wait of 24h"},
			{501, 1, "", "[]", "501"},
		} {
			var count atomic.Int64
			s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if name, value, ok := strings.Cut(c.header, ":"); ok {
					w.Header().Set(name, value)
				}
				return strings.Contains(r.URL.Path, stage) && count.Add(1) <= int64(c.times) && hubtest.Refuse(w, c.status, "")
			})
			client := newTestClient(t)
			if err := client.read(t, data); c.want != "" {
				checkError(t, err, c.want)
			} else if err != nil {
				t.Error(err)
			}
			if got := fmt.Sprint(client.waits); got != c.waits {
				t.Errorf("%s %d: the waits are %s, want %s", stage, c.status, got, c.waits)
			}
		}
	}
}

func TestStorageThatIsDown(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	s.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if hubtest.IsFetch(r) {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	checkError(t, newTestClient(t).read(t, nil), "cannot be reached")
}

func TestSilence(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	for _, sendsHeaders := range []bool{false, true} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, "/resolve/") {
				if sendsHeaders {
					w.(http.Flusher).Flush()
				}
				<-r.Context().Done()
				return true
			}
			return false
		})
		c := newTestClient(t)
		c.downloadTimeout = 5 * time.Millisecond
		checkError(t, c.read(t, nil), "silent for 5ms (tried 6 times)")
	}
}

func TestCancellation(t *testing.T) {
	s := hubtest.Start(t, hubtest.Files{"a": noise(100)})
	a, _ := ParseAddress(hubtest.Address)
	for _, stage := range stages {
		for _, isWaiting := range []bool{false, true} {
			c := newTestClient(t)
			ctx, cancel := context.WithCancel(t.Context())
			c.sleep = func(ctx context.Context, _ time.Duration) error {
				cancel()
				return sleep(ctx, time.Hour)
			}
			s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if strings.Contains(r.URL.Path, stage) && !isWaiting {
					cancel()
					<-r.Context().Done()
				}
				return strings.Contains(r.URL.Path, stage) && hubtest.Refuse(w, http.StatusServiceUnavailable, "")
			})
			snapshot, err := c.Pin(ctx, a)
			if err == nil {
				files := snapshot.FS(a)
				context.AfterFunc(ctx, func() { _ = files.Close() })
				_, err = fs.ReadFile(files, root+"/a")
			}
			if !errors.Is(err, context.Canceled) && !errors.Is(err, fs.ErrClosed) {
				t.Errorf("%s: the error is %v", stage, err)
			}
		}
	}
}
