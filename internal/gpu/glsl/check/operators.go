package check

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// operand reports whether operators apply to a type at all, and logs why not.
func (c *checker) operand(at ast.Node, t *types.Type) bool {
	if t.Has(types.HasNarrow) {
		c.errorf(at, "%v has no arithmetic or comparison; convert it first", t)
		return false
	}
	return t != types.Invalid && c.computable(at, t)
}

func isNumeric(t *types.Type) bool {
	return t.Scalar().IsScalar() && t.Scalar() != types.Bool
}

func isIntegral(t *types.Type) bool { return t.IsBasic() && t.Scalar().IsInteger() }

func (c *checker) unary(x *ast.Unary) *ir.Expr {
	e := c.value(x.X)
	t := e.Type
	switch {
	case !c.operand(x, t):
		return invalid
	case x.Op == "+" && isNumeric(t):
		return c.fold(x, &ir.Expr{Op: ir.Convert, Type: t, Args: []*ir.Expr{e}})
	case x.Op == "-" && isNumeric(t), x.Op == "~" && isIntegral(t), x.Op == "!" && t == types.Bool:
		return c.fold(x, &ir.Expr{Op: ir.Unary, Operator: x.Op, Type: t, Args: []*ir.Expr{e}})
	case len(x.Op) == 1 || !isNumeric(t) || !t.IsBasic():
		return c.errorf(x, "there is no %s for %v", x.Op, t)
	}
	e = c.assign(x, x.Op[:1], e, number(t.Scalar(), 1))
	if x.Postfix && !anyInvalid(e) {
		e.Op = ir.PostAssign
	}
	return e
}

func (c *checker) binary(at ast.Node, op string, x, y *ir.Expr) *ir.Expr {
	if anyInvalid(x, y) {
		return invalid
	}
	x, y = c.widen(at, x, y.Type), c.widen(at, y, x.Type)
	if !c.operand(at, x.Type) || !c.operand(at, y.Type) {
		return invalid
	}
	if x.Type.Kind == types.KindReference || y.Type.Kind == types.KindReference {
		return c.referenceArithmetic(at, op, x, y)
	}
	left, right := x, y
	if !isShift(op) {
		left, right = c.unify(at, x, y)
	}
	t := resultType(op, left.Type, right.Type)
	if t == nil {
		return c.errorf(at, "there is no %s for %v and %v", op, x.Type, y.Type)
	}
	return c.fold(at, &ir.Expr{Op: ir.Binary, Operator: op, Type: t, Args: []*ir.Expr{left, right}})
}

// widen converts an operand of a narrow type, which has no operators, if the other operand has a type that it widens to.
func (c *checker) widen(at ast.Node, e *ir.Expr, other *types.Type) *ir.Expr {
	if to := other.Scalar(); e.Type.IsBasic() && e.Type.Has(types.HasNarrow) && !to.Has(types.HasNarrow) && types.Converts(e.Type.Scalar(), to) {
		return c.convert(at, e, e.Type.With(to))
	}
	return e
}

func isShift(op string) bool { return op == "<<" || op == ">>" }

// unify converts the components of one operand to those of the other, if it can.
func (c *checker) unify(at ast.Node, x, y *ir.Expr) (left, right *ir.Expr) {
	switch a, b := x.Type.Scalar(), y.Type.Scalar(); {
	case a == b || !a.IsScalar():
	case y.Type.IsBasic() && types.Converts(b, a):
		y = c.convert(at, y, y.Type.With(a))
	case x.Type.IsBasic() && types.Converts(a, b):
		x = c.convert(at, x, x.Type.With(b))
	}
	return x, y
}

// resultType returns the type of an operation whose operands need no more conversion, or nil if there is none.
func resultType(op string, x, y *types.Type) *types.Type {
	same := types.Equal(x, y)
	var ok bool
	switch op {
	case "==", "!=":
		ok = same && !x.Has(types.HasCoopMatrix|types.HasSpecSize|types.HasReference) || same && x.Kind == types.KindVector
	case "<", ">", "<=", ">=":
		ok = same && x.IsScalar() && x != types.Bool
	case "&&", "||", "^^":
		ok = same && x == types.Bool
	case "<<", ">>":
		if isIntegral(x) && isIntegral(y) && (y.IsScalar() || x.Kind == y.Kind && x.Len == y.Len) {
			return x
		}
	case "%", "&", "|", "^":
		if isIntegral(x) {
			return arithmeticType(op, x, y)
		}
	default:
		return arithmeticType(op, x, y)
	}
	if ok {
		return types.Bool
	}
	return nil
}

func arithmeticType(op string, x, y *types.Type) *types.Type {
	switch {
	case !isNumeric(x) || x.Scalar() != y.Scalar():
	case x.IsScalar() && (y.IsBasic() || op == "*"):
		return y
	case y.IsScalar() && (x.IsBasic() || op == "*"):
		return x
	case op != "*" || !constant.IsMatrixProduct(x, y):
		if types.Equal(x, y) {
			return x
		}
	case x.Kind == types.KindVector && x.Len == y.Elem.Len:
		return types.Vector(x.Elem, y.Len.N)
	case y.Kind == types.KindVector && x.Len == y.Len:
		return x.Elem
	case x.Kind == y.Kind && x.Len == y.Elem.Len:
		return types.Matrix(x.Scalar(), y.Len.N, x.Elem.Len.N)
	}
	return nil
}

// referenceArithmetic turns the sum or difference of references into arithmetic on their addresses.
func (c *checker) referenceArithmetic(at ast.Node, op string, x, y *ir.Expr) *ir.Expr {
	if op == "+" && x.Type.IsInteger() {
		x, y = y, x
	}
	address := func(e *ir.Expr) *ir.Expr { return c.convert(at, e, types.Int64) }
	apply := func(op string, x, y *ir.Expr) *ir.Expr {
		return &ir.Expr{Op: ir.Binary, Operator: op, Type: types.Int64, Args: []*ir.Expr{x, y}}
	}
	switch {
	case op == "-" && x.Type == y.Type:
		if step := c.referenceStep(at, x.Type); !anyInvalid(step) {
			return apply("/", apply("-", address(x), address(y)), step)
		}
	case (op == "+" || op == "-") && y.Type.IsInteger():
		if step := c.referenceStep(at, x.Type); !anyInvalid(step) {
			e := c.convert(at, apply(op, address(x), apply("*", address(y), step)), x.Type)
			e.Memory = x.Memory &^ accessOf(x)
			return e
		}
	default:
		c.errorf(at, "there is no %s for %v and %v", op, x.Type, y.Type)
	}
	return invalid
}

// referenceStep returns the bytes from one block to the next.
func (c *checker) referenceStep(at ast.Node, t *types.Type) *ir.Expr {
	switch {
	case !c.require(at, "arithmetic on references", builtin.BufferReference2) || t.Elem == types.Invalid:
		return invalid
	case t.Elem == nil || t.Elem.Has(types.HasUnsized):
		return c.errorf(at, "%v has no size, and so no arithmetic", t)
	}
	return known(constant.FromBits(types.Int64, uint64(t.ReferenceStride())))
}

func (c *checker) assign(at ast.Node, op string, place, value *ir.Expr) *ir.Expr {
	if !c.writable(at, place) || anyInvalid(value) {
		return invalid
	}
	t := place.Type
	if op != "" {
		value = c.widen(at, value, t)
		if accessOf(place)&types.WriteOnly != 0 { // glslang allows it, and real shaders do it
			c.log.Warnf(at.Position(), "%s= reads memory that is writeonly", op)
		}
	}
	switch {
	case op == "":
		value = c.coerce(at, value, t)
	case !c.operand(at, t) || !c.operand(at, value.Type):
		return invalid
	case t.Kind == types.KindReference && (op == "+" || op == "-") && value.Type.IsInteger():
		step := c.referenceStep(at, t)
		if anyInvalid(step) {
			return invalid
		}
		value = &ir.Expr{Op: ir.Binary, Operator: "*", Type: types.Int64, Args: []*ir.Expr{c.convert(at, value, types.Int64), step}}
	default:
		given := value.Type
		if !isShift(op) && given.IsBasic() && t.Scalar().IsScalar() && types.Converts(given.Scalar(), t.Scalar()) {
			value = c.convert(at, value, given.With(t.Scalar()))
		}
		if result := resultType(op, t, value.Type); result == nil || !types.Equal(result, t) {
			return c.errorf(at, "there is no %s= for %v and %v", op, t, given)
		}
	}
	return &ir.Expr{Op: ir.Assign, Operator: op, Type: t, Args: []*ir.Expr{place, value}}
}

func (c *checker) conditional(x *ast.Conditional) *ir.Expr {
	cond, then, other := c.condition(x.Cond), c.expr(x.Then), c.expr(x.Else)
	if then.Type != types.Void || other.Type != types.Void {
		then, other = c.readable(x.Then, then), c.readable(x.Else, other)
	}
	if anyInvalid(cond, then, other) {
		return invalid
	}
	a, b := c.unify(x, then, other)
	if !types.Equal(a.Type, b.Type) {
		return c.errorf(x, "the two results of ?: differ in type: %v and %v", then.Type, other.Type)
	}
	return c.fold(x, &ir.Expr{Op: ir.Conditional, Type: a.Type, Args: []*ir.Expr{cond, a, b}})
}
