// Package parse builds the syntax tree of a preprocessed shader.
package parse

import (
	"strconv"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

type parser struct {
	unit      *token.Unit
	log       *token.Log
	at        int // the index of the next token
	depth     int
	operators int // in this statement
}

// Unit returns the declarations of a shader. It leaves out each statement or declaration that has a syntax error.
func Unit(unit *token.Unit, log *token.Log) (list []ast.Stmt) {
	p := &parser{unit: unit, log: log}
	for p.peek(0).Kind != token.EOF {
		if p.accept(";") {
			continue
		}
		if p.is("}") {
			log.Errorf(p.take().Pos, `this "}" closes nothing`)
		} else if d := p.recovering(p.declaration); d != nil {
			list = append(list, d)
		}
	}
	return list
}

func (p *parser) peek(ahead int) *token.Token {
	return p.unit.Tokens.At(p.at + ahead)
}

func (p *parser) pos() token.Pos      { return p.peek(0).Pos }
func (p *parser) is(text string) bool { return p.peek(0).Text == text }

func (p *parser) take() *token.Token {
	t := p.peek(0)
	p.at++
	return t
}

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.at++
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(strconv.Quote(text))
	}
}

func (p *parser) name() ast.Ident {
	if !isName(p.peek(0)) {
		p.expected("a name")
	}
	t := p.take()
	return ast.Ident{Pos: t.Pos, Name: t.Text}
}

// abandon is the panic that ends a statement with a syntax error.
type abandon struct{}

func (p *parser) expected(what string) {
	t := p.peek(0)
	if why, ok := refused[t.Text]; ok {
		p.log.Errorf(t.Pos, "%s %s", t.Text, why)
	} else {
		p.log.Errorf(t.Pos, "expected %s, found %v", what, t)
	}
	panic(abandon{})
}

// recovering returns what parse does or, after a syntax error, skips the rest of the statement and returns nil.
func (p *parser) recovering(parse func() ast.Stmt) (s ast.Stmt) {
	start, depth := p.at, p.depth
	p.operators = 0
	finished := false
	defer func() {
		if finished {
			return
		}
		if r := recover(); r != (abandon{}) {
			panic(r)
		}
		p.depth = depth
		p.skipStatement(start)
	}()
	s = parse()
	finished = true
	return s
}

// skipStatement moves past the end of the statement that began at start, or to the brace that closes its block.
func (p *parser) skipStatement(start int) {
	failed, braces, brackets := p.at, 0, 0
	isFor := p.unit.Tokens.At(start).Text == "for"
	for p.at = start; p.peek(0).Kind != token.EOF; p.at++ {
		switch p.peek(0).Text {
		case "(":
			brackets++
		case ")":
			brackets--
		case "{":
			braces++
		case "}":
			if braces--; braces < 0 {
				return
			}
			if braces == 0 && p.at >= failed && p.peek(1).Text != "else" && p.peek(1).Text != ";" && p.peek(2).Text != ";" {
				p.at++
				return
			}
		case ";":
			if braces == 0 && p.at >= failed && (brackets <= 0 || !isFor) && p.peek(1).Text != "else" {
				p.at++
				return
			}
		}
	}
}

// enter and leave bracket whatever can contain itself.
func (p *parser) enter() {
	if p.depth++; p.depth > token.MaxNesting {
		p.log.Fatalf(p.pos(), "the source nests more than %d deep", token.MaxNesting)
	}
}

func (p *parser) leave() { p.depth-- }

// operator takes an operator that makes the tree deeper with no nesting, as in a+b+c.
func (p *parser) operator() *token.Token {
	if p.operators++; p.operators > token.MaxOperators {
		p.log.Fatalf(p.pos(), "the statement has more than %d operators", token.MaxOperators)
	}
	return p.take()
}
