package parse

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

// atDeclaration tells a declaration from an expression: in one, a name follows the type.
func (p *parser) atDeclaration() bool {
	if p.is("struct") || p.is("precision") || p.atQualifier() {
		return true
	}
	if !isName(p.peek(0)) {
		return false
	}
	start, operators := p.at, p.operators
	p.typeSpecifier()
	found := p.peek(0).Kind == token.Ident
	p.at, p.operators = start, operators
	return found
}

func (p *parser) declaration() ast.Stmt {
	attributes := p.attributes()
	d := &ast.Variables{Pos: p.pos()}
	if p.accept("precision") { // it has no effect
		p.qualifiers()
		p.name()
		p.expect(";")
		return d
	}
	d.Qualifiers = p.qualifiers()
	if d.Qualifiers != nil && !p.is("struct") {
		switch {
		case p.accept(";"):
			return d
		case p.peek(1).Text == "{":
			return p.interfaceBlock(d.Qualifiers)
		case p.peek(1).Text == ";" || p.peek(1).Text == ",":
			return p.declarators(d)
		}
	}
	d.Type = p.typeSpecifier()
	switch {
	case p.accept(";"):
		return d
	case p.peek(1).Text == "(":
		return p.function(&ast.Function{Ident: p.name(), Qualifiers: d.Qualifiers, Attributes: attributes, Result: d.Type})
	}
	return p.declarators(d)
}

func (p *parser) declarators(d *ast.Variables) *ast.Variables {
	for len(d.Names) == 0 || p.accept(",") {
		d.Names = append(d.Names, p.declarator(p.name()))
	}
	p.expect(";")
	return d
}

func (p *parser) declarator(name ast.Ident) ast.Declarator {
	d := ast.Declarator{Ident: name}
	for p.is("[") {
		d.Sizes = append(d.Sizes, p.index(nil))
	}
	if p.accept("=") {
		d.Init = p.initializer()
	}
	return d
}

func (p *parser) qualifiers() (list []ast.Qualifier) {
	for p.atQualifier() {
		t := p.take()
		if t.Text != "layout" {
			list = append(list, ast.Qualifier{Ident: ast.Ident{Pos: t.Pos, Name: t.Text}})
			continue
		}
		p.expect("(")
		for more := true; more; more = p.accept(",") {
			if p.peek(0).Kind != token.Ident {
				p.expected("a layout qualifier")
			}
			t := p.take()
			q := ast.Qualifier{Ident: ast.Ident{Pos: t.Pos, Name: strings.ToLower(t.Text)}, Layout: true}
			if p.accept("=") {
				q.Value = p.assignment()
			}
			list = append(list, q)
		}
		p.expect(")")
	}
	return list
}

func (p *parser) typeSpecifier() (t ast.Expr) {
	switch at := p.pos(); {
	case p.accept("struct"):
		s := &ast.Struct{Ident: ast.Ident{Pos: at}}
		if !p.is("{") {
			s.Ident = p.name()
		}
		s.Members = p.members()
		t = s
	case isName(p.peek(0)):
		t = p.nameOrTemplate()
	default:
		p.expected("a type")
	}
	for p.is("[") {
		t = p.index(t)
	}
	return t
}

func (p *parser) members() (list []*ast.Variables) {
	p.enter()
	defer p.leave()
	for p.expect("{"); len(list) == 0 || !p.accept("}"); {
		list = append(list, p.declarators(&ast.Variables{Pos: p.pos(), Qualifiers: p.qualifiers(), Type: p.typeSpecifier()}))
	}
	return list
}

func (p *parser) interfaceBlock(qualifiers []ast.Qualifier) *ast.Interface {
	block := &ast.Interface{Struct: ast.Struct{Ident: p.name(), Members: p.members()}, Qualifiers: qualifiers}
	if isName(p.peek(0)) {
		block.Instance = new(p.declarator(p.name()))
	}
	p.expect(";")
	return block
}

func (p *parser) function(f *ast.Function) *ast.Function {
	if p.expect("("); !p.emptyBrackets() {
		for len(f.Params) == 0 || p.accept(",") {
			param := &ast.Variables{Pos: p.pos(), Qualifiers: p.qualifiers(), Type: p.typeSpecifier()}
			name := ast.Ident{Pos: param.Pos}
			if p.peek(0).Kind == token.Ident {
				name = p.name()
			}
			param.Names = []ast.Declarator{p.declarator(name)}
			f.Params = append(f.Params, param)
		}
		p.expect(")")
	}
	f.Attributes = append(f.Attributes, p.attributes()...)
	if !p.accept(";") {
		f.Body = p.block()
	}
	return f
}

func (p *parser) attributes() (list []ast.Attribute) {
	for p.is("[") && p.peek(1).Text == "[" {
		p.at += 2
		for more := true; more; more = p.accept(",") {
			a := ast.Attribute{Ident: p.name()}
			if p.accept("(") {
				a.Args = p.arguments()
			}
			list = append(list, a)
		}
		p.expect("]")
		p.expect("]")
	}
	return list
}
