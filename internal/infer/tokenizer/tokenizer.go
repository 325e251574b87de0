// Package tokenizer turns text into the ids that a model's tokenizer.json gives it, as Hugging Face's tokenizers does.
// It knows byte-pair encoding, over bytes (GPT-2, Llama 3) or over characters (Llama 2, Gemma).
//
// A text goes through five stages:
//
//  1. Added tokens, such as <s>, are cut out of it.
//  2. The normalizers rewrite each piece that is left.
//  3. Added tokens that are marked as normalized are cut out of that.
//  4. The pre-tokenizers split each piece into words.
//  5. The characters of each word are merged into tokens.
package tokenizer

import (
	"errors"
	"unicode/utf8"
)

// A Tokenizer is a parsed tokenizer.json. It is safe for concurrent use.
type Tokenizer struct {
	rawTokens, normalizedTokens addedTokens
	pipeline
	model          *model
	added          []addedToken // as the file spells them, in the order of their ids
	prefix, suffix []int32
}

// A piece is a part of a text. It is never empty.
type piece struct {
	text    string
	isFirst bool // no part of the text is before it
}

// slice hands a part of a piece to emit, unless that part is empty.
func (p piece) slice(start, end int, emit func(piece)) {
	if start < end {
		emit(piece{p.text[start:end], p.isFirst && start == 0})
	}
}

// Prefix returns the ids that go before a text, such as that of <s>.
func (t *Tokenizer) Prefix() []int32 { return t.prefix }

// Suffix returns the ids that go after a text.
func (t *Tokenizer) Suffix() []int32 { return t.suffix }

// Encode returns the ids of a text, with nothing added before or after. The text must be UTF-8.
func (t *Tokenizer) Encode(text string) ([]int32, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8")
	}
	e := encoder{model: t.model}
	addToken := func(id int32) { e.ids = append(e.ids, id) }
	addWords := t.splitInto(func(word piece) { e.addWord(word.text) })
	t.rawTokens.split(piece{text, true}, addToken, func(p piece) {
		p.text = t.normalize(p.text)
		t.normalizedTokens.split(p, addToken, addWords)
	})
	return e.ids, nil
}
