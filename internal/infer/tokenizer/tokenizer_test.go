package tokenizer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// All expected values are from tokenizers, through tools/score/tokenizer_cases.py.

func readJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func load(t testing.TB, path string) *Tokenizer {
	t.Helper()
	text, err := ReadFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(text))
}

func parse(t testing.TB, text string) *Tokenizer {
	t.Helper()
	tokenizer, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

func encode(t testing.TB, tokenizer *Tokenizer, text string) []int32 {
	t.Helper()
	ids, err := tokenizer.Encode(text)
	if err != nil {
		t.Fatal(err)
	}
	return ids
}

func sameNumbers(t *testing.T, what, text string, got, want []int32) {
	t.Helper()
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the %s of %+.200q, from number %d, are %v; want %v", what, text, at, got[at:min(at+8, len(got))], want[at:min(at+8, len(want))])
	}
}

func TestEachStyle(t *testing.T) { testFolder(t, "testdata") }

func TestAMegabyte(t *testing.T) {
	folder := os.Getenv("NARROW_TOKENIZERS")
	if folder == "" {
		t.Skip("NARROW_TOKENIZERS is not set; the tokenizer step of .ci/run sets it")
	}
	testFolder(t, folder)
}

func testFolder(t *testing.T, folder string) {
	texts := readJSON[[]string](t, filepath.Join(folder, "texts.list"))
	paths, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(paths) == 0 {
		t.Fatalf("%s has no tokenizers", folder)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(path, ".json")
		t.Run(filepath.Base(name), func(t *testing.T) {
			tokenizer := load(t, path)
			want := readJSON[struct {
				Prefix     []int32
				IDs, Words [][]int32
			}](t, name+".want")
			if len(want.IDs) == 0 || len(want.Words) == 0 {
				t.Fatal("nothing is expected")
			}
			sameNumbers(t, "ids before any", "", tokenizer.Prefix(), want.Prefix)
			for i, lengths := range want.Words {
				var got []int32
				whole := piece{tokenizer.normalize(texts[i]), true}
				whole.slice(0, len(whole.text), tokenizer.splitInto(func(word piece) { got = append(got, int32(len(word.text))) }))
				sameNumbers(t, "lengths of the words", texts[i], got, lengths)
			}
			for i, ids := range want.IDs {
				sameNumbers(t, "ids", texts[i], encode(t, tokenizer, texts[i]), ids)
			}
		})
	}
}
