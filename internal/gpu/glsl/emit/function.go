package emit

import (
	"maps"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/glsl/ir"
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A body is the function that is being written.
type body struct {
	locals, code      section
	values            map[*ir.Variable]id // parameters that need no variable
	formats           map[*ir.Variable]spirv.ImageFormat
	own               []*ir.Variable // its parameters and local variables, which another instance may have too
	block             id             // or 0 after a jump
	breaks, continues id
	precise           bool
	line              *ir.Line // or nil
}

func (e *emitter) functionID(f *ir.Function) id {
	if e.functions[f] == 0 {
		e.functions[f] = e.newID()
		e.name(e.functions[f], f.Name)
	}
	return e.functions[f]
}

// parameterType is that of a value for an in parameter, and of a pointer to the caller's copy for the others.
func (e *emitter) parameterType(p *ir.Variable) id {
	if p.Type.Has(types.HasOpaque) {
		return e.opaquePointerType(p.Type, p)
	}
	if p.Out {
		return e.pointerType(spirv.StorageClassFunction, e.typeID(p.Type))
	}
	return e.typeID(p.Type)
}

func (e *emitter) function(f instance) {
	for _, v := range e.own {
		delete(e.variables, v)
	}
	e.at, e.body = f.Pos, body{locals: e.locals[:0], code: e.code[:0], values: map[*ir.Variable]id{}, precise: f.Precise, formats: f.formats}
	signature := []id{e.typeID(f.Result)}
	for _, p := range f.Params {
		signature = append(signature, e.parameterType(p))
	}
	typ := e.global(spirv.OpTypeFunction, 0, signature...)
	if f.id == 0 {
		f.id = e.functionID(f.Function)
	}
	e.add(&e.definitions, spirv.OpFunction, signature[0], f.id, uint32(spirv.FunctionControlNone), typ)
	for i, p := range f.Params {
		e.parameter(p, e.add(&e.definitions, spirv.OpFunctionParameter, signature[i+1], e.newID()))
	}
	e.block = e.add(&e.definitions, spirv.OpLabel, 0, e.newID())
	if f.Function == e.Functions[0] {
		e.statements(e.Init)
	}
	if e.statements(f.Body); f.Result == types.Void {
		e.jump(spirv.OpReturn)
	} else if e.block != 0 {
		e.jump(spirv.OpReturnValue, e.global(spirv.OpUndef, signature[0]))
	}
	e.definitions.join(e.locals)
	e.definitions.join(e.code)
	e.add(&e.definitions, spirv.OpFunctionEnd, 0, 0)
}

func (e *emitter) parameter(p *ir.Variable, value id) {
	e.name(value, p.Name)
	if p.Out || p.Type.Has(types.HasOpaque) {
		e.variables[p] = value
		e.markAliasing(value, p.Type, p.Memory)
		return
	}
	if p.Type.Kind == types.KindReference {
		e.decorate(value, spirv.DecorationAliased)
	}
	if p.Written || p.Type.Kind > types.KindVector && p.Type.Kind != types.KindReference { // only a variable can be indexed
		e.do(spirv.OpStore, e.variable(p), value)
	} else {
		e.values[p] = value
	}
}

// do writes an instruction that has no result.
func (e *emitter) do(op spirv.Op, args ...uint32) { e.add(&e.code, op, 0, 0, args...) }

// jump ends the block, unless something already has.
func (e *emitter) jump(op spirv.Op, args ...uint32) {
	if e.block != 0 {
		e.do(op, args...)
	}
	e.block = 0
}

// label starts a block. The one before falls into it, unless it has ended.
func (e *emitter) label(block id) {
	e.jump(spirv.OpBranch, block)
	e.block = e.add(&e.code, spirv.OpLabel, 0, block)
	e.locate(e.line)
}

// locate says where in the source the instructions are, from here to the end of the block.
func (e *emitter) locate(line *ir.Line) {
	if e.line = line; line == nil {
		return
	}
	name := line.File.Name
	if e.files[name] == 0 {
		e.files[name] = e.add(&e.strings, spirv.OpString, 0, e.newID(), spirv.Words(name)...)
	}
	e.do(spirv.OpLine, e.files[name], uint32(line.Line), 0)
}

func (e *emitter) statements(list []ir.Stmt) {
	for _, s := range list {
		if e.block == 0 {
			return // the rest cannot be reached
		}
		switch s := s.(type) {
		case *ir.Line:
			e.locate(s)
		case *ir.Expr:
			e.effects(s)
		case *ir.If:
			var other func()
			if s.Else != nil {
				other = func() { e.statements(s.Else) }
			}
			e.branch(e.value(s.Cond), s.Control, func() { e.statements(s.Then) }, other)
		case *ir.Loop:
			e.loop(s)
		case *ir.Switch:
			e.switchStatement(s)
		case *ir.Break:
			e.jump(spirv.OpBranch, e.breaks)
		case *ir.Continue:
			e.jump(spirv.OpBranch, e.continues)
		case *ir.Return:
			if s.Value == nil {
				e.jump(spirv.OpReturn)
			} else {
				e.jump(spirv.OpReturnValue, e.value(s.Value))
			}
		}
	}
}

// branch writes a selection. An arm may be nil.
func (e *emitter) branch(cond id, control spirv.SelectionControl, arms ...func()) {
	merge := e.newID()
	targets := []id{merge, merge}
	for i, arm := range arms {
		if arm != nil {
			targets[i] = e.newID()
		}
	}
	e.do(spirv.OpSelectionMerge, merge, uint32(control))
	e.jump(spirv.OpBranchConditional, cond, targets[0], targets[1])
	for i, arm := range arms {
		if arm != nil {
			e.label(targets[i])
			arm()
			e.jump(spirv.OpBranch, merge)
		}
	}
	e.label(merge)
}

func (e *emitter) loop(s *ir.Loop) {
	header, merge, next := e.newID(), e.newID(), e.newID()
	args := []uint32{merge, next, 0}
	for _, bit := range slices.Sorted(maps.Keys(s.Control)) {
		args[2] |= uint32(bit)
		args = append(args, s.Control[bit]...)
	}
	e.label(header)
	e.do(spirv.OpLoopMerge, args...)
	e.label(e.newID())
	if s.Cond != nil && !s.TestLast {
		cond, body := e.value(s.Cond), e.newID()
		e.jump(spirv.OpBranchConditional, cond, body, merge)
		e.label(body)
	}
	breaks, continues, line := e.breaks, e.continues, e.line
	e.breaks, e.continues = merge, next
	e.statements(s.Body)
	e.breaks, e.continues, e.line = breaks, continues, line

	e.label(next)
	if s.Step != nil {
		e.effects(s.Step)
	}
	if s.TestLast {
		e.jump(spirv.OpBranchConditional, e.value(s.Cond), header, merge)
	}
	e.jump(spirv.OpBranch, header)
	e.label(merge)
}

func (e *emitter) switchStatement(s *ir.Switch) {
	tag, merge := e.value(s.Tag), e.newID()
	args := []uint32{tag, merge}
	labels := make([]id, len(s.Clauses))
	for i, clause := range s.Clauses {
		if labels[i] = e.newID(); clause.Default {
			args[1] = labels[i]
		}
		for _, v := range clause.Values {
			args = append(append(args, literal(v)...), labels[i])
		}
	}
	e.do(spirv.OpSelectionMerge, merge, uint32(s.Control))
	e.jump(spirv.OpSwitch, args...)
	breaks := e.breaks
	e.breaks = merge
	for i, clause := range s.Clauses {
		e.label(labels[i])
		e.statements(clause.Body)
	}
	e.breaks = breaks
	e.label(merge)
}

func (e *emitter) call(x *ir.Expr) id {
	params := x.Callee.Params
	args, places := make([]id, len(params)), make([]place, len(params))
	for i, p := range params {
		if p.Type.Has(types.HasOpaque) {
			args[i] = e.opaquePointer(x.Args[i])
			continue
		}
		if !p.Out {
			args[i] = e.value(x.Args[i])
			continue
		}
		places[i], args[i] = e.place(x.Args[i]), e.temporary(p.Type)
		if p.In {
			e.do(spirv.OpStore, args[i], e.load(places[i]))
		}
	}
	result := e.op(spirv.OpFunctionCall, x.Type, append([]id{e.calleeID(x)}, args...)...)
	for i, p := range params {
		if p.Out {
			e.store(places[i], e.convert(e.op(spirv.OpLoad, p.Type, args[i]), p.Type, x.Args[i].Type))
		}
	}
	return result
}
