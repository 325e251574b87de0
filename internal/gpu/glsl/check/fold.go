package check

import (
	"fmt"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func known(v constant.Value) *ir.Expr {
	return &ir.Expr{Op: ir.Constant, Type: v.Type, Fixed: true, Value: v}
}

func number(t *types.Type, n int) *ir.Expr { return known(constant.FromInt(t, n)) }

// warn reports what the folder has noticed.
func (c *checker) warn(at ast.Node) {
	if c.folder.Warning != "" {
		c.log.Warnf(at.Position(), "%s", c.folder.Warning)
		c.folder.Warning = ""
	}
}

// spend bounds the work that long vectors and arrays let a short source ask for.
func (c *checker) spend(at ast.Node, components int64) {
	if c.components += components; c.components > token.MaxComponents {
		c.log.Fatalf(at.Position(), "constructors and constants have more than %d components in all", token.MaxComponents)
	}
}

// fold returns a new expression as a constant, if it is one, or marked as fixed, if specializing makes it one.
func (c *checker) fold(at ast.Node, e *ir.Expr) *ir.Expr {
	if anyInvalid(e.Args...) {
		return invalid
	}
	plain, valued := true, true
	for _, arg := range e.Args {
		if !arg.Fixed {
			return e
		}
		plain = plain && arg.Op == ir.Constant
		valued = valued && arg.Value.Type != nil
	}
	if !valued || e.Type.Has(types.HasCoopMatrix|types.HasSpecSize) {
		e.Fixed = e.Op == ir.Splat || e.Op == ir.Construct
		return e
	}
	if e.Type.Has(types.HasReference) || !plain && !specializes(e) {
		return e
	}
	v, ok := c.evaluate(at, e)
	if !ok || !plain {
		c.folder.Warning = "" // it is only about the default
	}
	c.warn(at)
	switch {
	case !ok:
		return e
	case plain:
		return known(v)
	}
	e.Fixed, e.Value = true, v
	return c.intern(e)
}

// specializes reports whether SPIR-V can compute e as a shader is specialized. It has no arithmetic on floats then.
func specializes(e *ir.Expr) bool {
	from, to := e.Args[0].Type, e.Type
	switch e.Op {
	case ir.Member, ir.Swizzle, ir.Splat, ir.Gather, ir.Construct:
		return true
	case ir.Conditional:
		return to.IsScalar() || to.Kind == types.KindVector
	case ir.Convert:
		return from == to || to.Kind != types.KindMatrix && !from.Has(types.HasNarrow) && !to.Has(types.HasNarrow) &&
			(from.Scalar().Kind == types.KindFloat) == (to.Scalar().Kind == types.KindFloat)
	case ir.Unary, ir.Binary:
		return from.IsBasic() && from.Scalar().Kind != types.KindFloat &&
			(from.IsScalar() || !to.IsScalar())
	}
	return false
}

// intern makes equal specialization expressions one, so that the types that they size are equal.
func (c *checker) intern(e *ir.Expr) *ir.Expr {
	if !e.Type.IsBasic() {
		return e
	}
	key := fmt.Appendf(nil, "%d %v %s %v", e.Op, e.Type, e.Operator, e.Indices)
	for _, arg := range e.Args {
		if arg.Op == ir.Constant && arg.Type.IsScalar() {
			key = fmt.Appendf(key, " %v %d", arg.Type, arg.Value.Bits)
		} else {
			key = fmt.Appendf(key, " %p", arg)
		}
	}
	if old := c.fixed[string(key)]; old != nil {
		return old
	}
	c.fixed[string(key)] = e
	return e
}

func (c *checker) evaluate(at ast.Node, e *ir.Expr) (v constant.Value, ok bool) {
	args := make([]constant.Value, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Value
	}
	t, x := e.Type, args[0]
	switch e.Op {
	case ir.Member:
		return x.Elems[e.Indices[0]], true
	case ir.Construct:
		return constant.Value{Type: t, Elems: args}, true
	case ir.Conditional:
		return args[2-x.Bits], true
	}
	for _, arg := range args {
		c.spend(at, max(arg.Type.Scalars, t.Scalars/int64(len(args)))-1)
	}
	switch e.Op {
	case ir.Swizzle, ir.Gather:
		scalars := constant.Flatten(args...)
		return constant.Build(t, func(i int) constant.Value { return scalars[e.Indices[i]] }), true
	case ir.Splat:
		return constant.Build(t, x.Component), true
	case ir.Convert:
		return c.folder.Convert(x, t), true
	case ir.Unary:
		return constant.Unary(e.Operator, x), true
	case ir.Binary:
		return c.folder.Binary(e.Operator, t, x, args[1]), true
	}
	switch o := e.Overload; {
	case o.Form == builtin.Core && o.Code.Float == uint32(spirv.OpBitcast):
		return constant.Cast(x, t), true
	case o.Extension != "" || t == types.Void:
		return v, false
	}
	return c.folder.Call(e.Overload.Name, t, args)
}
