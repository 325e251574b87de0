package check

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// expr checks an expression, which may be void or a place that cannot be read.
func (c *checker) expr(x ast.Expr) *ir.Expr {
	switch x := x.(type) {
	case *ast.Ident:
		return c.name(x)
	case *ast.Literal:
		return c.literal(x)
	case *ast.Unary:
		return c.unary(x)
	case *ast.Binary:
		if x.Op == "," {
			first, second := c.expr(x.X), c.expr(x.Y)
			if second.Type != types.Void {
				second = c.readable(x.Y, second)
			}
			return &ir.Expr{Op: ir.Sequence, Type: second.Type, Args: []*ir.Expr{first, second}}
		}
		return c.binary(x, x.Op, c.value(x.X), c.value(x.Y))
	case *ast.Assign:
		return c.assign(x, x.Op, c.expr(x.X), c.value(x.Y))
	case *ast.Conditional:
		return c.conditional(x)
	case *ast.Call:
		return c.call(x)
	case *ast.Index:
		return c.index(x)
	case *ast.Select:
		return c.selector(x)
	}
	return c.errorf(x, "expected a value, found a type")
}

// value checks an expression whose value is needed.
func (c *checker) value(x ast.Expr) *ir.Expr { return c.readable(x, c.expr(x)) }

func (c *checker) readable(at ast.Node, e *ir.Expr) *ir.Expr {
	switch {
	case e.Type == types.Void:
		return c.errorf(at, "this is void, and has no value")
	case e.Type.Has(types.HasBlock | types.HasUnsized):
		return c.errorf(at, "a block or an unsized array has no value as a whole")
	case e.Type.Has(types.HasOpaque):
		return c.errorf(at, "an image or a sampler can only be indexed, or passed to a function")
	case accessOf(e)&types.WriteOnly != 0:
		return c.errorf(at, "cannot read memory that is writeonly")
	}
	return e
}

// accessOf returns the qualifiers of a place. Those of a variable that holds a reference are for what it points to.
func accessOf(e *ir.Expr) types.Memory {
	if e.Var == nil || e.Var.Storage == spirv.StorageClassFunction || e.Var.Storage == spirv.StorageClassPrivate {
		return 0
	}
	return e.Memory
}

// writable reports whether e is a place that can be stored to, and logs why not.
func (c *checker) writable(at ast.Node, e *ir.Expr) bool {
	switch {
	case anyInvalid(e):
	case e.Fixed || e.Var != nil && e.Var.Constant:
		c.errorf(at, "cannot write to a constant")
	case e.Var == nil || e.Type.Has(types.HasOpaque):
		c.errorf(at, "cannot write to this: it is not a variable")
	case accessOf(e)&types.ReadOnly != 0:
		c.errorf(at, "cannot write to memory that is readonly, uniform or an input")
	case e.Type.Has(types.HasBlock | types.HasUnsized):
		c.errorf(at, "cannot write to a block or an unsized array as a whole")
	case e.Op == ir.Swizzle && len(slices.Compact(slices.Sorted(slices.Values(e.Indices)))) < len(e.Indices):
		c.errorf(at, "cannot write to a swizzle that repeats a component")
	default:
		e.Var.Written = true
		return true
	}
	return false
}

// part returns an expression for a part of whole, which is a place if whole is.
func part(op ir.Op, t *types.Type, whole *ir.Expr, indices ...int) *ir.Expr {
	return &ir.Expr{Op: op, Type: t, Args: []*ir.Expr{whole}, Indices: indices, Var: whole.Var, Memory: whole.Memory}
}

func (c *checker) member(at ast.Node, whole *ir.Expr, i int) *ir.Expr {
	if whole.Op == ir.Swizzle {
		whole, i = whole.Args[0], whole.Indices[i]
	}
	e := part(ir.Member, whole.Type.Member(i), whole, i)
	if whole.Type.Kind == types.KindStruct {
		e.Memory |= whole.Type.Fields[i].Memory
		c.notePrecise(e.Memory)
	}
	return c.fold(at, e)
}

func (c *checker) index(x *ast.Index) *ir.Expr {
	whole := c.expr(x.X)
	if x.Index == nil {
		return c.errorf(x, "expected an index")
	}
	index, t := c.value(x.Index), whole.Type
	switch {
	case anyInvalid(whole, index):
		return invalid
	case !index.Type.IsInteger():
		return c.errorf(x.Index, "an index must be an integer, not %v", index.Type)
	case t.Kind == types.KindReference:
		return c.binary(x, "+", c.readable(x, whole), index)
	case t.Kind < types.KindVector || t.Kind > types.KindArray:
		return c.errorf(x, "%v cannot be indexed", t)
	case t.Implicit && index.Op != ir.Constant:
		return c.errorf(x.Index, "an array that is declared with no length takes only constant indices")
	case index.Op == ir.Constant:
		i, sized := index.Value.Int(), t.Len.N > 0 && t.Len.Spec == nil
		if t.Implicit && i >= 0 && i < token.MaxScalars/t.Elem.Scalars {
			t.Len.N = max(t.Len.N, int(i)+1)
		}
		if i < 0 || sized && i >= int64(t.Len.N) {
			return c.errorf(x.Index, "the index %v is out of range for %v", index.Value, t)
		}
		if sized {
			return c.member(x, whole, int(i))
		}
	}
	if index.Type.Bits < 32 { // SPIR-V takes every index as signed
		index = c.convert(x, index, types.Int)
	}
	if whole.Op == ir.Swizzle {
		components := make([]*ir.Expr, len(whole.Indices))
		for i, n := range whole.Indices {
			components[i] = number(types.Int, n)
		}
		table := c.fold(x, &ir.Expr{Op: ir.Construct, Type: t.With(types.Int), Args: components})
		whole, index = whole.Args[0], &ir.Expr{Op: ir.Index, Type: types.Int, Args: []*ir.Expr{table, index}}
	}
	e := part(ir.Index, t.Elem, whole)
	e.Args = append(e.Args, index)
	e.Memory |= index.Memory & types.NonUniform
	return e
}

func (c *checker) selector(x *ast.Select) *ir.Expr {
	whole := c.expr(x.X)
	if whole.Type.Kind == types.KindReference {
		whole = c.dereference(x, c.readable(x, whole))
	}
	switch t := whole.Type; {
	case t == types.Invalid:
		return invalid
	case t.IsScalar() || t.Kind == types.KindVector && !t.Long:
		return c.swizzle(x, whole)
	case t.Long:
		return c.errorf(x, "%v has no swizzles; use an index", t)
	}
	i, ok := whole.Type.Field(x.Name)
	if !ok {
		return c.errorf(x, "%v has no member %s", whole.Type, x.Name)
	}
	return c.member(x, whole, i)
}

func (c *checker) dereference(at ast.Node, reference *ir.Expr) *ir.Expr {
	switch {
	case anyInvalid(reference):
		return invalid
	case reference.Type.Elem == nil:
		return c.errorf(at, "the block of %v is not yet defined", reference.Type)
	}
	return &ir.Expr{
		Op: ir.Deref, Type: reference.Type.Elem, Args: []*ir.Expr{reference},
		Var: &ir.Variable{Storage: spirv.StorageClassPhysicalStorageBuffer}, Memory: reference.Memory &^ accessOf(reference),
	}
}

func (c *checker) swizzle(x *ast.Select, whole *ir.Expr) *ir.Expr {
	var indices []int
	for _, letters := range []string{"xyzw", "rgba", "stpq"} {
		if letters = letters[:whole.Type.Scalars]; len(x.Name) <= 4 && strings.Trim(x.Name, letters) == "" {
			for _, letter := range x.Name {
				indices = append(indices, strings.IndexRune(letters, letter))
			}
		}
	}
	switch {
	case indices == nil:
		return c.errorf(x, "%v has no components %s", whole.Type, x.Name)
	case whole.Type.IsScalar() && len(indices) == 1:
		return whole
	case len(indices) == 1:
		return c.member(x, whole, indices[0])
	}
	t := types.Vector(whole.Type.Scalar(), len(indices))
	if whole.Type.IsScalar() {
		return c.splat(x, t, c.readable(x, whole))
	}
	if whole.Op == ir.Swizzle {
		for i, n := range indices {
			indices[i] = whole.Indices[n]
		}
		whole = whole.Args[0]
	}
	return c.fold(x, part(ir.Swizzle, t, whole, indices...))
}

// method checks x.length(), the only one that there is.
func (c *checker) method(x *ast.Call, callee *ast.Select) *ir.Expr {
	whole := c.expr(callee.X)
	switch t := whole.Type; {
	case t == types.Invalid:
		return invalid
	case callee.Name != "length" || x.Args != nil || t.Kind < types.KindVector || t.Kind > types.KindArray:
		return c.errorf(callee, "%v has no method %s with these arguments", t, callee.Name)
	case t.Len.Spec != nil:
		return c.convert(x, t.Len.Spec.(*ir.Expr), types.Int)
	case t.Len.N > 0 && !t.Implicit:
		return number(types.Int, t.Len.N)
	case t.Implicit || t.Has(types.HasBlock) || t.Unsized() && whole.Var.Storage != spirv.StorageClassStorageBuffer:
		return c.errorf(callee, "the length of this array is not known even at run time")
	}
	return &ir.Expr{Op: ir.Length, Type: types.Int, Args: []*ir.Expr{whole}}
}
