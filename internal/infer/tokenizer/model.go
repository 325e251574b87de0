package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

type modelJSON struct {
	Type         string
	Vocab        map[string]int32
	Merges       json.RawMessage
	UnknownToken *string `json:"unk_token"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`

	Dropout float64
	Prefix  string `json:"continuing_subword_prefix"`
	Suffix  string `json:"end_of_word_suffix"`
}

// none stands for the id of a token that the vocabulary lacks.
const none = -1

// A model is a vocabulary, with the order in which pairs of its tokens are merged.
type model struct {
	vocabulary map[string]int32
	merges     map[pair]merge
	seams      map[pair]struct{} // the characters that meet where any merge joins its tokens

	prefersWords bool       // a word of the vocabulary is one token, whatever the merges would make of it
	bytes        [256]int32 // for the bytes of a character that the vocabulary lacks
	unknown      int32      // for a character that those cannot spell; if none, it is dropped
	fusesUnknown bool
}

// A pair is two ids or two characters.
type pair struct{ left, right int32 }

type merge struct{ rank, id int32 }

func newModel(j *modelJSON) (*model, error) {
	switch {
	case j.Dropout != 0:
		return nil, errors.New("dropout makes the tokens random; set it to null")
	case j.Prefix != "":
		return nil, errors.New("a continuing_subword_prefix is not known")
	case j.Suffix != "":
		return nil, errors.New("an end_of_word_suffix is not known")
	case len(j.Vocab) == 0 || !bytes.HasPrefix(j.Merges, []byte("[")):
		return nil, errors.New("must have a vocab and a list of merges")
	}
	ids := slices.Sorted(maps.Values(j.Vocab))
	for i, id := range ids {
		if id < 0 || i > 0 && id == ids[i-1] {
			return nil, fmt.Errorf("vocab: the id %d is negative, or given twice", id)
		}
	}
	m := &model{vocabulary: j.Vocab, prefersWords: j.IgnoreMerges, unknown: none, fusesUnknown: j.FuseUnknown}
	if j.UnknownToken != nil {
		if m.unknown = m.id(*j.UnknownToken); m.unknown == none {
			return nil, fmt.Errorf("the unk_token %.40q is not in the vocab", *j.UnknownToken)
		}
	}
	m.findBytes(j.ByteFallback)
	return m, m.readMerges(j.Merges)
}

func (m *model) findBytes(fallsBackOnThem bool) {
	for b := range m.bytes {
		m.bytes[b] = none
		if fallsBackOnThem {
			m.bytes[b] = m.id(fmt.Sprintf("<0x%02X>", b))
		}
	}
}

func (m *model) id(token string) int32 {
	if id, ok := m.vocabulary[token]; ok {
		return id
	}
	return none
}

// readMerges takes one at a time, since there may be half a million.
func (m *model) readMerges(list json.RawMessage) error {
	m.merges, m.seams = make(map[pair]merge, len(m.vocabulary)), map[pair]struct{}{}
	decoder := json.NewDecoder(bytes.NewReader(list))
	_, _ = decoder.Token()     // the bracket
	isSpaced := list[1] == '"' // as "a b", the older spelling of ["a", "b"]
	var line string
	var tokens []string
	for rank := int32(0); decoder.More(); rank++ {
		var err error
		if isSpaced {
			line = ""
			if err = decoder.Decode(&line); strings.HasPrefix(line, "#version") {
				continue
			}
			tokens = strings.SplitN(line, " ", 3)
		} else {
			clear(tokens)
			err = decoder.Decode(&tokens)
		}
		if err != nil || len(tokens) != 2 {
			return fmt.Errorf("merges[%d] is not a pair of tokens", rank)
		}
		if err := m.addMerge(rank, tokens[0], tokens[1]); err != nil {
			return fmt.Errorf("merges[%d]: %w", rank, err)
		}
	}
	return nil
}

func (m *model) addMerge(rank int32, left, right string) error {
	var ids [3]int32
	for i, token := range [...]string{left, right, left + right} {
		if ids[i] = m.id(token); ids[i] == none {
			return fmt.Errorf("%.40q is not in the vocab", token)
		}
	}
	m.merges[pair{ids[0], ids[1]}] = merge{rank, ids[2]}
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	m.seams[pair{last, first}] = struct{}{}
	return nil
}
