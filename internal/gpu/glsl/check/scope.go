package check

import (
	"strings"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/constant"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A symbol is a value, a type or a set of functions.
type symbol struct {
	ast.Ident
	value     *ir.Expr
	typ       *types.Type
	functions []*ir.Function

	level int
	hides *symbol
}

type scopes struct {
	visible  map[string]*symbol
	declared [][]*symbol // in each open scope
}

func (s *scopes) open() { s.declared = append(s.declared, nil) }

func (s *scopes) close() {
	last := len(s.declared) - 1
	for _, sym := range s.declared[last] {
		s.visible[sym.Name] = sym.hides
	}
	s.declared = s.declared[:last]
}

func (s *scopes) global() bool { return len(s.declared) == 1 }

func (c *checker) declare(s *symbol) {
	s.level, s.hides = len(c.declared), c.visible[s.Name]
	switch {
	case s.Name == "":
		return
	case s.hides != nil && s.hides.level == s.level:
		c.errorf(s, "%s is already declared, at %s:%d", s.Name, s.hides.File.Name, s.hides.Line)
		return
	case strings.HasPrefix(s.Name, "gl_"):
		c.errorf(s, "%s cannot be declared: names that start with gl_ are reserved", s.Name)
	case c.builtinType(&s.Ident) != nil:
		c.errorf(s, "%s is the name of a type", s.Name)
		return
	}
	c.visible[s.Name] = s
	c.declared[s.level-1] = append(c.declared[s.level-1], s)
}

// builtinType returns the type that a name has from the language or an extension that is on, or nil.
func (c *checker) builtinType(name *ast.Ident) *types.Type {
	if t := builtin.TypeNamed(name.Name); t.Type != nil && (t.Extensions == nil || c.unit.Enabled(name.Pos, t.Extensions...)) {
		return t.Type
	}
	return nil
}

func (c *checker) name(x *ast.Ident) *ir.Expr {
	if s := c.visible[x.Name]; s != nil && s.value != nil {
		c.notePrecise(s.value.Memory)
		return s.value
	}
	if c.visible[x.Name] != nil || c.builtinType(x) != nil || builtin.Lookup(x.Name) != nil {
		return c.errorf(x, "%s is a type or a function, not a value", x.Name)
	}
	if input, ok := builtin.Variables[x.Name]; ok {
		c.require(x, x.Name, input.Extension)
		if c.inputs[x.Name] == nil {
			c.inputs[x.Name] = load(&ir.Variable{
				Name: x.Name, Type: input.Type, Storage: spirv.StorageClassInput, Memory: types.ReadOnly, Input: &input,
			})
		}
		return c.inputs[x.Name]
	}
	if n, ok := builtin.Constants[x.Name]; ok {
		t := types.Int
		if len(n) > 1 {
			t = types.Vector(t, len(n))
		}
		return known(constant.Build(t, func(i int) constant.Value { return constant.FromInt(types.Int, n[i]) }))
	}
	if x.Name == "gl_WorkGroupSize" {
		if !c.workgroup.declared {
			return c.errorf(x, "gl_WorkGroupSize is used before layout(local_size_x = ...) in; declares it")
		}
		return c.workgroupSize(x.Pos)
	}
	return c.undeclared(x)
}

func (c *checker) undeclared(x *ast.Ident) *ir.Expr {
	if t := builtin.TypeNamed(x.Name); t.Type != nil {
		c.require(x, x.Name, t.Extensions...)
		return invalid
	}
	if x.Name == "vector" && !c.require(x, "vector<T, N>", builtin.LongVector) {
		return invalid
	}
	if why := builtin.Refusal(x.Name); why != "" {
		return c.errorf(x, "%s cannot be used: %s", x.Name, why)
	}
	return c.errorf(x, "%s is not declared", x.Name)
}

func load(v *ir.Variable) *ir.Expr {
	return &ir.Expr{Op: ir.Load, Type: v.Type, Var: v, Memory: v.Memory}
}
