package parse

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

func (p *parser) block() *ast.Block {
	b := &ast.Block{Pos: p.pos()}
	for p.expect("{"); !p.accept("}"); {
		if p.peek(0).Kind == token.EOF {
			p.log.Errorf(p.pos(), `expected "}" to close the block of line %d, found %v`, b.Line, p.peek(0))
			break
		}
		if s := p.recovering(p.statement); s != nil {
			b.List = append(b.List, s)
		}
	}
	return b
}

func (p *parser) statement() ast.Stmt {
	p.enter()
	defer p.leave()
	attributes := p.attributes()
	at := p.pos()
	switch {
	case p.accept("if"):
		s := &ast.If{Pos: at, Attributes: attributes, Cond: p.bracketed(), Then: p.statement()}
		if p.accept("else") {
			s.Else = p.statement()
		}
		return s
	case p.accept("switch"):
		return &ast.Switch{Pos: at, Attributes: attributes, Tag: p.bracketed(), Body: p.block()}
	case p.is("for") || p.is("while") || p.is("do"):
		return p.loop(&ast.Loop{Pos: at, Attributes: attributes})
	case attributes != nil:
		p.expected("a loop, if or switch after the attribute")
	case p.is("{"):
		return p.block()
	case p.is("case") || p.is("default"):
		s := &ast.Case{Pos: at}
		if p.take().Text == "case" {
			s.Value = p.expression()
		}
		p.expect(":")
		return s
	case p.is("break") || p.is("continue") || p.is("discard") || p.is("return"):
		s := &ast.Jump{Pos: at, Keyword: p.take().Text}
		if s.Keyword == "return" && !p.is(";") {
			s.Value = p.expression()
		}
		p.expect(";")
		return s
	}
	return p.simpleStatement()
}

func (p *parser) simpleStatement() ast.Stmt {
	switch at := p.pos(); {
	case p.accept(";"):
		return &ast.Block{Pos: at}
	case p.atDeclaration():
		return p.declaration()
	}
	x := p.expression()
	p.expect(";")
	return x
}

func (p *parser) bracketed() ast.Expr {
	p.expect("(")
	x := p.expression()
	p.expect(")")
	return x
}

func (p *parser) loop(s *ast.Loop) *ast.Loop {
	keyword := p.take().Text
	if keyword == "do" {
		s.Body, s.TestLast = p.statement(), true
		p.expect("while")
		s.Cond = p.bracketed()
		p.expect(";")
		return s
	}
	p.expect("(")
	if keyword == "while" {
		s.Cond = p.condition()
	} else {
		if s.Init = p.simpleStatement(); !p.is(";") {
			s.Cond = p.condition()
		}
		if p.expect(";"); !p.is(")") {
			s.Step = p.expression()
		}
	}
	p.expect(")")
	s.Body = p.statement()
	return s
}

func (p *parser) condition() ast.Stmt {
	if !p.atDeclaration() {
		return p.expression()
	}
	d := &ast.Variables{Pos: p.pos(), Qualifiers: p.qualifiers(), Type: p.typeSpecifier()}
	name := p.name()
	p.expect("=")
	d.Names = []ast.Declarator{{Ident: name, Init: p.initializer()}}
	return d
}
