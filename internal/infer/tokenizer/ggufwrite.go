package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container/gguf"
)

// The keys of a tokenizer in GGUF.
const (
	GGUFPrefix = "tokenizer.ggml."

	kindKey, preKey      = GGUFPrefix + "model", GGUFPrefix + "pre"
	tokensKey, typesKey  = GGUFPrefix + "tokens", GGUFPrefix + "token_type"
	scoresKey, mergesKey = GGUFPrefix + "scores", GGUFPrefix + "merges"
	spacePrefixKey       = GGUFPrefix + "add_space_prefix"
	nameKey              = "general.name"
)

// The values of kindKey.
const (
	overBytes      = "gpt2"
	overCharacters = "llama"
)

// The types of token.
const (
	normalToken int32 = 1 + iota
	unknownToken
	controlToken     // is not printed, and found in a text only on request
	userDefinedToken // is found in a text as it stands
	unusedToken
	byteToken
)

// ID returns that of a token, added or not.
func (t *Tokenizer) ID(token string) (id int32, ok bool) {
	if i := slices.IndexFunc(t.added, func(a addedToken) bool { return a.Content == token }); i >= 0 {
		return t.added[i].ID, true
	}
	id, ok = t.model.vocabulary[token]
	return id, ok
}

// GGUFKeys returns the keys with which llama.cpp tokenizes as t does, for an embedding of so many rows, but for those
// of the special tokens. It refuses by name a step that llama.cpp lacks.
func (t *Tokenizer) GGUFKeys(rows int) ([]gguf.Key, error) {
	var kind, pre string
	var err error
	switch o := &t.outline; {
	case o.unlike != "":
		err = fmt.Errorf("narrow knows no pre-tokenizer of llama.cpp's with %s", o.unlike)
	case o.isOverBytes && !o.marksSpaces && !o.prefixesOne:
		kind = overBytes
		pre, err = t.ggufPre()
	case o.marksSpaces && !o.isOverBytes && len(o.splits) == 0 && !t.model.prefersWords:
		kind, pre = overCharacters, "default"
	default:
		err = errors.New("llama.cpp has only byte-level BPE and that of SentencePiece, and this is neither")
	}
	if err != nil {
		return nil, err
	}
	tokens, types, err := t.ggufTokens(rows)
	if err != nil {
		return nil, err
	}
	keys := []gguf.Key{gguf.NewKey(kindKey, kind), gguf.NewKey(preKey, pre), gguf.NewArray(tokensKey, tokens), gguf.NewArray(typesKey, types)}
	if t.stripsAsPhi3() {
		keys = append(keys, gguf.NewKey(nameKey, "Phi3"))
	}
	if kind == overCharacters {
		return append(keys, gguf.NewArray(scoresKey, t.model.scores(rows)), gguf.NewKey(spacePrefixKey, t.outline.prefixesOne)), nil
	}
	return append(keys, gguf.NewArray(mergesKey, t.model.spacedMerges(tokens))), nil
}

// ggufPre returns the name of the pre-tokenizer that does what t's steps do.
func (t *Tokenizer) ggufPre() (string, error) {
	var nearest *ggufPre
	for i, p := range ggufPres {
		if slices.Equal(p.splits, t.outline.splits) && (nearest == nil || p.prefersWords == t.model.prefersWords) {
			nearest = &ggufPres[i]
		}
	}
	if nearest == nil {
		return "", fmt.Errorf("narrow knows no pre-tokenizer of llama.cpp's that splits a text by %.200q", t.outline.splits)
	}
	if nearest.prefersWords != t.model.prefersWords && !t.mergesMakeEveryToken() {
		return "", fmt.Errorf("llama.cpp's pre-tokenizer %s does not go with an ignore_merges of %t", nearest.name(), t.model.prefersWords)
	}
	return nearest.name(), nil
}

// mergesMakeEveryToken reports whether ignore_merges makes no difference.
func (t *Tokenizer) mergesMakeEveryToken() bool {
	merging, isAdded := *t.model, map[int32]bool{}
	merging.prefersWords = false
	for _, token := range t.added {
		isAdded[token.ID] = true
	}
	e := encoder{model: &merging}
	for token, id := range t.model.vocabulary {
		e.ids = e.ids[:0]
		if e.addWord(token); len(e.ids) != 1 && !isAdded[id] {
			return false
		}
	}
	return true
}

// ggufTokens returns a token for each row. Added tokens past the last are left out, as Gemma 3's for images is in its smallest size.
func (t *Tokenizer) ggufTokens(rows int) (tokens []string, types []int32, err error) {
	if last := slices.Max(slices.Collect(maps.Values(t.model.vocabulary))); int(last) >= rows {
		return nil, nil, fmt.Errorf("has a token with the id %d, but the model has only %d", last, rows)
	}
	tokens, types = make([]string, rows), make([]int32, rows)
	for token, id := range t.model.vocabulary {
		tokens[id], types[id] = token, normalToken
	}
	for _, token := range t.added {
		if int(token.ID) < rows {
			tokens[token.ID], types[token.ID] = t.ggufAdded(token)
		}
	}
	if t.outline.marksSpaces {
		for _, id := range t.model.bytes {
			if id != none {
				types[id] = byteToken
			}
		}
		if t.model.unknown != none {
			types[t.model.unknown] = unknownToken
		}
	}
	seen := make(map[string]bool, rows)
	for id := range tokens {
		if tokens[id] == "" {
			tokens[id], types[id] = fmt.Sprintf("[PAD%d]", id), unusedToken
		}
		if seen[tokens[id]] {
			return nil, nil, fmt.Errorf("two tokens would be %.40q, on which llama.cpp aborts", tokens[id])
		}
		seen[tokens[id]] = true
	}
	return tokens, types, nil
}

func (t *Tokenizer) ggufAdded(token addedToken) (text string, kind int32) {
	text = token.Content
	between := func(start, end string) bool { return strings.HasPrefix(text, start) && strings.HasSuffix(text, end) }
	switch {
	// Many files leave such markers unflagged, and llama.cpp's own converter goes by their looks too.
	case token.Special, between("<|", "|>"), between("<｜", "｜>"), between("<unused", ">"), slices.Contains([]string{"<pad>", "<mask>", "<2mass>", "[@BOS@]"}, text):
		return text, controlToken
	case !t.outline.marksSpaces || !strings.Contains(text, spaceMark):
		return text, userDefinedToken
	case !token.Normalized && t.model.id(text) != none: // Gemma's runs of marks, which spaces reach through the merges
		return text, normalToken
	}
	// llama.cpp neither marks the spaces in a text before it looks for such a token, nor unmarks them to print it.
	return strings.ReplaceAll(text, spaceMark, " "), userDefinedToken
}

// stripsAsPhi3 reports whether tokens take the white space after them. llama.cpp does that if a model's name says
// Phi3, and then fails unless it has the tokens that it makes exceptions of.
func (t *Tokenizer) stripsAsPhi3() bool {
	lacks := func(token string) bool { _, ok := t.ID(token); return !ok }
	return slices.ContainsFunc(t.added, func(a addedToken) bool { return a.RStrip && a.Content != "</s>" }) &&
		!lacks("</s>") && !slices.ContainsFunc(unstrippedInPhi3, lacks)
}

var unstrippedInPhi3 = []string{"<unk>", "<s>", "<|endoftext|>"}

// scores ranks each token by the first merge that makes it, since SentencePiece joins the pair whose token scores best.
func (m *model) scores(rows int) []float32 {
	const never = -1e9
	scores := slices.Repeat([]float32{never}, rows)
	for _, merge := range m.merges {
		scores[merge.id] = max(scores[merge.id], float32(-merge.rank))
	}
	return scores
}

// spacedMerges spells each as "a b", in the order of their ranks.
func (m *model) spacedMerges(tokens []string) []string {
	type ranked struct {
		pair
		rank int32
	}
	pairs := make([]ranked, 0, len(m.merges))
	for p, merge := range m.merges {
		pairs = append(pairs, ranked{p, merge.rank})
	}
	slices.SortFunc(pairs, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	lines := make([]string, len(pairs))
	for i, p := range pairs {
		lines[i] = tokens[p.left] + " " + tokens[p.right]
	}
	return lines
}

// SpellsEveryCharacter reports whether no text needs the unknown token, which llama.cpp aborts for want of.
func (t *Tokenizer) SpellsEveryCharacter() bool {
	for b, id := range t.model.bytes {
		if id == none && t.model.id(string([]byte{byte(b)})) == none && t.outline.marksSpaces {
			return false
		}
	}
	return true
}
