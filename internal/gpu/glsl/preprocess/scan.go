package preprocess

import (
	"strings"
	"unicode/utf8"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

const splice = "\\\n"

// A scanner divides one file into tokens.
type scanner struct {
	file    *token.File
	text    string // the file's, less every splice
	at      int
	line    int32
	splices []int // where in text each splice was
	passed  int   // how many of them are behind
}

func newScanner(file *token.File) *scanner {
	s := &scanner{file: file, line: 1}
	parts := strings.Split(file.Text, splice)
	offset := 0
	for _, part := range parts[:len(parts)-1] {
		offset += len(part)
		s.splices = append(s.splices, offset)
	}
	s.text = strings.Join(parts, "")
	return s
}

func (s *scanner) pos() token.Pos {
	for s.passed < len(s.splices) && s.splices[s.passed] <= s.at {
		s.passed++
		s.line++
	}
	return token.Pos{File: s.file, Offset: int32(s.at + s.passed*len(splice)), Line: s.line}
}

// scan returns the next token. A comment that never ends is an Invalid "/*".
func (s *scanner) scan() token.Token {
	start := s.at
	closed := s.skipSpace()
	t := token.Token{Pos: s.pos(), Spaced: s.at > start}
	rest := s.text[s.at:]
	if !closed {
		t.Kind, t.Text, s.at = token.Invalid, "/*", len(s.text)
		return t
	}
	var n int
	t.Kind, n = classify(rest)
	t.Text = rest[:n]
	s.at += n
	if t.Kind == token.Newline {
		s.line++
	}
	return t
}

func (s *scanner) skipSpace() (closed bool) {
	for s.at < len(s.text) {
		switch rest := s.text[s.at:]; {
		case rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\v' || rest[0] == '\f':
			s.at++
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			s.at += len(comment)
		case strings.HasPrefix(rest, "/*"):
			comment, _, found := strings.Cut(rest[2:], "*/")
			if !found {
				return false
			}
			s.line += int32(strings.Count(comment, "\n"))
			s.at += len(comment) + len("/**/")
		default:
			return true
		}
	}
	return true
}

// classify returns the kind and length of the token that starts s.
func classify(s string) (token.Kind, int) {
	switch {
	case s == "":
		return token.EOF, 0
	case s[0] == '\n':
		return token.Newline, 1
	case isLetter(s[0]):
		return token.Ident, wordEnd(s, 0)
	case isDigit(s[0]) || s[0] == '.' && len(s) > 1 && isDigit(s[1]):
		return token.Number, numberEnd(s)
	case s[0] == '"':
		if n := stringEnd(s); n > 0 {
			return token.String, n
		}
	case strings.HasPrefix(s, "<<=") || strings.HasPrefix(s, ">>="):
		return token.Punct, 3
	case len(s) > 1 && (s[1] == s[0] && among(s[0], "+-<>&|^#") || s[1] == '=' && among(s[0], "+-*/%<>=!&|^")):
		return token.Punct, 2
	case among(s[0], "+-*/%<>=!&|^~?:;,.()[]{}#"):
		return token.Punct, 1
	}
	_, n := utf8.DecodeRuneInString(s)
	return token.Invalid, n
}

// stringEnd returns 0 if the line ends first.
func stringEnd(s string) int {
	for n := 1; n < len(s) && s[n] != '\n'; n++ {
		if s[n] == '"' {
			return n + 1
		}
		if s[n] == '\\' && n+1 < len(s) && s[n+1] != '\n' {
			n++
		}
	}
	return 0
}

// numberEnd takes in any letters after the digits, and leaves it to the checker to judge them.
func numberEnd(s string) int {
	n := digitsEnd(s, 0)
	if n < len(s) && s[n] == '.' {
		n = digitsEnd(s, n+1)
	}
	if n+2 < len(s) && among(s[n], "eE") && among(s[n+1], "+-") && isDigit(s[n+2]) {
		n += 2
	}
	return wordEnd(s, n)
}

func digitsEnd(s string, n int) int {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

func wordEnd(s string, n int) int {
	for n < len(s) && (isLetter(s[n]) || isDigit(s[n])) {
		n++
	}
	return n
}

func isLetter(c byte) bool          { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool           { return '0' <= c && c <= '9' }
func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
