package model

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Pattern selects tensors by name. It is a glob for a whole name or, after "re:", a regular expression as
// llm-compressor has them: matched from the start, against the name of the tensor or of its layer.
type Pattern struct {
	text       string
	glob       string
	expression *regexp.Regexp
	literal    string // is part of every name that matches; it may be ""
}

// A tensor's name is no path, so slashes are hidden from path.Match, whose * would stop at one.
// It also lacks the shell's spelling of a negated class.
var globSyntax = strings.NewReplacer("/", "\x00", `\[`, `\[`, "[!", "[^")

// ParsePattern fails only for a regular expression. A glob with bad syntax may still be the name of a tensor.
func ParsePattern(text string) (Pattern, error) {
	source, isExpression := strings.CutPrefix(text, "re:")
	if !isExpression {
		return Pattern{text: text, glob: globSyntax.Replace(text), literal: literalOfGlob(text)}, nil
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return Pattern{}, err
	}
	expression, err := regexp.Compile(`^(?:` + source + `)`)
	return Pattern{text: text, expression: expression, literal: literalOf(tree)}, err
}

func longest(texts []string) string {
	return slices.MaxFunc(append(texts, ""), func(a, b string) int { return cmp.Compare(len(a), len(b)) })
}

// literalOfGlob looks no further than the first class or escape.
func literalOfGlob(glob string) string {
	glob = glob[:strings.IndexAny(glob+"[", `[\`)]
	return longest(strings.FieldsFunc(glob, func(r rune) bool { return r == '*' || r == '?' }))
}

func literalOf(tree *syntax.Regexp) string {
	var parts []string
	switch tree.Op {
	case syntax.OpLiteral:
		if text := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !strings.ContainsRune(text, utf8.RuneError) {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range tree.Sub {
			parts = append(parts, literalOf(part))
		}
	default:
	}
	return longest(parts)
}

// Matches reports whether the pattern selects a name. A name always matches itself, brackets and all.
func (p Pattern) Matches(name string) bool {
	if p.expression != nil {
		layer, isWeight := strings.CutSuffix(name, ".weight")
		return name == p.text || p.expression.MatchString(name) || isWeight && p.expression.MatchString(layer)
	}
	matched, _ := path.Match(p.glob, strings.ReplaceAll(name, "/", "\x00"))
	return matched || name == p.text
}

// Match reports, for each tensor, whether one of the patterns selects it.
// A pattern that selects nothing is an error, which names the flag that it came from.
func (m *Model) Match(flag string, patterns ...string) ([]bool, error) {
	matched := make([]bool, len(m.Tensors))
	selector := m.Selector()
	for _, text := range patterns {
		indexes, err := selector.SelectSome(flag, text)
		if err != nil {
			return nil, err
		}
		for _, i := range indexes {
			matched[i] = true
		}
	}
	return matched, nil
}

// Unmatched returns the error for a pattern that selects no tensor.
func (m *Model) Unmatched(flag string, p Pattern) error {
	if _, err := path.Match(p.glob, ""); err != nil {
		return fmt.Errorf("%s %q: %w", flag, p.text, err)
	}
	wider, rule := "*"+strings.Trim(p.text, "*")+"*", "a pattern must match a whole name"
	if p.expression != nil {
		wider, rule = "re:.*"+strings.TrimPrefix(p.text, "re:"), "an expression must match from the start of a name"
	}
	hint := "`narrow info` lists the names"
	other, err := ParsePattern(wider)
	if err == nil && p.text != "" && slices.ContainsFunc(m.Tensors, func(t *Tensor) bool { return other.Matches(t.Name) || slices.ContainsFunc(m.namesOf(t), other.Matches) }) {
		hint = fmt.Sprintf("%s, as %q would", rule, wider)
	}
	return fmt.Errorf("%s: %s %q matches no tensor; %s", m.Path, flag, p.text, hint)
}
