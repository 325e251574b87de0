package check

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// coerce converts e implicitly.
func (c *checker) coerce(at ast.Node, e *ir.Expr, t *types.Type) *ir.Expr {
	switch {
	case anyInvalid(e) || t == types.Invalid:
		return invalid
	case !types.Converts(e.Type, t):
		return c.errorf(at, "cannot use %v as %v", e.Type, t)
	}
	return c.convert(at, e, t)
}

// convert changes the components of e, which is known to be allowed.
func (c *checker) convert(at ast.Node, e *ir.Expr, t *types.Type) *ir.Expr {
	if types.Equal(e.Type, t) && e.Type.Long == t.Long {
		return e
	}
	return c.fold(at, &ir.Expr{Op: ir.Convert, Type: t, Args: []*ir.Expr{e}})
}

// explicit gives e components of another type, as a constructor does.
func (c *checker) explicit(at ast.Node, e *ir.Expr, to *types.Type) *ir.Expr {
	switch from := e.Type.Scalar(); {
	case from == to:
		return e
	case from == types.Bool && to.Has(types.HasNarrow) || to == types.Bool && from.Has(types.HasNarrow):
		return c.errorf(at, "%v does not convert to %v", from, to)
	case to.Has(types.HasMX) && e.Op != ir.Constant:
		return c.errorf(at, "%v can be made only from bits, or from a constant that cannot be specialized", to)
	case from.Has(types.HasMX) && to.Kind != types.KindFloat:
		return c.errorf(at, "%v converts only to other float types, not to %v", from, to)
	}
	return c.convert(at, e, e.Type.With(to))
}

func (c *checker) splat(at ast.Node, t *types.Type, scalar *ir.Expr) *ir.Expr {
	return c.fold(at, &ir.Expr{Op: ir.Splat, Type: t, Args: []*ir.Expr{scalar}})
}

func (c *checker) construct(x *ast.Call, t *types.Type) *ir.Expr {
	if t.Kind == types.KindOpaque {
		return c.combine(x, t)
	}
	args := make([]*ir.Expr, len(x.Args))
	for i, arg := range x.Args {
		args[i] = c.value(arg)
	}
	switch {
	case t == types.Invalid || anyInvalid(args...):
		return invalid
	case t == types.Void || len(args) == 0:
	case t.IsAggregate():
		if !t.Unsized() && len(args) != t.Members() {
			return c.errorf(x, "%v needs %d values, not %d", t, t.Members(), len(args))
		}
		return c.composite(x, t, args, x.Args)
	case len(args) == 1 && (t.Kind == types.KindReference || args[0].Type.Kind == types.KindReference):
		return c.castReference(x, t, args[0])
	case t.Kind == types.KindCoopMatrix || t.Len.Spec != nil:
		if len(args) == 1 {
			return c.constructWhole(x, t, args[0])
		}
	case t.IsBasic():
		return c.constructBasic(x, t, args)
	}
	return c.errorf(x, "cannot make %v from (%s)", t, typeList(args))
}

// composite makes a value from one expression for each member.
func (c *checker) composite(at ast.Node, t *types.Type, members []*ir.Expr, places []ast.Expr) *ir.Expr {
	switch {
	case anyInvalid(members...):
		return invalid
	case t.Len.Spec != nil:
		return c.errorf(at, "the members of %v cannot be listed, since its length can be specialized", t)
	case len(members) > spirv.MaxArgs:
		return c.errorf(at, "SPIR-V cannot list more than %d members", spirv.MaxArgs)
	case t.Has(types.HasUnsized):
		elem := t.Elem
		if fits(members[0].Type, elem) {
			elem = members[0].Type
		}
		if t = c.bounded(at, types.Array(elem, types.Size{N: len(members)})); t == types.Invalid {
			return invalid
		}
	}
	for i, e := range members {
		members[i] = c.coerce(places[i], e, t.Member(i))
	}
	return c.fold(at, &ir.Expr{Op: ir.Construct, Type: t, Args: members})
}

func (c *checker) castReference(at ast.Node, t *types.Type, e *ir.Expr) *ir.Expr {
	other := t
	if t.Kind == types.KindReference {
		other = e.Type
	}
	switch {
	case other.Kind == types.KindReference || other == types.Uint64:
	case types.Equal(other, types.Vector(types.Uint, 2)):
		c.require(at, "a cast between a reference and uvec2", builtin.ReferenceUvec2)
	default:
		return c.errorf(at, "cannot make %v from %v: an address is uint64_t or uvec2", t, e.Type)
	}
	return &ir.Expr{Op: ir.Convert, Type: t, Args: []*ir.Expr{e}}
}

// constructWhole makes a type whose components cannot be listed.
func (c *checker) constructWhole(at ast.Node, t *types.Type, e *ir.Expr) *ir.Expr {
	switch from := e.Type; {
	case from.IsScalar():
		return c.splat(at, t, c.explicit(at, e, t.Elem))
	case from.Kind == t.Kind && from.Len == t.Len && from.Coop == t.Coop:
		return c.explicit(at, e, t.Elem)
	case from.Kind == types.KindCoopMatrix && t.Kind == from.Kind && from.Coop.Use != t.Coop.Use:
		return c.errorf(at, "changing the use of a matrix needs GL_NV_cooperative_matrix2, and vendor extensions are not supported")
	}
	return c.errorf(at, "cannot make %v from %v", t, e.Type)
}

func (c *checker) constructBasic(x *ast.Call, t *types.Type, args []*ir.Expr) *ir.Expr {
	var given int64
	for i, e := range args {
		switch {
		case !e.Type.IsBasic() || e.Type.Len.Spec != nil && !t.IsScalar():
			return c.errorf(x.Args[i], "cannot make %v from %v", t, e.Type)
		case given >= t.Scalars:
			return c.errorf(x.Args[i], "too many arguments for %v", t)
		case t.Kind == types.KindMatrix && e.Type.Kind == types.KindMatrix && len(args) > 1:
			return c.errorf(x.Args[i], "a matrix made from a matrix takes no other argument")
		}
		given += e.Type.Scalars
	}
	for i, e := range args {
		if e.Type.Kind == types.KindMatrix && t.Kind != types.KindMatrix { // there are matrices only of floats
			e = c.gather(x, types.Vector(e.Type.Scalar(), int(min(e.Type.Scalars, max(t.Scalars, 2)))), []*ir.Expr{e}, nil)
		}
		args[i] = c.explicit(x.Args[i], e, t.Scalar())
	}
	switch first := args[0]; {
	case anyInvalid(args...):
		return invalid
	case len(args) == 1 && types.Equal(first.Type, t):
		return c.fold(x, &ir.Expr{Op: ir.Convert, Type: t, Args: args}) // no longer a place
	case len(args) == 1 && t.Kind == types.KindVector && first.Type.IsScalar():
		return c.splat(x, t, first)
	case len(args) == 1 && t.Kind == types.KindMatrix && first.Type.Kind != types.KindVector:
		return c.resize(x, t, first)
	case given < t.Scalars:
		return c.errorf(x, "%v needs %d components, not %d", t, t.Scalars, given)
	}
	return c.gather(x, t, args, nil)
}

// gather makes t from the components of args that indices name or, if they are nil, from the first ones.
func (c *checker) gather(at ast.Node, t *types.Type, args []*ir.Expr, indices []int) *ir.Expr {
	c.spend(at, t.Scalars)
	for i := len(indices); i < int(t.Scalars); i++ {
		indices = append(indices, i)
	}
	return c.fold(at, &ir.Expr{Op: ir.Gather, Type: t, Args: args, Indices: indices})
}

// resize makes a matrix with a scalar on its diagonal, or from another matrix and the identity.
func (c *checker) resize(at ast.Node, t *types.Type, e *ir.Expr) *ir.Expr {
	const zero, one, first = 0, 1, 2
	var indices []int
	for column := range t.Len.N {
		for row := range t.Elem.Len.N {
			index := zero
			switch {
			case column < e.Type.Len.N && row < e.Type.Elem.Len.N:
				index = first + column*e.Type.Elem.Len.N + row
			case column == row && e.Type.IsScalar():
				index = first
			case column == row:
				index = one
			}
			indices = append(indices, index)
		}
	}
	return c.gather(at, t, []*ir.Expr{number(t.Scalar(), 0), number(t.Scalar(), 1), e}, indices)
}
