package check

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// variables checks a declaration, and appends the statements that initialize it.
func (c *checker) variables(out []ir.Stmt, d *ast.Variables) []ir.Stmt {
	q := c.qualifiers(d.Qualifiers)
	if d.Type == nil {
		c.bareQualifiers(d, q)
		return out
	}
	base := c.typeOf(d.Type)
	switch {
	case base == types.Invalid:
	case base.Has(types.HasOpaque):
		c.opaqueVariables(d, q, base)
		return out
	case !c.global():
		c.allow(q, "a local variable", anyMemory+"const precise nonuniformEXT")
	case q.words["uniform"] || q.words["buffer"]:
		c.errorf(d, "in GLSL for Vulkan, a uniform or buffer variable must be in a block")
	case q.words["const"]:
		c.allow(q, "a constant", "const constant_id precise")
	default:
		c.allow(q, "a global variable of a compute shader", anyMemory+"shared precise nonuniformEXT")
	}
	for _, name := range d.Names {
		t := c.arrayOf(base, name.Sizes)
		if name.Init == nil && c.givesLength(name.Ident, t) {
			continue
		}
		var init *ir.Expr
		if name.Init != nil {
			init = c.initializer(name.Init, t)
			if t.Has(types.HasUnsized) {
				t = init.Type
			}
		} else if t.Unsized() {
			t = types.ImplicitArray(t.Elem)
		}
		value := c.variable(name, t, q, init)
		c.declare(&symbol{Ident: name.Ident, value: value})
		if anyInvalid(value) {
			continue
		}
		if c.global() {
			c.program.Globals = append(c.program.Globals, value)
		}
		if value.Var != nil && init != nil && !value.Var.Zeroed {
			out = append(out, &ir.Expr{Op: ir.Assign, Type: t, Args: []*ir.Expr{value, init}})
		}
	}
	return out
}

// givesLength reports whether a declaration only gives its length to an array that this scope declared with none.
func (c *checker) givesLength(name ast.Ident, t *types.Type) bool {
	s := c.visible[name.Name]
	if s == nil || s.level != len(c.declared) || s.value == nil || s.value.Op != ir.Load {
		return false
	}
	old := s.value.Type
	if !old.Implicit || t.Kind != types.KindArray || t.Unsized() || !types.Equal(old.Elem, t.Elem) {
		return false
	}
	if t.Len.N < old.Len.N {
		c.errorf(name, "%s has already been used with the index %d", name.Name, old.Len.N-1)
	}
	*old = *t
	return true
}

// notePrecise marks the function, if it mentions something precise.
func (c *checker) notePrecise(m types.Memory) {
	if m&types.Precise != 0 && c.function != nil {
		c.function.Precise = true
	}
}

// variable returns what a name stands for: a place or a constant.
func (c *checker) variable(name ast.Declarator, t *types.Type, q *qualifiers, init *ir.Expr) *ir.Expr {
	v := &ir.Variable{Name: name.Name, Type: t, Storage: spirv.StorageClassFunction, Memory: q.memory}
	if c.global() {
		v.Storage, v.Zeroed = spirv.StorageClassPrivate, init != nil && init.Op == ir.Null
	}
	switch {
	case !c.holdable(name.Ident, t):
		return invalid
	case q.words["const"] && init == nil:
		return c.errorf(name, "the constant %s needs a value", name.Name)
	case q.words["const"] && anyInvalid(init):
		return invalid
	case q.has("constant_id") && q.words["const"]:
		if init.Op != ir.Constant || !t.IsScalar() {
			return c.errorf(name, "a specialization constant must be a scalar, with a default that is a plain constant")
		}
		return c.specConstant(name.Ident, q.values["constant_id"], init)
	case q.words["const"] && init.Fixed:
		return init
	case q.words["const"] && c.global() && !v.Zeroed && !isLookup(init):
		return c.errorf(name, "the value of the global constant %s is not a constant expression", name.Name)
	case q.words["shared"]:
		v.Storage = spirv.StorageClassWorkgroup
		if init != nil && !v.Zeroed && !anyInvalid(init) {
			c.errorf(name, "a shared variable can be initialized only with {}")
		}
		if t.Has(types.HasSubByte | types.HasCoopMatrix) {
			c.errorf(name, "%s cannot be shared: it holds %s", name.Name, privateOnly(t))
		}
		c.shareMemory(name, false)
	}
	if t.Innermost().Kind != types.KindReference && q.memory&^(types.Precise|types.NonUniform) != 0 && !q.words["shared"] {
		c.errorf(name, "memory qualifiers are only for buffers, shared variables and references")
	}
	v.Constant = q.words["const"]
	c.notePrecise(q.memory)
	return load(v)
}

// isLookup reports whether e indexes a constant by a specialization constant. GLSL counts that as a constant
// expression, but SPIR-V can compute it only as the shader runs.
func isLookup(e *ir.Expr) bool {
	return e.Op == ir.Index && e.Args[1].Fixed && (e.Args[0].Fixed || isLookup(e.Args[0]))
}

func privateOnly(t *types.Type) string {
	if t.Has(types.HasSubByte) {
		return "a type narrower than a byte"
	}
	return "a cooperative matrix"
}

// holdable reports whether a variable or a parameter can have a type, and logs why not.
func (c *checker) holdable(name ast.Ident, t *types.Type) bool {
	switch {
	case t == types.Invalid:
	case t == types.Void:
		c.errorf(name, "%s cannot be void", name.Name)
	case t.Has(types.HasUnsized) && (!t.Implicit || t.Elem.Has(types.HasUnsized)):
		c.errorf(name, "the array %s needs a length", name.Name)
	default:
		c.computable(name, t.Innermost())
		return true
	}
	return false
}

// computable reports whether the extensions allow more of a type than to load, convert and store it.
func (c *checker) computable(at ast.Node, t *types.Type) bool {
	extensions := builtin.Arithmetic[t.Scalar()]
	if extensions == nil || c.unit.Enabled(at.Position(), extensions...) {
		return true
	}
	return c.require(at, "this use of "+t.String(), extensions...)
}

// bareQualifiers checks a declaration that has no type.
func (c *checker) bareQualifiers(d *ast.Variables, q *qualifiers) {
	switch {
	case d.Qualifiers == nil: // a precision statement
	case d.Names != nil && q.has("buffer_reference") && c.global():
		for _, name := range d.Names {
			c.reference(name.Ident)
		}
	case d.Names != nil:
		c.allow(q, "a variable that is already declared", "precise")
		for _, name := range d.Names {
			if e := c.name(&name.Ident); e.Var != nil && q.words["precise"] {
				e.Memory |= types.Precise
				c.notePrecise(e.Memory)
			}
		}
	case !c.global():
		c.errorf(d, "defaults can be set only outside functions")
	case q.words["in"]:
		c.declareWorkgroup(q)
	case q.words["uniform"] || q.words["buffer"] || q.words["shared"]:
		c.allow(q, "the defaults of blocks", anyPacking+anyOrder+"uniform buffer shared")
		storage := blockStorage(q)
		c.blocks.defaults[storage] = q.layout(c.blocks.defaults[storage])
	default:
		c.errorf(d, "these qualifiers need in, uniform, buffer or a type")
	}
}

// initializer checks the first value of a variable of type t, which takes any missing lengths from it.
func (c *checker) initializer(x ast.Expr, t *types.Type) *ir.Expr {
	list, ok := x.(*ast.List)
	switch {
	case !ok:
		e := c.value(x)
		if fits(e.Type, t) {
			return e
		}
		return c.coerce(x, e, t)
	case t == types.Invalid:
		return invalid
	case list.Elems == nil && t.Has(types.HasUnsized|types.HasReference):
		return c.errorf(x, "%v cannot be initialized with {}", t)
	case list.Elems == nil:
		c.require(x, "the initializer {}", builtin.NullInitializer)
		return &ir.Expr{Op: ir.Null, Type: t}
	case t.Members() == 0 && !t.Unsized():
		return c.errorf(x, "%v cannot be initialized with a list", t)
	case !t.Unsized() && len(list.Elems) != t.Members():
		return c.errorf(x, "%v needs %d values, not %d", t, t.Members(), len(list.Elems))
	}
	members := make([]*ir.Expr, len(list.Elems))
	for i, elem := range list.Elems {
		members[i] = c.initializer(elem, t.Member(i))
	}
	return c.composite(x, t, members, list.Elems)
}

// fits reports whether t is the same as a type that may lack some lengths.
func fits(t, partial *types.Type) bool {
	if t.Kind == types.KindArray && partial.Kind == types.KindArray {
		return (partial.Unsized() || t.Len == partial.Len) && fits(t.Elem, partial.Elem)
	}
	return types.Equal(t, partial)
}
