package layout

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/narrowfloat/narrow/internal/model/family"
)

// patterns match modules as ignore and targets do in compressed-tensors: by name, or from their start by the
// regular expression after "re:".
type patterns struct {
	names map[string]bool
	// A config may have an expression for each of thousands of modules, so they are filed by the text that a match must end in.
	byEnding map[string][]expression
	unread   []string // what only Python can compile
	hasClass bool
}

// An expression is compiled when it is first needed, which for most is never.
type expression func() *regexp.Regexp

func (e expression) matchesStartOf(module string) bool {
	place := e().FindStringIndex(module)
	return place != nil && place[0] == 0
}

func newPatterns(entries []string) *patterns {
	p := &patterns{names: map[string]bool{}, byEnding: map[string][]expression{}}
	for _, entry := range entries {
		text, isExpression := strings.CutPrefix(entry, "re:")
		if !isExpression {
			p.names[entry] = true
			p.hasClass = p.hasClass || entry != "" && unicode.IsUpper(rune(entry[0]))
			continue
		}
		ending, err := endingOf(text)
		if err != nil {
			p.unread = append(p.unread, entry)
			continue
		}
		p.byEnding[ending] = append(p.byEnding[ending], sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) }))
	}
	return p
}

// endingOf returns text, which may be empty, that every match of an expression has at the end of the name.
// The end of the word "experts" counts as one too, for an expression that goes on to take all that is below them.
func endingOf(text string) (string, error) {
	if start, isOfExperts := strings.CutSuffix(text, expertsWord+andBelow); isOfExperts {
		text = start + expertsWord + "$"
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil || tree.Op != syntax.OpConcat || tree.Sub[len(tree.Sub)-1].Op != syntax.OpEndText {
		return "", err
	}
	if last := tree.Sub[len(tree.Sub)-2]; last.Op == syntax.OpLiteral && last.Flags&syntax.FoldCase == 0 {
		return string(last.Rune), nil
	}
	return "", nil
}

func (p *patterns) match(module string) bool {
	if p.names[module] {
		return true
	}
	for name := module; ; {
		for i := range len(name) + 1 {
			if slices.ContainsFunc(p.byEnding[name[i:]], func(e expression) bool { return e.matchesStartOf(module) }) {
				return true
			}
		}
		at := strings.LastIndex(name, expertsWord+".")
		if at < 0 {
			return false
		}
		name = name[:at+len(expertsWord)]
	}
}

// matchLoaded also tries the names that the module may have once it is loaded.
func (p *patterns) matchLoaded(module string) bool {
	return slices.ContainsFunc(family.LoadedNames(module), p.match)
}

// matchPart is match for loaders that also look for a name within that of a module. It tries every run of whole words.
func (p *patterns) matchPart(module string) bool {
	for rest, more := module, true; more; _, rest, more = strings.Cut(rest, ".") {
		for end := range len(rest) + 1 {
			if (end == len(rest) || rest[end] == '.') && p.names[rest[:end]] {
				return true
			}
		}
	}
	return p.match(module)
}

// isOpen reports whether p may match modules that match does not find.
func (p *patterns) isOpen() bool { return p.hasClass || len(p.unread) > 0 }
