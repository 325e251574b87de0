package token

const pageTokens = 512

// A List holds tokens in pages, so that it grows without copying them.
type List struct {
	pages []*[pageTokens]Token
	n     int
}

// Len returns the number of tokens.
func (l *List) Len() int { return l.n }

// At returns token i or, past the end, the last.
func (l *List) At(i int) *Token {
	i = min(i, l.n-1)
	return &l.pages[i/pageTokens][i%pageTokens]
}

// Append adds a token.
func (l *List) Append(t Token) {
	if l.n%pageTokens == 0 {
		l.pages = append(l.pages, new([pageTokens]Token))
	}
	l.n++
	*l.At(l.n - 1) = t
}
