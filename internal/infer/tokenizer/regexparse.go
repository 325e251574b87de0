package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These bound the work at each place in a text. Phi-4-mini's pattern, the largest, is far below them.
const (
	maxPatternLength = 2048
	maxStates        = 256
	maxForks         = 64 // the bits of a word
)

// A fragment is a parsed part of a pattern.
type fragment struct {
	build      func(next *state) *state // makes its states anew, and returns the first
	states     int
	mayBeEmpty bool
}

// A parser reads the part of Oniguruma's syntax that tokenizers' files use: characters, classes, \s, \d, \p{…} of a
// general category, groups, alternatives, greedy repeats, (?i:…) of plain words, and a look ahead at one character.
type parser struct {
	rest  string
	err   error
	forks int
}

func compileRegex(pattern string) (*regex, error) {
	if len(pattern) > maxPatternLength {
		return nil, fmt.Errorf("is longer than %d bytes", maxPatternLength)
	}
	p := &parser{rest: pattern}
	whole := p.alternatives()
	if p.rest != "" {
		p.refuse(p.rest)
	}
	if p.err != nil {
		return nil, p.err
	}
	if whole.mayBeEmpty {
		return nil, errors.New("can match no characters")
	}
	if whole.states <= maxStates {
		if start := whole.build(nil); p.forks <= maxForks {
			return &regex{start}, nil
		}
	}
	return nil, fmt.Errorf("has more than %d states or %d branches", maxStates, maxForks)
}

// refuse ends the parse. It takes the pattern from the place that is not understood.
func (p *parser) refuse(from string) {
	if p.err == nil {
		p.err = fmt.Errorf("the syntax at %#.12q is not known", from)
	}
	p.rest = ""
}

func (p *parser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// until reads up to a closing bracket, and past it.
func (p *parser) until(bracket string) (inside string, found bool) {
	inside, p.rest, found = strings.Cut(p.rest, bracket)
	return inside, found
}

func (p *parser) fork(next, other *state) *state {
	p.forks++
	return &state{next: next, other: other, bit: 1 << (p.forks - 1)}
}

func character(has class, how peek) fragment {
	t := newTest(has)
	return fragment{func(next *state) *state { return &state{next: next, test: t, peek: how} }, 1, how != noPeek}
}

func nothing() fragment { return fragment{func(next *state) *state { return next }, 0, true} }

func both(a, b fragment) fragment {
	return fragment{func(next *state) *state { return a.build(b.build(next)) }, a.states + b.states, a.mayBeEmpty && b.mayBeEmpty}
}

func (p *parser) either(a, b fragment) fragment {
	build := func(next *state) *state { return p.fork(a.build(next), b.build(next)) }
	return fragment{build, a.states + b.states + 1, a.mayBeEmpty || b.mayBeEmpty}
}

func (p *parser) alternatives() fragment {
	first := nothing()
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		first = both(first, p.repeats(p.atom()))
	}
	if p.skip("|") {
		return p.either(first, p.alternatives())
	}
	return first
}

func (p *parser) atom() fragment {
	from := p.rest
	var inside fragment
	switch {
	case p.skip("(?i:"):
		return p.wordsInAnyCase(from)
	case p.skip("(?="):
		inside = character(p.class(), peekIs)
	case p.skip("(?!"):
		inside = character(p.class(), peekIsNot)
	case p.skip("(?:"), !strings.HasPrefix(from, "(?") && p.skip("("):
		inside = p.alternatives()
	default:
		return character(p.class(), noPeek)
	}
	if !p.skip(")") {
		p.refuse(from)
	}
	return inside
}

// repeats reads what may follow an atom: ?, *, +, {n}, {n,} or {n,m}.
func (p *parser) repeats(atom fragment) fragment {
	const endless = -1
	from := p.rest
	least, most := 0, endless
	switch {
	case p.skip("?"):
		most = 1
	case p.skip("*"):
	case p.skip("+"):
		least = 1
	case p.skip("{"):
		count := func(digits string) int {
			n, err := strconv.ParseUint(digits, 10, 8)
			if err != nil {
				p.refuse(from)
			}
			return int(n)
		}
		counts, isClosed := p.until("}")
		low, high, isRange := strings.Cut(counts, ",")
		least = count(low)
		if !isRange {
			most = least
		} else if high != "" {
			most = count(high)
		}
		if !isClosed || most != endless && most < least {
			p.refuse(from)
		}
	default:
		return atom
	}
	if atom.mayBeEmpty || atom.states > maxStates { // engines differ on how often nothing repeats
		p.refuse(from)
		return atom
	}
	all := nothing()
	if most == endless {
		all.states = atom.states + 1
		all.build = func(next *state) *state {
			loop := p.fork(nil, next)
			loop.next = atom.build(loop)
			return loop
		}
	}
	for range most - least {
		all = p.either(both(atom, all), nothing())
	}
	for range least {
		all = both(atom, all)
	}
	return all
}

// wordsInAnyCase reads the rest of a group such as (?i:'s|'ll).
func (p *parser) wordsInAnyCase(from string) (all fragment) {
	words, isClosed := p.until(")")
	isPlain := !strings.ContainsFunc(words, func(r rune) bool { return r >= utf8.RuneSelf || !unicode.IsLetter(r) && r != '\'' && r != '|' })
	words = strings.ToLower(words)
	// Oniguruma also takes ß for ss, and ligatures for the other pairs.
	hasLigature := slices.ContainsFunc([]string{"ss", "st", "ff", "fi", "fl"}, func(pair string) bool { return strings.Contains(words, pair) })
	if !isClosed || !isPlain || hasLigature {
		p.refuse(from)
	}
	for i, word := range strings.Split(words, "|") {
		letters := nothing()
		for _, letter := range strings.Split(word, "") {
			letters = both(letters, character(func(r rune) bool { return strings.EqualFold(string(r), letter) }, noPeek))
		}
		if i > 0 {
			letters = p.either(all, letters)
		}
		all = letters
	}
	return all
}

// class reads anything that matches one character.
func (p *parser) class() class {
	from := p.rest
	if !p.skip("[") {
		if from == "" || strings.ContainsAny(from[:1], `()|?*+{.^$`) {
			p.refuse(from)
		}
		has, _ := p.member()
		return has
	}
	isNegated := p.skip("^")
	var members []class
	for p.err == nil && (len(members) == 0 || !p.skip("]")) {
		has, low := p.memberOfSet(from)
		if !strings.HasPrefix(p.rest, "-]") && p.skip("-") {
			_, high := p.memberOfSet(from)
			if low < 0 || high < low {
				p.refuse(from)
			}
			has = func(r rune) bool { return low <= r && r <= high }
		}
		members = append(members, has)
	}
	return func(r rune) bool {
		return isNegated != slices.ContainsFunc(members, func(has class) bool { return has(r) })
	}
}

// memberOfSet refuses the sets within sets, and their intersections, that Oniguruma has.
func (p *parser) memberOfSet(from string) (has class, only rune) {
	if p.rest == "" || p.rest[0] == '[' || p.rest[0] == ']' || strings.HasPrefix(p.rest, "&&") {
		p.refuse(from)
	}
	return p.member()
}

// member reads a character or an escape. If that stands for many characters, only is negative.
func (p *parser) member() (has class, only rune) {
	from := p.rest
	isEscaped := p.skip(`\`)
	only, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	control := strings.IndexRune("tnvfr", only)
	switch {
	case !isEscaped:
	case control >= 0:
		only = '\t' + rune(control)
	case strings.ContainsRune("sSdDpP", only):
		has := p.namedClass(unicode.ToLower(only), from)
		isNegated := unicode.IsUpper(only)
		return func(r rune) bool { return has(r) != isNegated }, -1
	case only >= utf8.RuneSelf || unicode.IsLetter(only) || unicode.IsDigit(only):
		p.refuse(from)
	}
	return func(r rune) bool { return r == only }, only
}

// namedClass reads the rest of \s, \d or \p{…}.
func (p *parser) namedClass(letter rune, from string) class {
	switch {
	case letter == 's':
		return unicode.IsSpace
	case letter == 'd':
		return category("Nd")
	case p.skip("{"):
		if name, isClosed := p.until("}"); isClosed && isCategory(name) {
			return category(name)
		}
	}
	p.refuse(from)
	return unicode.IsSpace // any class would do, now that the parse has failed
}
