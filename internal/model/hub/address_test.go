package hub

import (
	"path/filepath"
	"strings"
	"testing"
)

// The repositories and revisions are those that parse_hf_uri of huggingface_hub 2.8 gives.
var addresses = map[string]Address{
	"hf://a/b":                        {"a/b", "main", "hf://a/b"},
	"hf://a/b/":                       {"a/b", "main", "hf://a/b"},
	"hf://models/a/b.c/d":             {"a/b.c", "main", "hf://models/a/b.c"},
	"hf://a/b@v1.0/c/d.gguf":          {"a/b", "v1.0", "hf://a/b@v1.0"},
	"hf://a/b/c@d":                    {"a/b", "main", "hf://a/b"},
	"hf://a/b@refs/pr/12/c":           {"a/b", "refs/pr/12", "hf://a/b@refs/pr/12"},
	"hf://a/b@refs/convert/parquet/c": {"a/b", "refs/convert/parquet", "hf://a/b@refs/convert/parquet"},
	"hf://a/b@work%2Fnew/c":           {"a/b", "work/new", "hf://a/b@work%2Fnew"},
}

func TestAddresses(t *testing.T) {
	for text, want := range addresses {
		if got, err := ParseAddress(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"hf://": "want hf://ORG/NAME", "hf://gpt2": "want hf://ORG/NAME", "hf://a@x/b": "want hf://ORG/NAME",
		"hf://datasets/a/b": "not datasets", "hf://a/b c": "name of a model", "hf://../b": "name of a model", "hf://a/b--c": "name of a model",
		"hf://a/b@": "a branch", "hf://a/b@..%2Fx": "a branch", "hf://a/b@%zz": "a branch", "hf://a/b/../c": "no path within",
	} {
		_, err := ParseAddress(text)
		checkError(t, err, want)
	}
}

func FuzzAddress(f *testing.F) {
	for text := range addresses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := ParseAddress(text)
		if err != nil {
			return
		}
		if again, err := ParseAddress(a.root); again != a || err != nil || !strings.HasPrefix(text, a.root) {
			t.Errorf("%q is %v, but its root is %v, %v", text, a, again, err)
		}
		if !filepath.IsLocal(a.repo) || !filepath.IsLocal(a.revision) {
			t.Errorf("%q leads out of the cache: %v", text, a)
		}
	})
}
