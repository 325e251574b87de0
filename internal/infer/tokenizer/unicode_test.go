package tokenizer

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

// everyCharacter joins what format makes of each character that tools/score/tokenizer_texts.py lists.
func everyCharacter(format func(character string) string) string {
	var text strings.Builder
	for _, span := range [][2]rune{{0, 0xD800}, {0xE000, 0x34000}, {0xE0000, 0xE0200}} {
		for r := span[0]; r < span[1]; r++ {
			text.WriteString(format(string(r)))
		}
	}
	return text.String()
}

func TestEveryCharacter(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a quarter of a million characters through each class")
	}
	all := everyCharacter(func(c string) string { return c })
	for name, want := range readJSON[map[string]string](t, "testdata/unicode.digests") {
		var got string
		switch name {
		case "NFC":
			got = nfc(everyCharacter(func(c string) string { return c + "\u0301 a\u0315" + c + "\u0323 " }))
		case "NFC of NFD":
			got = nfc(everyCharacter(func(c string) string {
				if c >= "\U00010000" { // where later versions of Unicode decompose more
					return ""
				}
				return norm.NFD.String(c)
			}))
		case "Digits":
			var words []string
			splitter(findDigits, isolated, false)(piece{text: all}, func(word piece) { words = append(words, word.text) })
			got = strings.Join(words, " ")
		case "single_word":
			tokenizer := parse(t, `{"model": {"vocab": {"|": 0}, "merges": []}, "added_tokens": [{"content": "<w>", "single_word": true}]}`)
			var digits []byte
			for _, id := range encode(t, tokenizer, everyCharacter(func(c string) string { return "|<w>" + c })) {
				digits = strconv.AppendInt(digits, int64(id), 10)
			}
			got = string(digits)
		default:
			got = parse(t, with(fmt.Sprintf(`"normalizer": {"type": "Replace", "pattern": {"Regex": %q}, "content": ""}`, name))).normalize(all)
		}
		if fmt.Sprintf("%x", sha256.Sum256([]byte(got))) != want {
			t.Errorf("%s differs from tokenizers' for some character", name)
		}
	}
}
