// Package token has what every stage of the compiler shares: tokens, positions, diagnostics and limits.
package token

import "strconv"

// A Kind is a class of token.
type Kind uint8

// The kinds. Keywords are identifiers, and only the preprocessor sees a Newline.
const (
	EOF Kind = iota
	Newline
	Ident
	Number
	String
	Punct
	Invalid
)

// A File is a source text, whose lines end in \n.
type File struct {
	Name, Text string
}

// A Pos is a place in the source. For a token of a macro's body, it is where the macro was used.
type Pos struct {
	File   *File
	Offset int32 // in File.Text
	Line   int32 // as #line has it
	Order  int32 // the number of tokens before it, in all files
}

// Position returns p, so that whatever embeds a Pos can say where it is.
func (p Pos) Position() Pos { return p }

// A Token is a word or a sign of the source.
type Token struct {
	Pos
	Text   string
	Kind   Kind
	Spaced bool // follows white space
	Final  bool // names a macro from within its own expansion, and so is never expanded
}

// String describes t for a message.
func (t Token) String() string {
	switch t.Kind {
	case EOF:
		return "the end of the file"
	case Newline:
		return "the end of the line"
	}
	return strconv.Quote(t.Text)
}

var precedence = map[string]int{
	"||": 1, "^^": 2, "&&": 3, "|": 4, "^": 5, "&": 6, "==": 7, "!=": 7,
	"<": 8, ">": 8, "<=": 8, ">=": 8, "<<": 9, ">>": 9, "+": 10, "-": 10, "*": 11, "/": 11, "%": 11,
}

// Precedence returns how tightly a binary operator binds, from 1 up, or 0 for any other text.
func Precedence(operator string) int { return precedence[operator] }
