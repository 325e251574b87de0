// Package hubtest is a Hub for tests, on this machine. It answers as huggingface.co does, for one model.
package hubtest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The model, and the secrets that no message may hold.
const (
	Repo      = "org/name"
	Address   = "hf://" + Repo
	Token     = "hf_secretToken"
	Signature = "secretSignature"
)

const filesOnAPage = 3

// Files has the contents of each path.
type Files map[string][]byte

// An Intercept may answer a request itself, and then returns true.
type Intercept func(w http.ResponseWriter, r *http.Request) bool

// A Server is a Hub, and the storage on another port that it redirects to for files.
type Server struct {
	Hub, Storage *httptest.Server
	Cache        string // which starts empty

	// Fetches counts the requests to the storage, and Sent the bytes that it has sent.
	Fetches, Sent atomic.Int64

	mu        sync.Mutex
	commits   map[string]Files
	main      string
	intercept Intercept
	paths     []string
}

// Start serves some files as the branch main, and sets the environment so that only this server is used.
func Start(t *testing.T, files Files) *Server {
	t.Helper()
	s := &Server{commits: map[string]Files{}}
	s.Push(files)

	hub := http.NewServeMux()
	hub.HandleFunc("/api/models/"+Repo+"/revision/{revision}", s.serveRevision)
	hub.HandleFunc("/api/models/"+Repo+"/tree/{revision}", s.serveTree)
	hub.HandleFunc("/"+Repo+"/resolve/{revision}/{file...}", s.redirect)
	hub.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { Refuse(w, http.StatusNotFound, "RepoNotFound") })
	storage := http.NewServeMux()
	storage.HandleFunc("/stored/{revision}/{file...}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token was sent to the storage")
		}
		_, files := s.at(r.PathValue("revision"))
		s.Fetches.Add(1)
		http.ServeContent(countingWriter{w, &s.Sent}, r, "", time.Time{}, bytes.NewReader(files[r.PathValue("file")]))
	})
	s.Hub, s.Storage = s.start(t, hub), s.start(t, storage)

	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "HF_") || strings.HasPrefix(upper, "HUGGING") ||
			upper == "TRANSFORMERS_OFFLINE" || strings.HasSuffix(upper, "_PROXY") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	s.Cache = filepath.Join(home, "hub")
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", s.Hub.URL)
	t.Setenv("HF_TOKEN", Token)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "600") // a busy machine is no silent server
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "600")
	return s
}

func (s *Server) start(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.paths = append(s.paths, r.URL.Path)
		s.mu.Unlock()
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// Intercept sees each later request first, at both the Hub and the storage.
func (s *Server) Intercept(f Intercept) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Requests counts those so far whose path holds some text.
func (s *Server) Requests(text string) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.paths {
		if strings.Contains(path, text) {
			n++
		}
	}
	return n
}

// IsFetch reports whether a request is to the storage.
func IsFetch(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/stored/") }

// Push moves main to a new commit, and returns that.
func (s *Server) Push(files Files) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.main = fmt.Sprintf("c0ffee%034x", len(s.commits))
	s.commits[s.main] = files
	return s.main
}

func (s *Server) at(revision string) (commit string, files Files) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision == "main" || revision == "refs/pr/1" {
		revision = s.main
	}
	return revision, s.commits[revision]
}

// Refuse answers with a status and one of the Hub's codes, and quotes the secrets as a careless server might.
func Refuse(w http.ResponseWriter, status int, code string) bool {
	w.Header().Set("X-Error-Code", code)
	http.Error(w, Token+" "+Signature, status)
	return true
}

func (s *Server) serveRevision(w http.ResponseWriter, r *http.Request) {
	commit, files := s.at(r.PathValue("revision"))
	if files == nil {
		Refuse(w, http.StatusNotFound, "RevisionNotFound")
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"id": Repo, "sha": commit})
}

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (s *Server) serveTree(w http.ResponseWriter, r *http.Request) {
	_, files := s.at(r.PathValue("revision"))
	if files == nil {
		Refuse(w, http.StatusNotFound, "RevisionNotFound")
		return
	}
	first, _ := strconv.Atoi(r.FormValue("cursor"))
	names := slices.Sorted(maps.Keys(files))[first:]
	if len(names) > filesOnAPage {
		names = names[:filesOnAPage]
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, s.Hub.URL, r.URL.Path, first+filesOnAPage))
	}
	page := []any{map[string]any{"type": "directory", "path": "ignored", "size": 0}}
	for _, name := range names {
		page = append(page, map[string]any{"type": "file", "path": name, "size": len(files[name]),
			"oid": strings.Repeat("0", 40), "lfs": map[string]string{"oid": hashOf(files[name])}})
	}
	_ = json.NewEncoder(w).Encode(page)
}

func (s *Server) redirect(w http.ResponseWriter, r *http.Request) {
	commit, files := s.at(r.PathValue("revision"))
	if _, ok := files[r.PathValue("file")]; !ok {
		Refuse(w, http.StatusNotFound, "EntryNotFound")
		return
	}
	_, file, _ := strings.Cut(r.URL.EscapedPath(), "/resolve/"+r.PathValue("revision"))
	w.Header().Set("X-Repo-Commit", commit)
	http.Redirect(w, r, s.Storage.URL+"/stored/"+commit+file+"?Signature="+Signature, http.StatusFound)
}

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.count.Add(int64(len(p)))
	return w.ResponseWriter.Write(p)
}

// Download puts some files of main in the cache as the standard client does, and returns the snapshot's folder.
// Those of over 1,000 bytes go to the shared store. If hasList is set, it also records all the files of the commit.
func (s *Server) Download(t *testing.T, hasList bool, names ...string) string {
	t.Helper()
	commit, files := s.at("main")
	repo := filepath.Join(s.Cache, "models--org--name")
	write := func(path string, data []byte) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	link := func(from, to string) {
		relative, err := filepath.Rel(filepath.Dir(from), to)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(from), 0o777), os.Symlink(relative, from)); err != nil {
			t.Skip("links cannot be made:", err)
		}
	}
	write(filepath.Join(repo, "refs", "main"), []byte(commit))
	write(filepath.Join(s.Cache, "blobs", ".huggingface-shared-blobs"), []byte("1\n"))
	for _, name := range names {
		hash := hashOf(files[name])
		blob, shared := filepath.Join(repo, "blobs", hash), filepath.Join(s.Cache, "blobs", hash[:2], hash)
		if len(files[name]) > 1000 {
			write(shared, files[name])
			link(blob, shared)
		} else {
			write(blob, files[name])
		}
		link(filepath.Join(repo, "snapshots", commit, name), blob)
	}
	if hasList {
		list := map[string]any{}
		for name, data := range files {
			list[name] = map[string]any{"size": len(data), "blob_id": strings.Repeat("0", 40), "lfs_sha256": hashOf(data)}
		}
		text, _ := json.Marshal(map[string]any{"format_version": 1, "files": list})
		write(filepath.Join(repo, "trees", commit+".json"), text)
	}
	return filepath.Join(repo, "snapshots", commit)
}
