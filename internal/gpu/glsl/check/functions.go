package check

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

func (c *checker) declareFunction(d *ast.Function) {
	q := c.qualifiers(d.Qualifiers)
	c.allow(q, "a function", anyMemory+"precise const nonuniformEXT")
	f := &ir.Function{Pos: d.Pos, Name: d.Name, Result: c.typeOf(d.Result), Precise: q.words["precise"]}
	if f.Result.Has(types.HasUnsized) {
		f.Result = c.typeErrorf(d, "the array that %s returns needs a length", d.Name)
	}
	if f.Result.Has(types.HasOpaque) {
		f.Result = c.typeErrorf(d, "%s cannot return an image or a sampler", d.Name)
	}
	for _, p := range d.Params {
		f.Params = append(f.Params, c.parameter(p))
	}
	switch {
	case len(f.Params) > token.MaxParameters:
		c.errorf(d, "%s has more than %d parameters", d.Name, token.MaxParameters)
	case d.Name == "main" && (f.Params != nil || f.Result != types.Void):
		c.errorf(d, "main must be void main()")
	}
	c.functionAttributes(d)
	first := c.overload(d, f)
	switch {
	case d.Body == nil:
		return
	case !c.global():
		c.errorf(d, "a function cannot be defined within another")
		return
	case first.Defined:
		c.errorf(d, "%s is already defined, at %s:%d", d.Name, first.File.Name, first.Line)
	default:
		*first = *f // calls may already point to the prototype
		f = first
	}
	f.Defined = true
	c.function, c.returns = f, false
	c.open()
	for i, p := range f.Params {
		c.declare(&symbol{Ident: d.Params[i].Names[0].Ident, value: load(p)})
	}
	f.Body = c.statements(nil, d.Body.List...)
	c.close()
	c.function = nil
	if !c.returns && f.Result != types.Void && f.Result != types.Invalid && !c.log.Failed() {
		c.errorf(d, "%s never returns a value", d.Name)
	}
}

func (c *checker) parameter(d *ast.Variables) *ir.Variable {
	q, name := c.qualifiers(d.Qualifiers), d.Names[0]
	c.allow(q, "a parameter", anyMemory+"const in out inout precise nonuniformEXT")
	v := &ir.Variable{
		Name: name.Name, Type: c.arrayOf(c.typeOf(d.Type), name.Sizes), Storage: spirv.StorageClassFunction, Memory: q.memory,
		In: q.words["in"] || !q.words["out"], Out: q.words["out"] || q.words["inout"], Constant: q.words["const"],
	}
	switch {
	case !c.holdable(name.Ident, v.Type):
		v.Type = types.Invalid
	case name.Init != nil:
		c.errorf(name.Init, "a parameter cannot have a default")
	case v.Out && v.Type.Has(types.HasOpaque):
		c.errorf(name, "an image or a sampler cannot be an out parameter")
	case v.Constant && v.Out:
		c.errorf(name, "an out parameter cannot be const")
	}
	return v
}

func (c *checker) functionAttributes(d *ast.Function) {
	for _, a := range d.Attributes {
		mode, extension := spirv.ExecutionModeSubgroupUniformControlFlowKHR, builtin.UniformFlow
		switch a.Name {
		case "maximally_reconverges":
			mode, extension = spirv.ExecutionModeMaximallyReconvergesKHR, builtin.Reconvergence
		case "subgroup_uniform_control_flow":
		default:
			c.log.Warnf(a.Pos, "[[%s]] has no effect on a function", a.Name)
			continue
		}
		if c.require(a, "[["+a.Name+"]]", extension) && !slices.Contains(c.program.Modes, mode) {
			c.program.Modes = append(c.program.Modes, mode)
		}
	}
}

// overload returns the earlier declaration of f, or else declares f and returns it.
func (c *checker) overload(d *ast.Function, f *ir.Function) *ir.Function {
	s := c.visible[d.Name]
	if s == nil || s.functions == nil {
		s = &symbol{Ident: d.Ident}
		c.declare(s)
	}
	s.functions = c.overloads[d.Name] // a prototype within a function is of the same one as outside
	for _, other := range s.functions {
		if !slices.EqualFunc(f.Params, other.Params, func(a, b *ir.Variable) bool { return a.Type != types.Invalid && types.Equal(a.Type, b.Type) }) {
			continue
		}
		if !types.Equal(f.Result, other.Result) ||
			!slices.EqualFunc(f.Params, other.Params, func(a, b *ir.Variable) bool { return a.In == b.In && a.Out == b.Out }) {
			c.errorf(d, "%s differs from its declaration at %s:%d only in its result or qualifiers", d.Name, other.File.Name, other.Line)
			return f
		}
		return other
	}
	if len(s.functions) == token.MaxOverloads {
		c.log.Fatalf(d.Pos, "%s has more than %d overloads", d.Name, token.MaxOverloads)
	}
	s.functions = append(s.functions, f)
	c.overloads[d.Name] = s.functions
	return f
}

// A call is an edge of the call graph.
type call struct {
	token.Pos
	callee *ir.Function
}

// link finds the functions that main needs, and checks that they are defined and do not call themselves.
func (c *checker) link(end token.Pos) {
	i := slices.IndexFunc(c.overloads["main"], func(f *ir.Function) bool { return f.Defined })
	if i < 0 {
		c.errorf(end, "the shader has no function main")
		return
	}
	main := c.overloads["main"][i]
	c.calls[main] = append(c.calls[main], c.calls[nil]...) // those of global initializers

	type frame struct {
		f    *ir.Function
		rest []call
	}
	c.program.Functions = []*ir.Function{main}
	running := map[*ir.Function]bool{main: true} // has every function that has been seen
	for stack := []frame{{main, c.calls[main]}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		if len(top.rest) == 0 {
			running[top.f], stack = false, stack[:len(stack)-1]
			continue
		}
		next := top.rest[0]
		top.rest = top.rest[1:]
		switch isRunning, seen := running[next.callee]; {
		case isRunning:
			c.errorf(next, "%s calls itself through this call, and GLSL has no recursion", next.callee.Name)
		case seen:
		case !next.callee.Defined && !c.log.Failed():
			c.errorf(next, "%s is declared but never defined", next.callee.Name)
		default:
			running[next.callee] = true
			c.program.Functions = append(c.program.Functions, next.callee)
			stack = append(stack, frame{next.callee, c.calls[next.callee]})
		}
	}
}
