package safetensors

import (
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/container"
)

// A value is the text of a JSON value that is known to be valid, with no space around it.
//
// The header is taken apart as text because json.Unmarshal hides repeated keys
// and allocates before a limit can be checked, and json.Decoder's tokens are
// several times slower.
type value string

func (v value) isObject() bool { return v[0] == '{' }

func (v value) quoted() string { return container.Quote(string(v)) }

// inside returns the text between the brackets of an object or a list.
func (v value) inside() string { return strings.TrimSpace(string(v[1 : len(v)-1])) }

// members yields the keys and values of an object.
func (v value) members() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for rest := v.inside(); rest != ""; {
			var key, member value
			key, rest = cutValue(rest)
			member, rest = cutValue(rest)
			name, _ := key.string() // a key can be nothing else
			if !yield(name, member) {
				return
			}
		}
	}
}

// cutValue returns the first value of text, and what follows its comma or colon.
func cutValue(text string) (first value, rest string) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':':
			if depth == 0 {
				return value(strings.TrimSpace(text[:i])), text[i+1:]
			}
		}
	}
	return value(strings.TrimSpace(text)), ""
}

func (v value) string() (string, error) {
	if v[0] != '"' {
		return "", fmt.Errorf("want a string, found %s", v.quoted())
	}
	if !strings.Contains(string(v), `\`) {
		return string(v[1 : len(v)-1]), nil
	}
	var s string
	err := json.Unmarshal([]byte(v), &s)
	return s, err
}

// counts reads a list of at most limit integers, none negative.
func (v value) counts(limit int) ([]int64, error) {
	malformed := func() error {
		return fmt.Errorf("want a list of integers from 0 to 2^63-1, found %s", v.quoted())
	}
	if v[0] != '[' {
		return nil, malformed()
	}
	counts := make([]int64, 0, 2)
	for rest := v.inside(); rest != ""; {
		if len(counts) == limit {
			return nil, fmt.Errorf("has more than the limit of %d numbers", limit)
		}
		var item value
		item, rest = cutValue(rest)
		count, err := strconv.ParseUint(string(item), 10, 63)
		if err != nil {
			return nil, malformed()
		}
		counts = append(counts, int64(count))
	}
	return counts, nil
}
