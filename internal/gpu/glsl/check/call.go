package check

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
)

// A candidate is a function that the arguments of a call can be converted for.
type candidate struct {
	function *ir.Function
	overload *builtin.Overload
	costs    []types.Cost // for each argument
}

// beats reports whether no argument converts worse for a than for b, and one converts better.
// In a tie, the shader's own function beats a built-in.
func (a candidate) beats(b candidate, rank func(types.Cost) int) bool {
	better := a.function != nil && b.function == nil
	for i, cost := range a.costs {
		if rank(cost) > rank(b.costs[i]) {
			return false
		}
		better = better || rank(cost) < rank(b.costs[i])
	}
	return better
}

// winner returns the candidate that beats all the others, or nil.
func winner(candidates []candidate, rank func(types.Cost) int) *candidate {
	best := 0
	for i, other := range candidates {
		if other.beats(candidates[best], rank) {
			best = i
		}
	}
	for i, other := range candidates {
		if i != best && !candidates[best].beats(other, rank) {
			return nil
		}
	}
	return &candidates[best]
}

func (c *checker) call(x *ast.Call) *ir.Expr {
	if c.namesType(x.Callee) {
		return c.construct(x, c.typeOf(x.Callee))
	}
	if method, ok := x.Callee.(*ast.Select); ok {
		return c.method(x, method)
	}
	name, ok := x.Callee.(*ast.Ident)
	if !ok {
		return c.errorf(x, "only a function or a type can be called")
	}
	own, builtins := c.visible[name.Name], builtin.Lookup(name.Name)
	switch {
	case own == nil && builtins == nil:
		return c.undeclared(name)
	case own == nil:
		own = &symbol{}
	case own.functions == nil:
		return c.errorf(x, "%s is not a function", name.Name)
	}
	if own.functions == nil && builtins[0].Form == builtin.Print {
		return c.printf(x, builtins[0])
	}
	args := make([]*ir.Expr, len(x.Args))
	for i, arg := range x.Args {
		args[i] = c.expr(arg)
	}
	if anyInvalid(args...) || slices.ContainsFunc(own.functions, hasInvalidParameter) {
		return invalid
	}
	candidates := append(ownCandidates(own.functions, args), c.builtinCandidates(x, builtins, args)...)
	if candidates == nil && builtins != nil && builtins[0].Signatures == "" {
		return c.specialCall(x, builtins[0], args)
	}
	if candidates == nil {
		return c.errorf(x, "there is no function %s(%s)", name.Name, typeList(args))
	}
	best := winner(candidates, func(cost types.Cost) int { return cost.Class })
	if best == nil {
		best = winner(candidates, func(cost types.Cost) int { return cost.Width })
	}
	switch {
	case best == nil:
		return c.errorf(x, "the call %s(%s) is ambiguous", name.Name, typeList(args))
	case best.function != nil:
		return c.ownCall(x, best.function, args)
	}
	return c.builtinCall(x, best.overload, args)
}

func hasInvalidParameter(f *ir.Function) bool {
	return slices.ContainsFunc(f.Params, func(p *ir.Variable) bool { return p.Type == types.Invalid })
}

func ownCandidates(functions []*ir.Function, args []*ir.Expr) (list []candidate) {
	for _, f := range functions {
		if !slices.EqualFunc(f.Params, args, func(p *ir.Variable, arg *ir.Expr) bool {
			return (!p.In || types.Converts(arg.Type, p.Type)) && (!p.Out || types.Converts(p.Type, arg.Type))
		}) {
			continue
		}
		costs := make([]types.Cost, len(args))
		for i, p := range f.Params {
			costs[i] = cost(args[i].Type, p.Type, p.In)
		}
		list = append(list, candidate{function: f, costs: costs})
	}
	return list
}

func cost(arg, param *types.Type, in bool) types.Cost {
	if in {
		return types.CostOf(arg, param)
	}
	return types.CostOf(param, arg)
}

// builtinCandidates leaves out the overloads of extensions that are off, unless there are no others.
func (c *checker) builtinCandidates(at ast.Node, functions []*builtin.Function, args []*ir.Expr) []candidate {
	argTypes := make([]*types.Type, len(args))
	for i, arg := range args {
		argTypes[i] = arg.Type
	}
	var on, off []candidate
	for _, f := range functions {
		for _, o := range f.Overloads(argTypes) {
			costs := make([]types.Cost, len(args))
			for i, p := range o.Params {
				costs[i] = cost(argTypes[i], p.Type, p.Mark != "out")
			}
			if f.Extension == "" || c.unit.Enabled(at.Position(), f.Extension) {
				on = append(on, candidate{overload: &o, costs: costs})
			} else {
				off = append(off, candidate{overload: &o, costs: costs})
			}
		}
	}
	if on == nil && (functions == nil || c.visible[functions[0].Name] == nil) {
		return off
	}
	return on
}

// argument checks what is passed to a parameter, and converts it unless it is a place to be written.
func (c *checker) argument(at ast.Node, e *ir.Expr, param *types.Type, in, out bool) *ir.Expr {
	if param.Has(types.HasOpaque) {
		return e
	}
	if in {
		e = c.readable(at, e)
	}
	if !out {
		return c.coerce(at, e, param)
	}
	if !c.writable(at, e) {
		return invalid
	}
	return e
}

func (c *checker) ownCall(x *ast.Call, f *ir.Function, args []*ir.Expr) *ir.Expr {
	for i, p := range f.Params {
		args[i] = c.argument(x.Args[i], args[i], p.Type, p.In, p.Out)
	}
	c.calls[c.function] = append(c.calls[c.function], call{x.Pos, f})
	return &ir.Expr{Op: ir.Call, Type: f.Result, Callee: f, Args: args}
}
