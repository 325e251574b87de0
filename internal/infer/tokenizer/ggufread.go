package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/container/gguf"
)

// ErrNotInGGUF is the error for a file that has no tokenizer.
var ErrNotInGGUF = errors.New("has no tokenizer")

// ggufKeys reads those of a tokenizer. A key of the wrong type is as good as none.
type ggufKeys struct{ gguf.Header }

func (k ggufKeys) key(name string) gguf.Key {
	key, _ := k.Key(name)
	return key
}

func (k ggufKeys) text(name string) string {
	if key, ok := k.Key(name); ok {
		text, _ := key.Text()
		return text
	}
	return ""
}

func (k ggufKeys) flag(name string, usual bool) bool {
	return k.text(name) == "true" || usual && k.text(name) != "false"
}

// FromGGUF returns the tokenizer that the keys of a file describe. It refuses by name what it does not know.
func FromGGUF(keys []gguf.Key) (*Tokenizer, error) {
	k := ggufKeys{gguf.Header{Keys: keys}}
	kind, tokens := k.text(kindKey), k.key(tokensKey).Texts()
	if len(tokens) == 0 {
		return nil, ErrNotInGGUF
	}
	types, _ := k.key(typesKey).Ints(len(tokens))
	if len(types) < len(tokens) {
		types = slices.Repeat([]int64{int64(normalToken)}, len(tokens))
	}
	t := &Tokenizer{model: &model{vocabulary: make(map[string]int32, len(tokens)), merges: map[pair]merge{}, seams: map[pair]struct{}{}, unknown: none}}
	for id, token := range tokens {
		t.model.vocabulary[token] = int32(id)
	}
	var addsStart bool
	var err error
	switch kind {
	case overBytes:
		addsStart, err = t.readOverBytes(k)
	case overCharacters:
		addsStart, err = true, t.readOverCharacters(k, tokens)
	default:
		err = fmt.Errorf("%s: narrow does not know %.40q, only %s and %s", kindKey, kind, overBytes, overCharacters)
	}
	if err != nil {
		return nil, err
	}
	if k.flag(GGUFPrefix+"add_bos_token", addsStart) {
		start, err := k.startToken(kind, len(tokens))
		if err != nil {
			return nil, err
		}
		t.prefix = []int32{start}
	}
	if err := t.addTokens(k.addedTokens(tokens, types)); err != nil {
		return nil, fmt.Errorf("%s: %w", tokensKey, err)
	}
	return t, nil
}

func (k ggufKeys) startToken(kind string, count int) (int32, error) {
	const name = GGUFPrefix + "bos_token_id"
	key, isStated := k.Key(name)
	id, isInteger := key.Int()
	if !isStated && kind == overCharacters {
		id = 1
	} else if !isStated || !isInteger || id < 0 || id >= int64(count) {
		return 0, fmt.Errorf("a text is to start with %s, which names no token", name)
	}
	return int32(id), nil
}

func (k ggufKeys) addedTokens(tokens []string, types []int64) (added []addedToken) {
	name := strings.ToLower(k.text(nameKey))
	isPhi3 := strings.Contains(name, "phi3") || strings.Contains(name, "phi-3")
	for id, token := range tokens {
		if slices.Contains([]int32{controlToken, userDefinedToken, unknownToken}, int32(types[id])) {
			added = append(added, addedToken{Content: token, RStrip: isPhi3 && !slices.Contains(unstrippedInPhi3, token)})
		}
	}
	return added
}

func (t *Tokenizer) readOverBytes(k ggufKeys) (addsStart bool, err error) {
	pre := ggufPreNamed(k.text(preKey))
	if pre == nil {
		return false, fmt.Errorf("%s: narrow does not know the pre-tokenizer %.40q", preKey, cmp.Or(k.text(preKey), "default"))
	}
	for _, expression := range pre.splits {
		words, err := compileRegex(expression)
		if err != nil {
			return false, err
		}
		t.preTokenizers = append(t.preTokenizers, splitter(words.find, isolated, false))
	}
	t.preTokenizers, t.model.prefersWords = append(t.preTokenizers, spellBytes), pre.prefersWords
	t.model.findBytes(false)
	for rank, line := range k.key(mergesKey).Texts() {
		left, right, _ := strings.Cut(line, " ")
		if err := t.model.addMerge(int32(rank), left, right); err != nil {
			return false, fmt.Errorf("%s[%d]: %w", mergesKey, rank, err)
		}
	}
	return pre.addsStart, nil
}

// readOverCharacters makes a merge of every way to cut a token into two others, ranked by its score.
func (t *Tokenizer) readOverCharacters(k ggufKeys, tokens []string) error {
	scores := k.key(scoresKey).Floats()
	if len(scores) < len(tokens) {
		return fmt.Errorf("%s does not have a score for each token", scoresKey)
	}
	ranks := slices.Compact(slices.Sorted(slices.Values(scores)))
	for id, token := range tokens {
		if len(token) > maxAddedLength {
			return fmt.Errorf("%s: %.40q is over the limit of %d bytes", tokensKey, token, maxAddedLength)
		}
		below, _ := slices.BinarySearch(ranks, scores[id])
		for cut := range token {
			if left, right := token[:cut], token[cut:]; cut > 0 && t.model.id(left) != none && t.model.id(right) != none {
				_ = t.model.addMerge(int32(len(ranks)-below), left, right) // all three are tokens
			}
		}
	}
	t.model.findBytes(true)
	t.model.unknown, t.model.fusesUnknown = t.model.id("<unk>"), true
	prefix := ""
	if k.flag(spacePrefixKey, true) {
		prefix = spaceMark
	}
	t.normalizers = append(t.normalizers, func(text string) string { return prefix + strings.ReplaceAll(text, " ", spaceMark) })
	return nil
}

// DiffersFromGGUF returns one of some ids that stands for another token in a GGUF file, if there is one.
func (t *Tokenizer) DiffersFromGGUF(keys []gguf.Key, ids []int32) (id int32, differs bool) {
	tokens := ggufKeys{gguf.Header{Keys: keys}}.key(tokensKey).Texts()
	if len(tokens) == 0 {
		return 0, false
	}
	for _, id := range ids {
		// Converters respell added tokens, and the marks in them.
		if _, isAdded := slices.BinarySearchFunc(t.added, id, func(a addedToken, id int32) int { return cmp.Compare(a.ID, id) }); isAdded {
			continue
		}
		if int(id) >= len(tokens) || t.model.id(tokens[id]) != id && t.model.id(strings.ReplaceAll(tokens[id], " ", spaceMark)) != id {
			return id, true
		}
	}
	return 0, false
}
