package parse

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
)

func (p *parser) expression() ast.Expr {
	x := p.assignment()
	for p.is(",") {
		x = &ast.Binary{Pos: p.operator().Pos, Op: ",", X: x, Y: p.assignment()}
	}
	return x
}

func (p *parser) assignment() ast.Expr {
	p.enter()
	defer p.leave()
	x := p.binary(1)
	switch t := p.peek(0); t.Text {
	case "?":
		p.take()
		c := &ast.Conditional{Pos: t.Pos, Cond: x, Then: p.expression()}
		p.expect(":")
		c.Else = p.assignment()
		return c
	case "=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^=":
		p.take()
		return &ast.Assign{Pos: t.Pos, Op: strings.TrimSuffix(t.Text, "="), X: x, Y: p.assignment()}
	}
	return x
}

func (p *parser) binary(lowest int) ast.Expr {
	x := p.unary()
	for token.Precedence(p.peek(0).Text) >= lowest {
		op := p.operator()
		x = &ast.Binary{Pos: op.Pos, Op: op.Text, X: x, Y: p.binary(token.Precedence(op.Text) + 1)}
	}
	return x
}

func (p *parser) unary() ast.Expr {
	switch t := p.peek(0); t.Text {
	case "+", "-", "!", "~", "++", "--":
		p.take()
		p.enter()
		defer p.leave()
		return &ast.Unary{Pos: t.Pos, Op: t.Text, X: p.unary()}
	}
	return p.postfix(p.primary())
}

func (p *parser) primary() ast.Expr {
	switch t := p.peek(0); {
	case t.Kind == token.Number || t.Kind == token.String || t.Text == "true" || t.Text == "false":
		return &ast.Literal{Token: *p.take()}
	case p.accept("("):
		x := p.expression()
		p.expect(")")
		return x
	case !isName(t):
		p.expected("an expression")
	}
	return p.nameOrTemplate()
}

func (p *parser) nameOrTemplate() ast.Expr {
	isTemplate := p.atTemplate()
	name := p.name()
	if !isTemplate {
		return &name
	}
	p.enter()
	defer p.leave()
	t := &ast.Template{Pos: name.Pos, Name: name.Name}
	for p.expect("<"); len(t.Args) == 0 || p.accept(","); {
		t.Args = append(t.Args, p.binary(token.Precedence(">")+1))
	}
	p.expect(">")
	return t
}

func (p *parser) postfix(x ast.Expr) ast.Expr {
	for {
		switch t := p.peek(0); t.Text {
		case "[":
			x = p.index(x)
		case "(":
			p.operator()
			x = &ast.Call{Pos: x.Position(), Callee: x, Args: p.arguments()}
		case ".":
			p.operator()
			name := p.name()
			x = &ast.Select{Pos: name.Pos, X: x, Name: name.Name}
		case "++", "--":
			x = &ast.Unary{Pos: p.operator().Pos, Op: t.Text, X: x, Postfix: true}
		default:
			return x
		}
	}
}

func (p *parser) index(x ast.Expr) *ast.Index {
	index := &ast.Index{Pos: p.operator().Pos, X: x}
	if !p.is("]") {
		index.Index = p.expression()
	}
	p.expect("]")
	return index
}

// arguments reads from after an opening bracket.
func (p *parser) arguments() (args []ast.Expr) {
	if p.emptyBrackets() {
		return nil
	}
	for len(args) == 0 || p.accept(",") {
		args = append(args, p.assignment())
	}
	p.expect(")")
	return args
}

// emptyBrackets takes ")" or "void)".
func (p *parser) emptyBrackets() bool {
	if p.peek(1).Text == ")" {
		p.accept("void")
	}
	return p.accept(")")
}

func (p *parser) initializer() ast.Expr {
	list := &ast.List{Pos: p.pos()}
	if !p.accept("{") {
		return p.assignment()
	}
	p.enter()
	defer p.leave()
	for !p.is("}") {
		if list.Elems = append(list.Elems, p.initializer()); !p.accept(",") {
			break
		}
	}
	p.expect("}")
	return list
}
