package tokenizer

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/narrowfloat/narrow/internal/container/gguf"
)

// The names are those that llama.cpp's converter gives the families' real tokenizers.
func TestFamiliesKeepTheirIDsThroughGGUF(t *testing.T) {
	texts := readJSON[[]string](t, "testdata/texts.list")
	for style, want := range map[string]string{
		"gpt2": "gpt2 gpt-2", "smollm2": "gpt2 smollm", "llama3": "gpt2 llama-bpe", "tekken": "gpt2 tekken", "qwen": "gpt2 qwen2", "phi4-mini": "gpt2 gpt-4o",
		"llama2": "llama default", "mistral3": "llama default", "phi3": "llama default", "gemma": "llama default",
	} {
		t.Run(style, func(t *testing.T) {
			keys, err := load(t, "testdata/"+style+".json").GGUFKeys(1000)
			if err != nil {
				t.Fatal(err)
			}
			if k := (ggufKeys{gguf.Header{Keys: keys}}); k.text(kindKey)+" "+k.text(preKey) != want {
				t.Errorf("it is %s %s, want %s", k.text(kindKey), k.text(preKey), want)
			}
			back, err := FromGGUF(append(keys, gguf.NewKey(GGUFPrefix+"add_bos_token", false)))
			if err != nil {
				t.Fatal(err)
			}
			// GGUF cannot say how spaces beside an added token are treated, nor that a text is normalized.
			tried := 0
			for i, ids := range readJSON[struct{ IDs [][]int32 }](t, "testdata/"+style+".want").IDs {
				if text := texts[i]; !strings.Contains(text, "<") && norm.NFC.IsNormalString(text) && strings.TrimLeft(text, " ▁") == text {
					sameNumbers(t, "ids", text, encode(t, back, text), ids)
					tried++
				}
			}
			if tried < 8 {
				t.Errorf("only %d texts were tried", tried)
			}
		})
	}
}

func TestWhatLlamaCppLacksIsRefusedByName(t *testing.T) {
	for _, c := range []struct{ style, old, replacement, want string }{
		{"always", "", "", "a Metaspace that splits"},
		{"never", "", "", "Digits in runs"},
		{"spaced", "", "", `a Replace by " "`},
		{"split-removed", "", "", "a Split that is Removed"},
		{"llama3", "{1,3}", "{1,2}", `that splits a text by ["(?i:'s`},
		{"llama3", "{1,3}", "", "qwen2 does not go with an ignore_merges of true"}, // no merge makes one of its tokens
		{"gpt2", `"add_prefix_space":false`, `"add_prefix_space":true`, "a ByteLevel that adds a space"},
		{"gemma", `"ignore_merges":false`, `"ignore_merges":true`, "this is neither"},
		{"gpt2", `"<|endoftext|>"`, `"[PAD999]"`, `two tokens would be "[PAD999]"`},
	} {
		text, _ := os.ReadFile("testdata/" + c.style + ".json")
		_, err := parse(t, strings.Replace(string(text), c.old, c.replacement, 1)).GGUFKeys(1000)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %q: the error is %v, want %q", c.style, c.replacement, err, c.want)
		}
	}
	if _, err := load(t, "testdata/gpt2.json").GGUFKeys(100); err == nil || !strings.Contains(err.Error(), "has only 100") {
		t.Errorf("with too few rows, the error is %v", err)
	}
}

func TestTypesOfTokensInGGUF(t *testing.T) {
	added := func(content, flag string) string {
		return `{"id": 0, "content": "` + content + `", "` + flag + `": true},`
	}
	keys, err := parse(t, `{"added_tokens": [`+added("<s>", "special")+added("▁▁", "lstrip")+added("<|a|>", "lstrip")+added("<think>", "lstrip")+
		added("x▁y", "normalized")+`{"id": 0, "content": "<image>"}], "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
		"model": {"type": "BPE", "unk_token": "<unk>", "byte_fallback": true, "merges": ["▁ ▁"], "vocab": {"<unk>": 0, "<s>": 1, "<0x41>": 2, "▁": 3, "▁▁": 4}}}`).GGUFKeys(8)
	if err != nil {
		t.Fatal(err)
	}
	k := ggufKeys{gguf.Header{Keys: keys}}
	tokens := k.key(tokensKey).Texts()
	// These are the values of llama_token_type in llama.h.
	if types, _ := k.key(typesKey).Ints(8); !slices.Equal(types, []int64{2, 3, 6, 1, 1, 3, 4, 4}) || tokens[4] != "▁▁" || tokens[7] != "x y" {
		t.Errorf("the tokens %q have the types %d", tokens, types)
	}
	if k.flag(spacePrefixKey, true) {
		t.Error("a space goes before a text")
	}
}

func TestBadKeysOfGGUFAreRefused(t *testing.T) {
	tokens := gguf.NewArray(tokensKey, []string{"a", "b"})
	bytes, gpt2 := gguf.NewKey(kindKey, "gpt2"), gguf.NewKey(preKey, "gpt-2")
	for want, keys := range map[string][]gguf.Key{
		"has no tokenizer":             {bytes, gguf.NewArray(tokensKey, []int32{1})},
		`does not know "t5"`:           {tokens, gguf.NewKey(kindKey, "t5")},
		`the pre-tokenizer "default"`:  {tokens, bytes},
		`merges[0]: "ab" is not in`:    {tokens, bytes, gpt2, gguf.NewArray(mergesKey, []string{"a b"})},
		"a score for each token":       {tokens, gguf.NewKey(kindKey, "llama"), gguf.NewArray(scoresKey, []float32{0})},
		"bos_token_id, which names no": {tokens, bytes, gguf.NewKey(preKey, "llama3"), gguf.NewKey(GGUFPrefix+"bos_token_id", uint32(2))},
	} {
		if _, err := FromGGUF(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
}
