package tokenizer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// with returns a small tokenizer.json with some more keys.
func with(keys string) string {
	return `{"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}, ` + keys + `}`
}

func withModel(keys string) string {
	return `{"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, ` + keys + `}}`
}

func withPattern(pattern string) string {
	return with(fmt.Sprintf(`"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": %q}}`, pattern))
}

func withNormalizers(step string, times int) string {
	return with(`"normalizer": {"type": "Sequence", "normalizers": [` + strings.Join(slices.Repeat([]string{step}, times), ",") + `]}`)
}

func TestRefusalsNameTheCause(t *testing.T) {
	const metaspace = `"pre_tokenizer": {"type": "Metaspace", "replacement": "_", `
	const template = `"post_processor": {"type": "TemplateProcessing", "single": `
	for _, c := range [][2]string{
		{"", "line 1: not valid JSON"},
		{"{\n\n\"model\" 1}", "line 3: not valid JSON"},
		{"{\"caf\xe9\": 1}", "not text in UTF-8"},
		{"[]", "a JSON array is out of place"},
		{"{}", "model: must have a vocab"},
		{with(`"version": "2.0"`), `the version "2.0" is not known`},
		{with(`"novel": 1`), `the key "novel" is not known`},
		{`{"model": {"type": "Unigram", "unk_id": 0, "vocab": [["a", 0.0]]}}`, `model: the type "Unigram" is not known`},
		{`{"model": {"vocab": {"a": 0, "b": 0}, "merges": []}}`, "the id 0 is negative, or given twice"},
		{`{"model": {"vocab": {"a": -1}, "merges": []}}`, "the id -1 is negative"},
		{`{"model": {"vocab": {"a": 4294967296}, "merges": []}}`, "model.vocab: a JSON number 4294967296"},
		{withModel(`"merges": [], "dropout": 0.1`), "dropout"},
		{withModel(`"merges": [], "continuing_subword_prefix": "##"`), "continuing_subword_prefix"},
		{withModel(`"merges": [], "end_of_word_suffix": "</w>"`), "end_of_word_suffix"},
		{withModel(`"merges": [], "unk_token": "?"`), `the unk_token "?" is not in the vocab`},
		{withModel(`"merges": ["a b", "b a"]`), `merges[1]: "ba" is not in the vocab`},
		{withModel(`"merges": ["a b", null]`), "merges[1] is not a pair"},
		{withModel(`"merges": [["a", "b", "a"]]`), "merges[0] is not a pair"},
		{withModel(`"merges": [["a", "b"], ["a", null]]`), `merges[1]: "" is not in the vocab`},
		{with(`"added_tokens": [{"content": "` + strings.Repeat("a", 257) + `"}]`), "from 1 to 256 bytes"},
		{with(`"normalizer": {"type": "NFC"}, "added_tokens": [{"content": "\u00e9", "normalized": true}, {"content": "e\u0301", "normalized": true}]`), "two are normalized"},
		{with(`"normalizer": "NFC"`), "normalizer: a step must be an object with a type"},
		{withNormalizers(`{"type": "NFKC"}`, 1), `normalizer: the type "NFKC" is not known`},
		{withNormalizers(`{"type": "NFC", "strict": true}`, 1), `NFC: the key "strict" is not known`},
		{withNormalizers(`{"type": "NFC"}`, 40), "more than 32 steps"},
		{withNormalizers(`{"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`, 9), "more than 256 times as long"},
		{withNormalizers(`{"type": "Replace", "pattern": {"String": ""}, "content": "a"}`, 1), "not empty"},
		{with(`"pre_tokenizer": {"type": "Whitespace"}`), `pre_tokenizer: the type "Whitespace" is not known`},
		{with(`"pre_tokenizer": {"type": "Split", "behavior": "Kept", "pattern": {"String": "a"}}`), `the behavior "Kept"`},
		{with(metaspace + `"prepend_scheme": "last"}`), `the prepend_scheme "last"`},
		{with(metaspace + `"add_prefix_space": false}`), "add_prefix_space is false"},
		{with(metaspace + `"prepend_scheme": "first"}, "normalizer": {"type": "Replace", "pattern": {"String": "a"}, "content": ""}`), "moves the start"},
		{with(`"post_processor": {"type": "RobertaProcessing"}`), `post_processor: the type "RobertaProcessing" is not known`},
		{with(template + `[{"SpecialToken": {"id": "<s>"}}]}`), `no valid ids for "<s>"`},
		{with(template + `[]}`), "no place for the text"},
		{withPattern(`a*`), "can match no characters"},
		{withPattern(`(a{200}){200}`), "more than 256 states"},
		{withPattern(`a{1,100}`), "64 branches"},
		{withPattern(strings.Repeat("(", 3000)), "longer than 2048 bytes"},
	} {
		if _, err := Parse([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.200s: the error is %v, want one with %q", c[0], err, c[1])
		}
	}
}

// Each of these means something to Oniguruma, or is a mistake, and must not be taken for plain characters.
func TestUnknownSyntaxIsRefused(t *testing.T) {
	for _, pattern := range strings.Fields(`\w \b \1 \x41 \p{Han} \p{Cn} \pL \p{L . ^a a$ a+? a++ a{2}+ a{,2} a{3,2} a{2 (a a) [a []a] a\
		[a[b]] [a&&b] [[:alpha:]] [b-a] [\s-a] (?<=a)b a(?!bc) (?i)a (?>a) (a*)+b (?i:[a-c]) (?i:a.b) (?i:ss) (?i:é) (?i:a`) {
		if _, err := Parse([]byte(withPattern(pattern))); err == nil || !strings.Contains(err.Error(), "the syntax at") {
			t.Errorf("%s: the error is %v", pattern, err)
		}
	}
}

func TestTruncationAndPaddingAreIgnored(t *testing.T) {
	tokenizer := parse(t, with(`"truncation": {"max_length": 1}, "padding": {"strategy": {"Fixed": 8}, "pad_id": 1}`))
	sameNumbers(t, "ids", "aab", encode(t, tokenizer, "aab"), []int32{0, 2})
}

func TestReadFile(t *testing.T) {
	clean := with(`"added_tokens": [{"content": "é"}]`)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{clean, "\ufeff" + clean, wide} {
		if got, err := ReadFile(fstest.MapFS{"t": {Data: []byte(saved)}}, "t"); err != nil || string(got) != clean {
			t.Errorf("%.20q is read as %q, %v", saved, got, err)
		}
	}
	dir := t.TempDir()
	huge, err := os.Create(filepath.Join(dir, "huge"))
	if err != nil {
		t.Fatal(err)
	}
	defer huge.Close()
	if err := huge.Truncate(maxFileSize + 1); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(os.DirFS(dir), "huge"); err == nil || err.Error() != "huge: is larger than the limit of 128 MiB" {
		t.Errorf("the error is %v", err)
	}
}

func FuzzParse(f *testing.F) {
	const text = " ab<s>  a1 e\u0301\n"
	for _, file := range []string{
		withPattern(`(?i:'s|'t)|[^\r\n\p{L}]?\p{L}+|\p{N}{1,3}|\s+(?!\S)|[a-c]`),
		withModel(`"merges": [["a", "b"]], "unk_token": "b", "fuse_unk": true, "byte_fallback": true, "ignore_merges": true`),
		with(`"added_tokens": [{"content": "<s>", "lstrip": true, "rstrip": true}, {"content": " ", "single_word": true, "normalized": true}],
			"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Prepend", "prepend": "a"}]}`),
		with(`"pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "Metaspace", "replacement": "b"}, {"type": "ByteLevel"}]}`),
		with(`"post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "a"}}, {"Sequence": {}}], "special_tokens": {"a": {"ids": [0]}}}`),
	} {
		f.Add(file, text)
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		tokenizer, err := Parse([]byte(file))
		if err != nil {
			return
		}
		ids, err := tokenizer.Encode(text)
		if (err == nil) != utf8.ValidString(text) || slices.ContainsFunc(slices.Concat(ids, tokenizer.Prefix()), func(id int32) bool { return id < 0 }) {
			t.Errorf("the ids are %v after %v, and the error %v", ids, tokenizer.Prefix(), err)
		}
	})
}
