// Package ast is the syntax tree of GLSL. As in Go's own tree, a type is an expression: only the checker
// can tell whether a[2] is an element or a type of array.
package ast

import "github.com/narrowfloat/narrow/internal/gpu/glsl/token"

// A Node is any part of the tree.
type Node interface{ Position() token.Pos }

// An Expr is an expression or a type.
type Expr = Node

// A Stmt is a statement, a declaration or an expression.
type Stmt = Node

// Expressions. The position of an operation is that of its operator.
type (
	// An Ident is a name.
	Ident struct {
		token.Pos
		Name string
	}
	// A Literal is a number, a string, true or false.
	Literal struct{ token.Token }
	// A Unary is an operator with one operand.
	Unary struct {
		token.Pos
		Op      string
		X       Expr
		Postfix bool
	}
	// A Binary is an operator with two operands, the comma included.
	Binary struct {
		token.Pos
		Op   string
		X, Y Expr
	}
	// An Assign is X = Y, or X Op= Y.
	Assign struct {
		token.Pos
		Op   string
		X, Y Expr
	}
	// A Conditional is Cond ? Then : Else.
	Conditional struct {
		token.Pos
		Cond, Then, Else Expr
	}
	// A Call is of a function, a constructor or a method.
	Call struct {
		token.Pos
		Callee Expr
		Args   []Expr
	}
	// An Index is X[Index]. The Index of an unsized array type is nil.
	Index struct {
		token.Pos
		X, Index Expr
	}
	// A Select is a member or a swizzle.
	Select struct {
		token.Pos
		X    Expr
		Name string
	}
	// A List is an initializer in braces.
	List struct {
		token.Pos
		Elems []Expr
	}
	// A Template is a type with parameters, such as vector<float, 8>.
	Template struct {
		token.Pos
		Name string
		Args []Expr
	}
	// A Struct defines a type. Its name may be empty.
	Struct struct {
		Ident
		Members []*Variables
	}
)

// A Qualifier is a word such as const, or one entry of a layout(...).
type Qualifier struct {
	Ident
	Layout bool
	Value  Expr // or nil
}

// An Attribute is one entry of a [[...]].
type Attribute struct {
	Ident
	Args []Expr
}

// A Declarator is one name in a declaration.
type Declarator struct {
	Ident
	Sizes []*Index // from left to right; their X is nil
	Init  Expr     // or nil
}

// Declarations.
type (
	// Variables declares any number of variables, members or parameters. If it has no Type, it sets defaults,
	// or qualifies names that are declared elsewhere.
	Variables struct {
		token.Pos
		Qualifiers []Qualifier
		Type       Expr
		Names      []Declarator
	}
	// An Interface is a block of uniform, buffer or shared variables.
	Interface struct {
		Struct
		Qualifiers []Qualifier
		Instance   *Declarator // or nil
	}
	// A Function is a definition or, with no Body, a prototype.
	Function struct {
		Ident
		Qualifiers []Qualifier
		Attributes []Attribute
		Result     Expr
		Params     []*Variables // each with one Declarator, whose name may be empty
		Body       *Block
	}
)

// Statements. An empty one is an empty Block.
type (
	// A Block is statements in braces.
	Block struct {
		token.Pos
		List []Stmt
	}
	// An If may have a nil Else.
	If struct {
		token.Pos
		Attributes []Attribute
		Cond       Expr
		Then, Else Stmt
	}
	// A Loop is a for, while or do statement. Init, Cond and Step may be nil.
	Loop struct {
		token.Pos
		Attributes []Attribute
		Init, Cond Stmt // expressions or declarations
		Step       Expr
		Body       Stmt
		TestLast   bool
	}
	// A Switch has its labels among the statements of its Body.
	Switch struct {
		token.Pos
		Attributes []Attribute
		Tag        Expr
		Body       *Block
	}
	// A Case is a label. The Value of default is nil.
	Case struct {
		token.Pos
		Value Expr
	}
	// A Jump is break, continue, discard or return.
	Jump struct {
		token.Pos
		Keyword string
		Value   Expr // or nil
	}
)
