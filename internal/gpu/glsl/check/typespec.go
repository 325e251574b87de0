package check

import (
	"math"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// typeErrorf reports an error, and returns the invalid type.
func (c *checker) typeErrorf(at ast.Node, format string, args ...any) *types.Type {
	return c.errorf(at, format, args...).Type
}

// namesType reports whether an expression is a type.
func (c *checker) namesType(x ast.Expr) bool {
	switch x := x.(type) {
	case *ast.Ident:
		if s := c.visible[x.Name]; s != nil {
			return s.typ != nil
		}
		return builtin.TypeNamed(x.Name).Type != nil
	case *ast.Index:
		return c.namesType(x.X)
	case *ast.Template:
		return true
	}
	return false
}

func (c *checker) typeOf(x ast.Expr) *types.Type {
	switch x := x.(type) {
	case *ast.Ident:
		if t := c.builtinType(x); t != nil {
			return t
		}
		s := c.visible[x.Name]
		if s == nil {
			return c.undeclared(x).Type
		}
		if s.typ != nil {
			return s.typ
		}
		return c.typeErrorf(x, "%s is not a type", x.Name)
	case *ast.Index:
		var sizes []*ast.Index
		for inner := x; inner != nil; inner, _ = inner.X.(*ast.Index) {
			sizes = append(sizes, inner)
		}
		slices.Reverse(sizes)
		return c.arrayOf(c.typeOf(sizes[0].X), sizes)
	case *ast.Template:
		return c.template(x)
	case *ast.Struct:
		t := c.structure(x, types.Layout{}, nil)
		c.declare(&symbol{Ident: x.Ident, typ: t})
		return t
	}
	return c.typeErrorf(x, "expected a type")
}

// arrayOf wraps t in arrays. The first size is the outermost.
func (c *checker) arrayOf(t *types.Type, sizes []*ast.Index) *types.Type {
	for _, x := range slices.Backward(sizes) {
		var n types.Size
		ok := true
		if x.Index != nil {
			n, ok = c.size(x.Index, "the length of an array", 1, token.MaxScalars)
		}
		switch {
		case !ok || t == types.Invalid:
			return types.Invalid
		case t == types.Void:
			return c.typeErrorf(x, "there are no arrays of void")
		}
		t = c.bounded(x, types.Array(t, n))
	}
	return t
}

// bounded returns t, if it is within the limits.
func (c *checker) bounded(at ast.Node, t *types.Type) *types.Type {
	switch {
	case t.Depth > token.MaxTypeDepth:
		return c.typeErrorf(at, "arrays and structures nest more than %d deep", token.MaxTypeDepth)
	case t.Scalars > token.MaxScalars:
		return c.typeErrorf(at, "the type holds more than %d scalars", token.MaxScalars)
	}
	return t
}

// size evaluates an integer that may be a specialization constant, whose default may then be too low.
func (c *checker) size(x ast.Expr, what string, low, high int64) (types.Size, bool) {
	e := c.value(x)
	switch {
	case anyInvalid(e):
	case !e.Fixed || !e.Type.IsInteger():
		c.errorf(x, "%s must be a constant integer", what)
	case e.Value.Int() > high || e.Op == ir.Constant && e.Value.Int() < low:
		c.errorf(x, "%s must be from %d to %d, not %v", what, low, high, e.Value)
	case e.Op == ir.Constant:
		return types.Size{N: int(e.Value.Int())}, true
	default:
		return types.Size{N: int(max(e.Value.Int(), 0)), Spec: e}, true
	}
	return types.Size{}, false
}

// integer evaluates an integer that cannot be specialized.
func (c *checker) integer(x ast.Expr, what string, low, high int64) (int, bool) {
	n, ok := c.size(x, what, low, high)
	if n.Spec != nil {
		c.errorf(x, "%s cannot be a specialization constant", what)
	}
	return n.N, ok && n.Spec == nil
}

func (c *checker) template(x *ast.Template) *types.Type {
	form, want := "vector<T, N>", 2
	switch x.Name {
	case "vector":
	case "coopmat":
		form, want = "coopmat<T, scope, rows, columns, use>", 5
		c.require(x, x.Name, builtin.CoopMatrix)
	default:
		return c.undeclared(&ast.Ident{Pos: x.Pos, Name: x.Name}).Type
	}
	if len(x.Args) != want {
		return c.typeErrorf(x, "expected %s", form)
	}
	elem := c.typeOf(x.Args[0])
	switch {
	case elem == types.Invalid:
		return elem
	case !elem.IsScalar() || x.Name == "coopmat" && elem.Has(types.HasBool|types.HasMX):
		return c.typeErrorf(x.Args[0], "%v cannot be the component of a %s", elem, x.Name)
	}
	valid := true
	parameter := func(i int, what string, low, high int64) types.Size {
		n, ok := c.size(x.Args[i], what, low, high)
		if e, isSpec := n.Spec.(*ir.Expr); isSpec && e.Type.Bits != 32 {
			n.Spec = c.convert(x, e, types.Uint)
		}
		valid = valid && ok
		return n
	}
	var t *types.Type
	if x.Name == "vector" {
		t = types.LongVector(elem, parameter(1, "the length of a vector", 1, token.MaxVector))
	} else {
		c.program.VulkanMemoryModel = true
		t = types.CoopMatrix(elem, types.CoopShape{
			Scope:   parameter(1, "the scope of a matrix", int64(spirv.ScopeWorkgroup), int64(spirv.ScopeSubgroup)),
			Rows:    parameter(2, "the number of rows", 1, math.MaxInt32),
			Columns: parameter(3, "the number of columns", 1, math.MaxInt32),
			Use:     parameter(4, "the use of a matrix", 0, int64(spirv.CooperativeMatrixUseMatrixAccumulatorKHR)),
		})
	}
	if !valid {
		return types.Invalid
	}
	return t
}

// structure returns the type of a structure or, given its layout and a function to qualify members, of a block.
func (c *checker) structure(x *ast.Struct, layout types.Layout, qualify func(*types.Field, *qualifiers, ast.Node)) *types.Type {
	var fields []types.Field
	seen, valid := map[string]bool{}, true
	for _, d := range x.Members {
		q, base := c.qualifiers(d.Qualifiers), c.typeOf(d.Type)
		if _, nested := d.Type.(*ast.Struct); nested && qualify != nil {
			c.errorf(d.Type, "a structure cannot be defined within a block")
		}
		for _, name := range d.Names {
			f := types.Field{Name: name.Name, Type: c.arrayOf(base, name.Sizes), Memory: q.memory}
			switch {
			case f.Type == types.Invalid:
				valid = false
				continue
			case seen[f.Name]:
				c.errorf(name, "%s is already a member", f.Name)
			case name.Init != nil:
				c.errorf(name.Init, "a member cannot have an initializer")
			case f.Type == types.Void:
				c.errorf(name, "%s cannot be void", f.Name)
				valid = false
			case f.Type.Has(types.HasOpaque):
				c.errorf(name, "%s cannot be a member: it is an image or a sampler", f.Name)
				valid = false
			case qualify != nil:
				qualify(&f, q, name)
			case f.Type.Has(types.HasUnsized):
				c.errorf(name, "the array %s needs a length", f.Name)
			default:
				c.allow(q, "a member of a structure", "precise")
			}
			seen[f.Name] = true
			fields = append(fields, f)
		}
	}
	if len(fields) > token.MaxMembers {
		return c.typeErrorf(x, "%s has more than %d members", x.Name, token.MaxMembers)
	}
	if !valid {
		return types.Invalid
	}
	return c.bounded(x, types.Struct(x.Name, fields, layout))
}
