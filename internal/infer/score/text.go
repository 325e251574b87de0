package score

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// readText cuts the start of a file into sequences, each with what the tokenizer puts before a text.
func (s Source) readText(original *forward.Network, models []*forward.Network, longest int) (text forward.Text, err error) {
	sequences, length := s.shape(longest)
	prose, isCut, err := readStart(s.TextPath, sequences*length)
	if err != nil {
		return text, err
	}
	prefix, ids, err := tokenize(prose, slices.Concat([]*forward.Network{original}, models))
	if err != nil {
		return text, err
	}
	if len(prefix) >= longest {
		return text, fmt.Errorf("%s: its sequences have no room beside the tokens that start them", original.Model.Path)
	}
	if len(ids) < sequences*(length-len(prefix)) {
		switch least := cmp.Or(s.Tokens, FewestTokens); {
		case len(ids) < least && isCut:
			return text, fmt.Errorf("%s: its first %d bytes give only %d tokens, and scoring needs %d", s.TextPath, len(prose), len(ids), least)
		case len(ids) < least:
			return text, fmt.Errorf("%s: the text is too short: it has %d tokens, and scoring needs %d", s.TextPath, len(ids), least)
		}
		sequences, length = divide(len(ids), longest-len(prefix))
		length += len(prefix)
	}
	text.Length = length
	for i := range sequences {
		text.IDs = append(append(text.IDs, prefix...), ids[i*(length-len(prefix)):][:length-len(prefix)]...)
	}
	return text, nil
}

// readStart returns more than enough of a text for so many tokens, with the line ends of Unix.
func readStart(path string, tokens int) (prose string, isCut bool, err error) {
	const bytesPerToken = 32 // prose has about 4
	file, err := os.Open(path)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	most := int64(tokens)*bytesPerToken + 1<<16
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), most))
	if err != nil {
		return "", false, err
	}
	isCut = int64(len(data)) == most
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if isCut && !utf8.FullRune(data[at:]) {
			data = data[:at]
		} else if r == 0 || r == utf8.RuneError && size == 1 {
			return "", false, fmt.Errorf("%s: line %d is not text in UTF-8", path, 1+bytes.Count(data[:at], []byte("\n")))
		}
		at += size
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), isCut, nil
}
