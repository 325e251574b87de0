package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxAddedLength, in bytes, bounds the work at each place in a text.
const maxAddedLength = 256

// An addedToken is found in a text as it stands, and never merged with its neighbours.
type addedToken struct {
	ID         int32
	Content    string
	SingleWord bool `json:"single_word"` // it does not count inside a word
	LStrip     bool // it takes the white space before it
	RStrip     bool // and after it
	Normalized bool // it is looked for after the normalizers, which rewrite it too
	Special    bool // it is no text
}

// addedTokens are in the order of their contents.
type addedTokens struct {
	tokens []addedToken
	starts [256]bool // the bytes that any begins with
}

// addTokens numbers the tokens as tokenizers does, whatever ids the file gives them: a token of the vocabulary keeps
// its id, and the others follow the vocabulary in order.
func (t *Tokenizer) addTokens(tokens []addedToken) error {
	next := int32(len(t.model.vocabulary))
	ids := map[string]int32{}
	byID := map[int32]addedToken{}
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		id, isKnown := ids[token.Content]
		if !isKnown {
			id, isKnown = t.model.vocabulary[token.Content]
		}
		if !isKnown {
			id = next
			next++
		}
		token.ID = id
		ids[token.Content], byID[id] = id, token
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		token, set := byID[id], &t.rawTokens
		t.added = append(t.added, token)
		if token.Normalized && len(token.Content) <= maxAddedLength {
			token.Content, set = t.normalize(token.Content), &t.normalizedTokens
		}
		if token.Content == "" || len(token.Content) > maxAddedLength {
			return fmt.Errorf("%.40q must have from 1 to %d bytes", byID[id].Content, maxAddedLength)
		}
		set.tokens = append(set.tokens, token)
		set.starts[token.Content[0]] = true
	}
	for _, tokens := range [][]addedToken{t.rawTokens.tokens, t.normalizedTokens.tokens} {
		slices.SortFunc(tokens, func(a, b addedToken) int { return cmp.Compare(a.Content, b.Content) })
		for i := 1; i < len(tokens); i++ {
			if tokens[i].Content == tokens[i-1].Content {
				return fmt.Errorf("two are normalized to %.40q", tokens[i].Content)
			}
		}
	}
	return nil
}

// split hands over the tokens in a piece and the text between them, in order.
func (a *addedTokens) split(p piece, emitToken func(id int32), emitText func(piece)) {
	text := p.text
	done := 0     // how much has been handed over
	spaceEnd := 0 // of the last white space that a token took, so that no space is read twice
	for at := 0; at < len(text); {
		token := a.longestAt(text[at:])
		if token == nil {
			at++
			continue
		}
		start, end := at, at+len(token.Content)
		at = end
		if token.SingleWord && touchesWord(text[:start], text[end:]) {
			continue
		}
		if token.LStrip {
			start = done + len(strings.TrimRightFunc(text[done:max(start, done)], unicode.IsSpace))
		}
		if token.RStrip {
			spaceEnd = len(text) - len(strings.TrimLeftFunc(text[max(end, spaceEnd):], unicode.IsSpace))
			end = spaceEnd
		}
		p.slice(done, start, emitText)
		if start < end {
			emitToken(token.ID)
		}
		done = end
	}
	p.slice(done, len(text), emitText)
}

// longestAt returns the longest token that a text starts with, or nil.
func (a *addedTokens) longestAt(text string) (longest *addedToken) {
	if !a.starts[text[0]] {
		return nil
	}
	// The candidates all start with text[:i], and are longer than that.
	candidates := a.tokens
	for i := 0; i < len(text) && len(candidates) > 0; i++ {
		candidates = candidates[sort.Search(len(candidates), func(j int) bool { return candidates[j].Content[i] >= text[i] }):]
		candidates = candidates[:sort.Search(len(candidates), func(j int) bool { return candidates[j].Content[i] > text[i] })]
		if len(candidates) > 0 && len(candidates[0].Content) == i+1 {
			longest, candidates = &candidates[0], candidates[1:]
		}
	}
	return longest
}

func touchesWord(before, after string) bool {
	// An empty string gives U+FFFD, which is no part of a word.
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return isWordCharacter(last) || isWordCharacter(first)
}
