package tokenizer

import "unicode/utf8"

// A regex is a graph of states, searched by backtracking, so that it prefers the matches that Oniguruma, the engine
// of tokenizers, does. Package regexp will not do: it cannot look ahead, and finding all its matches can take quadratic time.
type regex struct{ start *state }

// A state is a fork, a test of one character or, if nil, the end of a match.
type state struct {
	next *state

	other *state // of a fork: where to go if next fails
	bit   uint64 // of a fork: its own among those of the regex

	test *test
	peek peek
}

// A peek says whether a test leaves its character unread.
type peek uint8

const (
	noPeek    peek = iota
	peekIs         // (?=x)
	peekIsNot      // (?!x), which also holds at the end of the text
)

// A test is a class of characters, with its answers for ASCII at hand.
type test struct {
	has   class
	ascii [utf8.RuneSelf]bool
}

func newTest(has class) *test {
	t := &test{has: has}
	for r := range t.ascii {
		t.ascii[r] = has(rune(r))
	}
	return t
}

// first returns the size of the first character of a text if that passes, and otherwise 0.
func (t *test) first(text string) int {
	switch {
	case text == "":
	case text[0] < utf8.RuneSelf:
		if t.ascii[text[0]] {
			return 1
		}
	default:
		if r, size := utf8.DecodeRuneInString(text); t.has(r) {
			return size
		}
	}
	return 0
}

// A search remembers each fork that it has taken at each place. To meet one there again is to fail again, whichever
// match is being tried, so the time for a whole text is linear in its length.
type search struct {
	taken   []uint64 // the bits of the forks, for each byte from where the match starts
	choices []choice
}

// A choice is a way that is yet to be tried.
type choice struct {
	state *state
	at    int
}

func (re *regex) find(text string, found func(start, end int)) {
	var s search
	for start := 0; start < len(text); {
		length := s.match(re.start, text[start:])
		if length > 0 {
			found(start, start+length)
		} else {
			_, length = utf8.DecodeRuneInString(text[start:])
		}
		start += length
		if len(s.taken) <= length+1 {
			s.taken = s.taken[:0]
		} else {
			s.taken = s.taken[length:]
			s.taken[0] = 0 // these forks may have led to the match, and not failed
		}
	}
}

// match returns the length of the match at the start of a text, or 0.
func (s *search) match(start *state, text string) int {
	s.choices = append(s.choices[:0], choice{start, 0})
	for len(s.choices) > 0 {
		c := s.choices[len(s.choices)-1]
		s.choices = s.choices[:len(s.choices)-1]
		for c.state != nil && s.advance(&c, text) {
			c.state = c.state.next
		}
		if c.state == nil {
			return c.at
		}
	}
	return 0
}

// advance reports whether a choice gets past its state.
func (s *search) advance(c *choice, text string) bool {
	state := c.state
	if state.test != nil {
		size := state.test.first(text[c.at:])
		if state.peek == noPeek {
			c.at += size
		}
		return (size > 0) != (state.peek == peekIsNot)
	}
	for len(s.taken) <= c.at {
		s.taken = append(s.taken, 0)
	}
	if s.taken[c.at]&state.bit != 0 {
		return false
	}
	s.taken[c.at] |= state.bit
	s.choices = append(s.choices, choice{state.other, c.at})
	return true
}
