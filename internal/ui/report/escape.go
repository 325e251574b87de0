// Package report prints what the commands found, as text for people or as JSON for programs.
//
// Text that came from a file goes through [Escape] before it is printed. A [Table] and [JSON] see to that themselves.
package report

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape returns s with everything that a terminal might act on or hide spelled as in a Go string: control
// characters, bidirectional overrides and other invisible characters, and bytes that are not UTF-8.
func Escape(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsGraphic(r) }) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r != utf8.RuneError && strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(s[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
