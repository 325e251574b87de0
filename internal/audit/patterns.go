package audit

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// patterns match modules as ignore and targets do in compressed-tensors: by name, or from their start by the
// regular expression after "re:".
type patterns struct {
	names map[string]bool
	// A config may have an expression for each of thousands of modules, so they are filed by the text that a match must end in.
	byEnding map[string][]*regexp.Regexp
	unread   []string // what only Python can compile
	hasClass bool
}

func newPatterns(entries []string) *patterns {
	p := &patterns{names: map[string]bool{}, byEnding: map[string][]*regexp.Regexp{}}
	for _, entry := range entries {
		text, isExpression := strings.CutPrefix(entry, "re:")
		if !isExpression {
			p.names[entry] = true
			p.hasClass = p.hasClass || entry != "" && unicode.IsUpper(rune(entry[0]))
			continue
		}
		ending, err := endingOf(text)
		var expression *regexp.Regexp
		if err == nil {
			expression, err = regexp.Compile("^(?:" + text + ")")
		}
		if err != nil {
			p.unread = append(p.unread, entry)
			continue
		}
		p.byEnding[ending] = append(p.byEnding[ending], expression)
	}
	return p
}

// endingOf returns text, which may be empty, that every match of an expression has at the end of the name.
func endingOf(expression string) (string, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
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
	for i := range len(module) + 1 {
		if slices.ContainsFunc(p.byEnding[module[i:]], func(e *regexp.Regexp) bool { return e.MatchString(module) }) {
			return true
		}
	}
	return false
}

// renamings are how transformers changes the start of a module's name when it loads a multimodal model.
var renamings = [][2]string{
	{"", ""}, {"", "model."}, {"model.", ""}, {"language_model.", ""},
	{"language_model.model.", "model.language_model."}, {"model.", "model.language_model."},
}

// matchLoaded also tries the names that the module may have once it is loaded.
func (p *patterns) matchLoaded(module string) bool {
	return slices.ContainsFunc(renamings, func(r [2]string) bool {
		rest, ok := strings.CutPrefix(module, r[0])
		return ok && p.match(r[1]+rest)
	})
}

// isOpen reports whether p may match modules that match does not find.
func (p *patterns) isOpen() bool { return p.hasClass || len(p.unread) > 0 }
