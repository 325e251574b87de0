package check

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ast"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/builtin"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/token"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// statements checks a list in the present scope, and appends it to out.
func (c *checker) statements(out []ir.Stmt, list ...ast.Stmt) []ir.Stmt {
	for _, s := range list {
		if c.Lines && s != nil {
			out = append(out, &ir.Line{Pos: s.Position()})
		}
		switch s := s.(type) {
		case nil:
		case *ast.Variables:
			out = c.variables(out, s)
		case *ast.Function:
			c.declareFunction(s)
		case *ast.Interface:
			c.errorf(s, "a block can be declared only outside functions")
		case *ast.Block:
			out = c.scoped(out, s.List...)
		case *ast.If:
			out = append(out, &ir.If{
				Control: c.selectionControl(s.Attributes), Cond: c.condition(s.Cond), Then: c.scoped(nil, s.Then), Else: c.scoped(nil, s.Else),
			})
		case *ast.Loop:
			out = c.loop(out, s)
		case *ast.Switch:
			out = append(out, c.switchStatement(s))
		case *ast.Case:
			c.errorf(s, "a label must be directly within a switch")
		case *ast.Jump:
			out = append(out, c.jump(s))
		default:
			out = append(out, c.expr(s))
		}
	}
	return out
}

func (c *checker) scoped(out []ir.Stmt, list ...ast.Stmt) []ir.Stmt {
	c.open()
	defer c.close()
	return c.statements(out, list...)
}

func (c *checker) condition(x ast.Stmt) (e *ir.Expr) {
	if d, ok := x.(*ast.Variables); !ok {
		e = c.value(x)
	} else if init := c.variables(nil, d); init != nil {
		e = init[0].(*ir.Expr)
	} else {
		e = c.name(&d.Names[0].Ident)
	}
	if e.Type != types.Bool && !anyInvalid(e) {
		return c.errorf(x, "a condition must be bool, not %v", e.Type)
	}
	return e
}

func (c *checker) loop(out []ir.Stmt, s *ast.Loop) []ir.Stmt {
	c.open()
	defer c.close()
	loop := &ir.Loop{Control: c.loopControl(s.Attributes), TestLast: s.TestLast}
	out = append(c.statements(out, s.Init), loop)
	if s.Cond != nil {
		loop.Cond = c.condition(s.Cond)
	}
	if s.Step != nil {
		loop.Step = c.expr(s.Step)
	}
	c.loops++
	if block, ok := s.Body.(*ast.Block); ok { // its braces open no scope of their own
		loop.Body = c.statements(nil, block.List...)
	} else {
		loop.Body = c.statements(nil, s.Body)
	}
	c.loops--
	return out
}

func (c *checker) switchStatement(s *ast.Switch) *ir.Switch {
	out := &ir.Switch{Control: c.selectionControl(s.Attributes), Tag: c.value(s.Tag)}
	switch t := out.Tag.Type; {
	case t.IsInteger() && t.Bits < 32:
		out.Tag = c.convert(s.Tag, out.Tag, types.Integer(t.Kind, 32))
	case !t.IsInteger() && t != types.Invalid:
		out.Tag = c.errorf(s.Tag, "a switch needs an integer, not %v", t)
	}
	c.open()
	c.switches++
	seen := map[any]bool{}
	afterLabel := false
	for _, x := range s.Body.List {
		label, isLabel := x.(*ast.Case)
		if isLabel && !afterLabel || out.Clauses == nil {
			out.Clauses = append(out.Clauses, ir.Clause{})
		}
		clause := &out.Clauses[len(out.Clauses)-1]
		if afterLabel = isLabel; isLabel {
			c.label(label, clause, out.Tag.Type, seen)
			continue
		}
		if x == s.Body.List[0] {
			c.errorf(x, "a switch must start with a label")
		}
		clause.Body = c.statements(clause.Body, x)
	}
	c.switches--
	c.close()
	if len(seen) > token.MaxMembers {
		c.errorf(s, "the switch has more than %d cases", token.MaxMembers)
	}
	return out
}

func (c *checker) label(x *ast.Case, clause *ir.Clause, t *types.Type, seen map[any]bool) {
	var key any = "default"
	if x.Value == nil {
		clause.Default = true
	} else {
		e := c.value(x.Value)
		if anyInvalid(e) || t == types.Invalid {
			return
		}
		if e.Op != ir.Constant || !e.Type.IsInteger() {
			c.errorf(x.Value, "a case must be a constant integer that cannot be specialized")
			return
		}
		e = c.convert(x, e, t)
		clause.Values, key = append(clause.Values, e.Value), e.Value.Bits
	}
	if seen[key] {
		c.errorf(x, "the switch already has this label")
	}
	seen[key] = true
}

func (c *checker) jump(s *ast.Jump) ir.Stmt {
	switch s.Keyword {
	case "break":
		if c.loops+c.switches == 0 {
			c.errorf(s, "break must be within a loop or a switch")
		}
		return &ir.Break{}
	case "continue":
		if c.loops == 0 {
			c.errorf(s, "continue must be within a loop")
		}
		return &ir.Continue{}
	case "discard":
		return c.errorf(s, "discard is only for fragment shaders")
	}
	c.returns = true
	switch f := c.function; {
	case s.Value != nil && f.Result == types.Void:
		return c.errorf(s, "%s is void, and cannot return a value", f.Name)
	case s.Value != nil:
		return &ir.Return{Value: c.coerce(s.Value, c.value(s.Value), f.Result)}
	case f.Result != types.Void && f.Result != types.Invalid:
		return c.errorf(s, "%s must return %v", f.Name, f.Result)
	}
	return &ir.Return{}
}

var selectionAttributes = map[string]spirv.SelectionControl{
	"flatten": spirv.SelectionControlFlatten, "dont_flatten": spirv.SelectionControlDontFlatten, "branch": spirv.SelectionControlDontFlatten,
}

func (c *checker) selectionControl(list []ast.Attribute) (control spirv.SelectionControl) {
	for _, a := range list {
		c.require(a, "[["+a.Name+"]]", builtin.FlowAttributes)
		if bit, ok := selectionAttributes[a.Name]; ok && a.Args == nil {
			control = bit
		} else {
			c.log.Warnf(a.Pos, "[[%s]] has no effect on an if or a switch", a.Name)
		}
	}
	return control
}

var loopAttributes = map[string]struct {
	bit, excludes spirv.LoopControl
	args          int
}{
	"unroll":              {spirv.LoopControlUnroll, spirv.LoopControlDontUnroll, 0},
	"dont_unroll":         {spirv.LoopControlDontUnroll, spirv.LoopControlUnroll | spirv.LoopControlPeelCount | spirv.LoopControlPartialCount, 0},
	"loop":                {spirv.LoopControlDontUnroll, spirv.LoopControlUnroll | spirv.LoopControlPeelCount | spirv.LoopControlPartialCount, 0},
	"dependency_infinite": {spirv.LoopControlDependencyInfinite, spirv.LoopControlDependencyLength, 0},
	"dependency_length":   {spirv.LoopControlDependencyLength, spirv.LoopControlDependencyInfinite, 1},
	"min_iterations":      {spirv.LoopControlMinIterations, 0, 1},
	"max_iterations":      {spirv.LoopControlMaxIterations, 0, 1},
	"iteration_multiple":  {spirv.LoopControlIterationMultiple, 0, 1},
	"peel_count":          {spirv.LoopControlPeelCount, spirv.LoopControlDontUnroll, 1},
	"partial_count":       {spirv.LoopControlPartialCount, spirv.LoopControlDontUnroll, 1},
}

func (c *checker) loopControl(list []ast.Attribute) map[spirv.LoopControl][]uint32 {
	control := map[spirv.LoopControl][]uint32{}
	var mask spirv.LoopControl
	for _, a := range list {
		c.require(a, "[["+a.Name+"]]", builtin.FlowAttributes)
		rule, ok := loopAttributes[a.Name]
		if !ok || len(a.Args) != rule.args || mask&rule.excludes != 0 {
			c.log.Warnf(a.Pos, "[[%s]] has no effect on this loop", a.Name)
			continue
		}
		mask |= rule.bit
		control[rule.bit] = nil
		for _, arg := range a.Args {
			var low int64
			if rule.bit == spirv.LoopControlDependencyLength || rule.bit == spirv.LoopControlIterationMultiple {
				low = 1
			}
			n, _ := c.integer(arg, a.Name, low, math.MaxInt32)
			control[rule.bit] = []uint32{uint32(n)}
		}
	}
	return control
}
