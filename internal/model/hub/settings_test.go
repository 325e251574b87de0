package hub

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

func setVariables(t *testing.T, list string) {
	for assignment := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestSettings(t *testing.T) {
	hubtest.Start(t, nil)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	setVariables(t, "HF_HOME= HF_TOKEN= XDG_CACHE_HOME= HF_ENDPOINT= HF_HUB_ETAG_TIMEOUT= HF_HUB_DOWNLOAD_TIMEOUT=")
	for name, text := range map[string]string{"token": "\ufeffsaved\r\n", "other": "other", "broken": "secret\nsecret"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ variables, cache, token string }{
		{"", ".cache/huggingface/hub", ""},
		{"XDG_CACHE_HOME=~/x HUGGING_FACE_HUB_TOKEN=old", "x/huggingface/hub", "old"},
		{"XDG_CACHE_HOME=/x HF_HOME=~", "hub", "saved"},
		{"HF_HOME=$HOME HF_TOKEN=new HUGGING_FACE_HUB_TOKEN=old HUGGINGFACE_HUB_CACHE=~/old", "old", "new"},
		{"HF_HUB_CACHE=${HOME}/new HUGGINGFACE_HUB_CACHE=~/old HF_TOKEN_PATH=~/other", "new", "other"},
		{"HF_HOME=~ HF_TOKEN=new HF_HUB_DISABLE_IMPLICIT_TOKEN=yes", "hub", ""},
	} {
		t.Run("", func(t *testing.T) {
			setVariables(t, c.variables)
			s, err := readSettings()
			if err != nil || filepath.Clean(s.cache) != filepath.Join(home, c.cache) || s.token != c.token ||
				s.endpoint.String() != "https://huggingface.co" || s.downloadTimeout != 10*time.Second || s.isOffline {
				t.Errorf("%s: got %+v, %v; want %s and the token %q", c.variables, s, err, c.cache, c.token)
			}
		})
	}
	for variables, want := range map[string]string{
		"HF_ENDPOINT=user:secret@host": "HF_ENDPOINT is no URL",
		"HF_HUB_ETAG_TIMEOUT=soon":     "whole number of seconds",
		"HF_TOKEN_PATH=~/broken":       "characters that no token has",
	} {
		t.Run("", func(t *testing.T) {
			setVariables(t, variables)
			_, err := readSettings()
			checkError(t, err, want)
		})
	}
	setVariables(t, "HF_ENDPOINT=http://mirror.test/hf/ TRANSFORMERS_OFFLINE=On HF_HUB_ETAG_TIMEOUT=99999999999999 HF_HUB_DOWNLOAD_TIMEOUT=7")
	c := newTestClient(t)
	if !c.isOffline || c.revisionTimeout < time.Hour || c.downloadTimeout != 7*time.Second {
		t.Errorf("got %+v", c.settings)
	}
	if got, want := c.apiURL("a/b", "revision", "refs/pr/1").String(), "http://mirror.test/hf/api/models/a/b/revision/refs%2Fpr%2F1"; got != want {
		t.Errorf("the URL is %s, want %s", got, want)
	}
}

func TestAllProxy(t *testing.T) {
	hubtest.Start(t, nil)
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://cdn.hub.test/a", nil)
	t.Setenv("ALL_PROXY", "socks5://proxy.test:1080")
	for exempt, want := range map[string]string{"": "socks5://proxy.test:1080", "ub.test": "socks5://proxy.test:1080", "x, .hub.test": "<nil>", "*": "<nil>"} {
		t.Setenv("NO_PROXY", exempt)
		if proxy, err := proxyFor(request); fmt.Sprint(proxy) != want || err != nil {
			t.Errorf("NO_PROXY=%s: got %v, %v; want %s", exempt, proxy, err, want)
		}
	}
}
