package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const phrase = "the ferry, a Boat in\nfog."

// phraseIDs returns what tokenizers makes of the phrase repeated, with the tokenizer of examples/tiny-llama.
func phraseIDs(times int) []int64 {
	rest := []int64{3, 12, 38, 24, 31, 6, 36, 3, 0, 21, 7, 26, 3, 37, 4, 12, 21, 13, 5}
	return slices.Concat([]int64{35}, rest, slices.Repeat(slices.Concat([]int64{26, 34}, rest), times-1))
}

// givenTokenizer copies examples/tiny-llama to "in", and quantizes it to "out".
func givenTokenizer(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/in", os.DirFS("../../../examples/tiny-llama")))
	t.Chdir(dir)
	run(t, 0, "convert in out --to nvfp4")
	write(t, "text.txt", []byte(strings.Repeat(phrase, 30)))
}

func editTokenizer(t *testing.T, model, old, replacement string) {
	t.Helper()
	write(t, model+"/tokenizer.json", []byte(strings.Replace(string(read(t, "in/tokenizer.json")), old, replacement, 1)))
}

func scoreRefuses(t *testing.T, line, says string) {
	t.Helper()
	_, stderr := run(t, 2, "score "+line)
	matches(t, strings.Join(strings.Fields(stderr), " "), says)
}

func TestEachSequenceOfATextHasThePrefix(t *testing.T) {
	givenTokenizer(t)
	// The model takes 256 tokens at a time, and the text has 629.
	for flags, c := range map[string]struct{ sequences, length int }{"--tokens 400": {2, 200}, "": {3, 210}} {
		var ids []int64
		for sequence := range slices.Chunk(phraseIDs(30)[:c.sequences*(c.length-1)], c.length-1) {
			ids = slices.Concat(ids, []int64{1}, sequence)
		}
		write(t, "ids.npy", idsFile(fmt.Sprintf("(%d, %d)", c.sequences, c.length), ids...))
		fromIDs, _ := run(t, 0, "score out in --json --token-ids ids.npy")
		fromText, _ := run(t, 0, "score out in --json --text text.txt "+flags)
		want := decode[object](t, fromIDs)
		has(t, decode[object](t, fromText), object{"kl": want["kl"], "perplexity": want["perplexity"], "tokens": float64(len(ids))})
	}
}

func TestATextScoresTheSameHoweverItIsSaved(t *testing.T) {
	givenTokenizer(t)
	want := scored(t, "out in --text text.txt")
	text := string(read(t, "text.txt"))
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, saved := range map[string]string{
		"CRLF": windows, "CR": strings.ReplaceAll(text, "\n", "\r"), "BOM": "\ufeff" + text, "UTF-16LE": little, "UTF-16BE": big,
		// Only the start of a file is read. One of these is cut inside a character.
		"long": text + strings.Repeat("é", 1<<16), "longer": text + " " + strings.Repeat("é", 1<<16),
	} {
		write(t, "text.txt", []byte(saved))
		same(t, name, scored(t, "out in --text text.txt"), want)
	}
}

func TestATextTooShortIsRefused(t *testing.T) {
	givenTokenizer(t)
	write(t, "short.txt", []byte(phrase))
	write(t, "empty.txt", nil)
	write(t, "unknown.txt", []byte(strings.Repeat("X", 1<<17)+string(read(t, "text.txt"))))
	scoreRefuses(t, "out in --text short.txt", "short.txt: the text is too short: it has 20 tokens, and scoring needs 64")
	scoreRefuses(t, "out in --text empty.txt", "it has 0 tokens")
	scoreRefuses(t, "out in --text text.txt --tokens 1000", "it has 629 tokens, and scoring needs 1000")
	scoreRefuses(t, "out in --text unknown.txt --tokens 64", `its first \d+ bytes give only 2 tokens`)
}

func TestTokenizersMustAgree(t *testing.T) {
	givenTokenizer(t)
	want := scored(t, "out in --text text.txt")
	editTokenizer(t, "out", `"padding": null`, `"padding": {"pad_id": 0}`)
	same(t, "with other padding", scored(t, "out in --text text.txt"), want)
	editTokenizer(t, "out", `["e", "r"], `, "")
	scoreRefuses(t, "out in --text text.txt", "out is not a form of in: its tokenizer.json gives other tokens")
	editTokenizer(t, "out", `"BPE"`, `"WordPiece"`)
	scoreRefuses(t, "out in --text text.txt", `out.tokenizer.json: model: the type "WordPiece" is not known`)
	check(t, os.Rename("in/tokenizer.json", "out/tokenizer.json"))
	same(t, "with only the model's", scored(t, "out in --text text.txt"), want)
}
