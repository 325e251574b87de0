package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A finder reports the matches in a text, from left to right. None is empty, and no two overlap.
type finder func(text string, found func(start, end int))

type patternJSON struct{ String, Regex string }

func (p patternJSON) compile() (finder, error) {
	if (p.String == "") == (p.Regex == "") {
		return nil, errors.New("the pattern must be a String or a Regex, and not empty")
	}
	if p.String != "" {
		return findString(p.String), nil
	}
	re, err := compileRegex(p.Regex)
	if err != nil {
		return nil, fmt.Errorf("the pattern %#.60q: %w", p.Regex, err)
	}
	return re.find, nil
}

func findString(wanted string) finder {
	return func(text string, found func(start, end int)) {
		for at := 0; ; {
			skipped := strings.Index(text[at:], wanted)
			if skipped < 0 {
				return
			}
			at += skipped + len(wanted)
			found(at-len(wanted), at)
		}
	}
}

func findDigits(text string, found func(start, end int)) {
	for at, r := range text {
		if isNumeric(r) {
			found(at, at+utf8.RuneLen(r))
		}
	}
}

// A behavior says what becomes of the matches that a text is split at.
type behavior string

// Each comment has the words of "a--b", split at "-".
const (
	isolated           behavior = "Isolated"           // a, -, -, b
	removed            behavior = "Removed"            // a, b
	mergedWithPrevious behavior = "MergedWithPrevious" // a-, -, b
	mergedWithNext     behavior = "MergedWithNext"     // a, -, -b
	contiguous         behavior = "Contiguous"         // a, --, b
)

// joins reports whether two neighbouring parts of a text stay in one word.
func (b behavior) joins(leftIsMatch, rightIsMatch bool) bool {
	switch b {
	case mergedWithPrevious:
		return !leftIsMatch && rightIsMatch
	case mergedWithNext:
		return leftIsMatch && !rightIsMatch
	case contiguous:
		return leftIsMatch == rightIsMatch
	}
	return false
}

// splitter splits at the matches or, if inverted, at what lies between them.
func splitter(find finder, how behavior, invert bool) preTokenizer {
	return func(p piece, emit func(piece)) {
		start, end := 0, 0 // of the word that is not yet handed over
		wasMatch := false
		addPart := func(partEnd int, isMatch bool) {
			if partEnd == end {
				return
			}
			if !how.joins(wasMatch, isMatch) {
				p.slice(start, end, emit)
				start = end
			}
			end, wasMatch = partEnd, isMatch
			if how == removed && isMatch {
				start = end
			}
		}
		find(p.text, func(matchStart, matchEnd int) {
			addPart(matchStart, invert)
			addPart(matchEnd, !invert)
		})
		addPart(len(p.text), invert)
		p.slice(start, end, emit)
	}
}
