package preprocess

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

type macro struct {
	params map[string]int // nil if the macro takes no brackets
	body   []token.Token
	active bool // being expanded
}

// An expansion is tokens to be read before the rest of the file.
type expansion struct {
	tokens []token.Token
	macro  *macro // that made them, if any
}

func (p *preprocessor) defineNumber(name, digits string) {
	p.macros[name] = &macro{body: []token.Token{{Kind: token.Number, Text: digits}}}
}

// ownMacroName reports whether a shader may define or undefine t, and logs why not.
func (p *preprocessor) ownMacroName(t token.Token) bool {
	switch {
	case t.Kind != token.Ident:
		p.log.Errorf(t.Pos, "expected the name of a macro, found %v", t)
	case strings.HasPrefix(t.Text, "GL_") || slices.Contains([]string{"defined", "__LINE__", "__FILE__", "__VERSION__"}, t.Text):
		p.log.Errorf(t.Pos, "the macro name %s is reserved", t.Text)
	default:
		return true
	}
	return false
}

func (p *preprocessor) define(l line) {
	name, m := l[0], &macro{}
	if !p.ownMacroName(name) {
		return
	}
	if l = l[1:]; l[0].Text == "(" && !l[0].Spaced {
		if m.params, l = p.parameters(l[1:]); l == nil {
			return
		}
	}
	m.body = l[:len(l)-1]
	if n := len(m.body); n > 0 && (m.body[0].Text == "##" || m.body[n-1].Text == "##") {
		p.log.Errorf(name.Pos, "## needs a token on each side")
		return
	}
	if old := p.macros[name.Text]; old != nil && !old.equal(m) {
		p.log.Errorf(name.Pos, "the macro %s already has another definition", name.Text)
	}
	p.macros[name.Text] = m
}

func (m *macro) equal(other *macro) bool {
	return (m.params == nil) == (other.params == nil) && maps.Equal(m.params, other.params) &&
		slices.EqualFunc(m.body, other.body, func(a, b token.Token) bool { return a.Text == b.Text })
}

// parameters reads up to a closing bracket. The rest is nil after an error.
func (p *preprocessor) parameters(l line) (params map[string]int, rest line) {
	params = map[string]int{}
	if l[0].Text == ")" {
		return params, l[1:]
	}
	for ; ; l = l[2:] {
		if _, repeated := params[l[0].Text]; repeated || l[0].Kind != token.Ident {
			p.log.Errorf(l[0].Pos, "expected a new name for a parameter, found %v", l[0])
			return nil, nil
		}
		params[l[0].Text] = len(params)
		switch l[1].Text {
		case ")":
			return params, l[2:]
		case ",":
		default:
			p.log.Errorf(l[1].Pos, `expected "," or ")", found %v`, l[1])
			return nil, nil
		}
	}
}

// unexpanded returns the next token, even if it names a macro.
func (p *preprocessor) unexpanded() token.Token {
	for n := len(p.pending); n > 0; n-- {
		e := &p.pending[n-1]
		if len(e.tokens) > 0 {
			t := e.tokens[0]
			e.tokens = e.tokens[1:]
			return t
		}
		if e.macro != nil {
			e.macro.active = false
		}
		p.pending = p.pending[:n-1]
	}
	return p.fromFile()
}

func (p *preprocessor) unread(tokens ...token.Token) {
	p.pending = append(p.pending, expansion{tokens: tokens})
}

// next returns the next token after expansion.
func (p *preprocessor) next() token.Token {
	for {
		t := p.unexpanded()
		if t.Kind != token.Ident || t.Final {
			return t
		}
		m := p.macros[t.Text]
		switch {
		case m == nil:
			return t
		case m.active:
			t.Final = true
			return t
		case t.Text == "__LINE__":
			t.Kind, t.Text = token.Number, strconv.Itoa(int(t.Line))
			return t
		case t.Text == "__FILE__":
			t.Kind, t.Text = token.Number, p.file().number
			return t
		}
		var args [][]token.Token
		if m.params != nil {
			if open := p.unexpanded(); open.Text != "(" {
				p.unread(open)
				return t
			}
			var ok bool
			if args, ok = p.arguments(t, len(m.params)); !ok {
				continue
			}
		}
		tokens := p.substitute(t, m, args)
		m.active = true
		p.pending = append(p.pending, expansion{tokens, m})
	}
}

func (p *preprocessor) spend(at token.Pos, tokens int) {
	if p.expanded += tokens; p.expanded > token.MaxTokens {
		p.log.Fatalf(at, "macros expand to more than %d tokens", token.MaxTokens)
	}
}

// arguments reads a call of a macro, from after its opening bracket.
func (p *preprocessor) arguments(name token.Token, want int) (args [][]token.Token, ok bool) {
	var arg []token.Token
	for depth := 1; depth > 0; {
		t := p.unexpanded()
		p.spend(name.Pos, 1)
		switch {
		case t.Kind == token.EOF || t.Kind == token.Newline:
			p.unread(t)
			p.log.Errorf(name.Pos, "the call of the macro %s never ends", name.Text)
			return nil, false
		case t.Text == "(":
			depth++
		case t.Text == ")":
			depth--
		}
		if depth == 0 || depth == 1 && t.Text == "," {
			args, arg = append(args, arg), nil
		} else {
			arg = append(arg, t)
		}
	}
	if want == 0 && len(args) == 1 && args[0] == nil {
		return nil, true
	}
	if len(args) != want {
		p.log.Errorf(name.Pos, "the macro %s takes %d arguments, not %d", name.Text, want, len(args))
	}
	return args, len(args) == want
}

// substitute returns the body of a macro, with the arguments in place and tokens pasted.
func (p *preprocessor) substitute(name token.Token, m *macro, args [][]token.Token) []token.Token {
	out := make([]token.Token, 0, len(m.body))
	expanded := make([][]token.Token, len(args))
	operand := 0 // where in out the left side of a ## would start
	p.spend(name.Pos, 1)
	for i, t := range m.body {
		if t.Text == "##" {
			continue
		}
		t.Pos = name.Pos
		piece := []token.Token{t}
		pasted := i > 0 && m.body[i-1].Text == "##"
		if n, ok := m.params[t.Text]; ok {
			if piece = args[n]; !pasted && (i+1 == len(m.body) || m.body[i+1].Text != "##") {
				if expanded[n] == nil {
					expanded[n] = p.expandAll(name.Pos, args[n], p.next)
				}
				piece = expanded[n]
			}
		}
		p.spend(name.Pos, max(len(piece), 1))
		if !pasted {
			operand = len(out)
		} else if len(piece) > 0 && len(out) > operand {
			p.paste(&out[len(out)-1], piece[0])
			piece = piece[1:]
		}
		out = append(out, piece...)
	}
	return out
}

func (p *preprocessor) paste(left *token.Token, right token.Token) {
	text := left.Text + right.Text
	switch kind, n := classify(text); {
	case len(text) > token.MaxTokenBytes:
		p.log.Fatalf(left.Pos, "the token is longer than %d bytes", token.MaxTokenBytes)
	case n < len(text):
		p.log.Errorf(left.Pos, "pasting %v and %v does not make one token", *left, right)
	default:
		left.Kind, left.Text, left.Final = kind, text, false
	}
}

// expandAll expands tokens as if nothing followed them. The result is not nil.
func (p *preprocessor) expandAll(at token.Pos, tokens []token.Token, next func() token.Token) []token.Token {
	if p.depth++; p.depth > token.MaxMacroDepth {
		p.log.Fatalf(at, "macro calls nest more than %d deep", token.MaxMacroDepth)
	}
	p.unread(token.Token{Pos: at, Kind: token.Newline})
	p.unread(tokens...)
	out := []token.Token{}
	for t := next(); t.Kind != token.Newline; t = next() {
		out = append(out, t)
	}
	p.depth--
	return out
}

// expandLine expands the macros of a directive, and answers each "defined".
func (p *preprocessor) expandLine(l line) line {
	end := l[len(l)-1]
	return append(p.expandAll(end.Pos, l[:len(l)-1], p.nextInDirective), end)
}

func (p *preprocessor) nextInDirective() token.Token {
	t := p.next()
	if t.Text != "defined" {
		return t
	}
	name := p.unexpanded()
	bracketed := name.Text == "("
	if bracketed {
		name = p.unexpanded()
	}
	t.Kind, t.Text = token.Number, strconv.FormatInt(truth(p.macros[name.Text] != nil), 10)
	if name.Kind != token.Ident {
		p.log.Errorf(name.Pos, "expected the name of a macro, found %v", name)
		p.unread(name)
	} else if bracketed {
		if end := p.unexpanded(); end.Text != ")" {
			p.log.Errorf(end.Pos, `expected ")", found %v`, end)
			p.unread(end)
		}
	}
	return t
}
