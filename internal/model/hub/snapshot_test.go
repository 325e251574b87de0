package hub

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func checkFiles(t *testing.T, files *FS, want hubtest.Files) {
	t.Helper()
	if entries, err := fs.ReadDir(files, root); len(entries) != len(want) || err != nil {
		t.Errorf("the files are %v, %v; want %d", entries, err, len(want))
	}
	for name, data := range want {
		if got, err := fs.ReadFile(files, root+"/"+name); !bytes.Equal(got, data) || err != nil {
			t.Errorf("%s has %d wrong bytes; error %v", name, len(got), err)
		}
	}
}

func TestACommitThatMoves(t *testing.T) {
	old, moved := hubtest.Files{"a": []byte("old"), "b": noise(9)}, hubtest.Files{"a": []byte("new"), "b": noise(9)}
	s := hubtest.Start(t, old)
	c := newTestClient(t)
	before := c.mount(t)
	s.Push(moved)
	checkFiles(t, before, old)
	checkFiles(t, c.mount(t), old)
	after := newTestClient(t).mount(t)
	checkFiles(t, after, moved)
	if before.ContentID(root+"/a") == after.ContentID(root+"/a") || before.ContentID(root+"/b") != after.ContentID(root+"/b") {
		t.Error("a file's ID does not follow its contents")
	}
}

func TestTheCacheSparesFetches(t *testing.T) {
	all := hubtest.Files{"large": noise(5000), "small": noise(50), "short": noise(60), "absent": noise(70)}
	s := hubtest.Start(t, all)
	snapshot := s.Download(t, false, "large", "small", "short")
	if err := os.Truncate(filepath.Join(snapshot, "short"), 10); err != nil {
		t.Fatal(err)
	}
	checkFiles(t, newTestClient(t).mount(t), all)
	// A newer commit is read, with the blobs that it has kept.
	moved := hubtest.Files{"large": all["large"], "small": bytes.Repeat([]byte{1}, 50)}
	s.Push(moved)
	checkFiles(t, newTestClient(t).mount(t), moved)
	if got := s.Fetches.Load(); got != 3 || s.Requests("large") != 0 {
		t.Errorf("there were %d fetches; want only those of short, absent and the new small", got)
	}
}

func TestTheCacheStandsInForTheHub(t *testing.T) {
	for _, hasList := range []bool{false, true} {
		held := hubtest.Files{"large": noise(5000), "small": noise(50)}
		s := hubtest.Start(t, hubtest.Files{"large": held["large"], "small": held["small"], "absent": noise(70)})
		id := newTestClient(t).mount(t).ContentID(root + "/large")
		t.Setenv("HF_HUB_OFFLINE", "1")
		_, err := newTestClient(t).tryMount(t, hubtest.Address)
		if checkError(t, err, "HF_HUB_OFFLINE"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v is not fs.ErrNotExist", err)
		}

		s.Download(t, hasList, "large", "small")
		requests := s.Requests("")
		files := newTestClient(t).mount(t)
		checkFiles(t, files, held)
		lacking := files.snapshot.Lacking
		if s.Requests("") != requests || files.ContentID(root+"/large") != id || slices.Equal(lacking, []string{"absent"}) != hasList {
			t.Errorf("offline: %d requests, the ID %s for %s, and %q lacking", s.Requests("")-requests, files.ContentID(root+"/large"), id, lacking)
		}

		t.Setenv("HF_HUB_OFFLINE", "0")
		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { return hubtest.Refuse(w, http.StatusBadGateway, "") })
		c := newTestClient(t)
		files = c.mount(t)
		if checkFiles(t, files, held); len(c.waits) > 0 {
			t.Errorf("with the Hub down, there were %d waits", len(c.waits))
		}
		checkError(t, files.snapshot.HubErr, "502")

		s.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			return hubtest.Refuse(w, http.StatusNotFound, "RevisionNotFound")
		})
		checkError(t, newTestClient(t).read(t, nil), "no such branch")
	}
}

func TestBadListings(t *testing.T) {
	s := hubtest.Start(t, nil)
	for _, name := range []string{"../a", "/a", "b/../../a", "b//a", "", ".", "a\x00", "b/", strings.Repeat("a/", 600) + "a"} {
		s.Push(hubtest.Files{name: nil})
		checkError(t, newTestClient(t).read(t, nil), "a file that cannot exist")
	}
	s.Push(hubtest.Files{"a": nil, "a/b": nil})
	checkError(t, newTestClient(t).read(t, nil), `lists "a" twice`)
	for _, c := range []struct{ stage, answer, link, want string }{
		{"/revision/", `{"sha": "../../x"}`, "", "does not answer as the Hub does"},
		{"/tree/", "<html>", "", "does not answer as the Hub does"},
		{"/tree/", `[{"type": "file", "path": "a", "size": -1}]`, "", "cannot exist"},
		{"/tree/", "[]", "<" + s.Storage.URL + `/?again>; rel="next"`, "limit"},
	} {
		s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, c.stage) {
				w.Header().Set("Link", c.link)
				_, _ = w.Write([]byte(c.answer))
			}
			return strings.Contains(r.URL.Path, c.stage)
		})
		checkError(t, newTestClient(t).read(t, nil), c.want)
	}
}

func FuzzListing(f *testing.F) {
	f.Add([]byte(`[{"type":"file","oid":"fed02aafb76b46aa5da200966f9e42262e758023","size":7,"path":"a/b"},{"type":"file","lfs":{"oid":"**"},"path":"a/c"}]`))
	f.Add([]byte(`{"format_version":1,"files":{"a/b":{"size":5,"blob_id":"x"},"c":{"lfs_sha256":"../x"}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		files, _ := parseFiles(text)
		tree, _ := newTree(append(files, parseCachedFiles(text)...))
		children := 0
		for path, e := range tree {
			if children += len(e.children); !filepath.IsLocal(path) || strings.ContainsAny(e.hash, `./\`) || !e.isFolder && e.children != nil {
				t.Errorf("%q is listed as %+v", path, e)
			}
		}
		if tree != nil && children != len(tree)-1 {
			t.Errorf("%d entries have %d places in folders", len(tree), children)
		}
	})
}
