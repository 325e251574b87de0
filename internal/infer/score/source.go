package score

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// A Source says where the text comes from. With neither path, the original writes it.
type Source struct {
	TextPath, IDsPath string
	// Tokens is how many to score. If 0, it is all of a file of ids, and otherwise up to DefaultTokens.
	Tokens int
	// AtMost, unless it is 0, takes the place of both those defaults. Sequences of the same length then follow for
	// Spare more tokens, if the text has them.
	AtMost, Spare int
	Seed          uint64
}

// The sizes of a text, in tokens.
const (
	DefaultTokens = 8192
	FewestTokens  = 64
	MostTokens    = 1 << 24

	textLength    = 512 // of a sequence that is cut from a file
	writtenLength = 256
)

// Read returns the text or, if that is yet to be written, how. It must suit the models too.
func (s Source) Read(original *forward.Network, models ...*forward.Network) (text forward.Text, writing *forward.Writing, err error) {
	longest := original.MaxLength
	for _, n := range models {
		longest = min(longest, n.MaxLength)
	}
	switch {
	case s.TextPath != "" && s.IDsPath != "":
		return text, nil, errors.New("give --text or --token-ids, not both")
	case s.Tokens != 0 && (s.Tokens < FewestTokens || s.Tokens > MostTokens):
		return text, nil, fmt.Errorf("--tokens must be from %d to %d", FewestTokens, MostTokens)
	case longest < 2:
		return text, nil, fmt.Errorf("%s: its sequences have room for only one token", original.Model.Path)
	case s.TextPath != "":
		text, err = s.readText(original, models, min(longest, textLength))
	case s.IDsPath != "":
		text, err = s.readIDs(longest)
	case original.StartToken < 0:
		return text, nil, fmt.Errorf("%s: the config has no bos_token_id or eos_token_id to start a text with; give --text", original.Model.Path)
	default:
		writing = &forward.Writing{Seed: s.Seed}
		writing.Sequences, writing.Length = s.shape(min(longest, writtenLength))
	}
	if i := slices.IndexFunc(text.IDs, func(id int32) bool { return int(id) >= original.Vocabulary }); i >= 0 && err == nil {
		err = fmt.Errorf("%s: token %d of sequence %d is %d, but the model has %d", cmp.Or(s.TextPath, s.IDsPath),
			i%text.Length, i/text.Length, text.IDs[i], original.Vocabulary)
	}
	return text, writing, err
}

// shape returns that of a text which has tokens enough.
func (s Source) shape(longest int) (sequences, length int) {
	if sequences, length = divide(cmp.Or(s.Tokens, s.AtMost, DefaultTokens), longest); s.Spare > 0 {
		sequences = s.sequencesOf(length)
	}
	return sequences, length
}

// sequencesOf returns how many of a length it takes to hold AtMost and Spare.
func (s Source) sequencesOf(length int) int { return (s.AtMost + s.Spare + length - 1) / length }

// divide cuts as many of some tokens as it can into sequences of one length.
func divide(tokens, longest int) (sequences, length int) {
	sequences = (tokens + longest - 1) / longest
	return sequences, tokens / sequences
}
