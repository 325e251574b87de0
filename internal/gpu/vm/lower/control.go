package lower

import (
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// A function is the code from an OpFunction to just before its end.
type function struct {
	code    []spirv.Instruction
	params  []*spirv.Instruction
	blocks  map[spirv.ID]*block
	order   []*block // structured, as package ir defines it
	running bool

	// These are for a trace.
	last  spirv.ID            // the block that the module has last
	jumps map[spirv.ID]string // the statement that leads to a block: break or continue
}

type block struct {
	label  *spirv.Instruction
	code   []spirv.Instruction
	phis   []*spirv.Instruction
	isLoop bool
	next   []spirv.ID // its successors, then where its loop continues, then where its construct merges
	before spirv.ID   // the block before it in the module
	seen   bool
}

// A frame is one call of a function.
type frame struct {
	*function
	values   map[spirv.ID]value
	arrivals map[spirv.ID][]arrival
	begun    map[spirv.ID]int // the index of each block that has been lowered
	returns  []arrival
	result   *typ
	label    spirv.ID // of the current block
}

// An arrival is an edge whose block has yet to be begun, with the values that it brings.
type arrival struct {
	block, edge int
	values      []value
}

// split finds the blocks of a function, and their order.
func (l *lowerer) split(f *function) {
	f.blocks, f.jumps = map[spirv.ID]*block{}, map[spirv.ID]string{}
	var first, current *block
	var structure []spirv.ID
	start := 0
	for i := 1; i < len(f.code); i++ {
		switch l.in = &f.code[i]; {
		case l.in.Op == spirv.OpFunctionParameter && first == nil:
			f.params = append(f.params, l.in)
		case l.in.Op == spirv.OpLabel:
			l.need(current == nil, "the block before it has not ended")
			l.need(len(f.blocks) < maxBlocks, "the function has over %d blocks", maxBlocks)
			current, start, structure = &block{label: l.in, before: f.last}, i+1, nil
			f.last = l.in.Result
			if f.blocks[l.in.Result] = current; first == nil {
				first = current
			}
		case current == nil:
			l.need(l.noteLine(), "it is not in a block")
		case l.in.Op == spirv.OpPhi:
			current.phis = append(current.phis, l.in)
		case l.in.Op == spirv.OpLoopMerge:
			current.isLoop, structure = true, []spirv.ID{l.id(1), l.id(0)}
			f.jumps[l.id(0)], f.jumps[l.id(1)] = "break", ifElse(l.id(1) == f.last, "", "continue")
		case l.in.Op == spirv.OpSelectionMerge:
			structure = []spirv.ID{l.id(0)}
		default:
			if targets, ends := l.targets(); ends {
				current.code, current.next = f.code[start:i+1], append(targets, structure...)
				if current = nil; l.in.Op == spirv.OpSwitch && len(structure) == 1 {
					f.jumps[structure[0]] = "break"
				}
			}
		}
	}
	l.need(first != nil && current == nil, "the function has no body, or its last block does not end")
	l.visit(f, first)
	slices.Reverse(f.order)
}

// visit lists a block after all that it leads to. Going first to a merge block puts that after its whole construct.
func (l *lowerer) visit(f *function, b *block) {
	b.seen = true
	for _, id := range slices.Backward(b.next) {
		next := f.blocks[id]
		if next == nil {
			l.in = &b.code[len(b.code)-1]
			l.fail("%%%d is not a block of this function", id)
		}
		if !next.seen {
			l.visit(f, next)
		}
	}
	f.order = append(f.order, b)
}

// targets returns where the current instruction branches to, and whether it ends a block.
func (l *lowerer) targets() (ids []spirv.ID, ends bool) {
	switch l.in.Op {
	case spirv.OpBranch:
		return []spirv.ID{l.id(0)}, true
	case spirv.OpBranchConditional:
		return []spirv.ID{l.id(1), l.id(2)}, true
	case spirv.OpSwitch:
		for _, o := range l.module.Operands(l.in)[1:] {
			if o.Kind.Category() == spirv.CategoryID {
				ids = append(ids, spirv.ID(o.Words[0]))
			}
		}
		return ids, true
	case spirv.OpReturn, spirv.OpReturnValue, spirv.OpUnreachable, spirv.OpKill, spirv.OpTerminateInvocation:
		return nil, true
	}
	return nil, false
}

// call lowers the body of a function in place. It returns the result, which must be of the given type if any.
func (l *lowerer) call(id spirv.ID, args []value, want *typ) (result value) {
	f := l.functions[id]
	l.need(f != nil, "%%%d is not a function", id)
	l.need(!f.running, "the function %%%d calls itself", id)
	caller, place := l.frame, l.place
	l.within(&f.code[0], func() {
		if f.blocks == nil {
			l.split(f)
			l.in = &f.code[0]
		}
		l.frame = &frame{function: f, result: l.result(),
			values: map[spirv.ID]value{}, arrivals: map[spirv.ID][]arrival{}, begun: map[spirv.ID]int{}}
		l.need(len(args) == len(f.params), "it has %d parameters, and is called with %d", len(f.params), len(args))
		for i, param := range f.params {
			l.match(args[i], l.typeOf(param.Type))
		}
		l.traceCall(f, args)
		for i, param := range f.params {
			l.define(param.Result, args[i])
		}
		f.running = true
		for i, b := range f.order {
			l.lowerBlock(b, i == 0)
		}
		if f.running = false; len(l.frame.returns) > 0 {
			result = l.join(l.frame.returns, false)[0]
		}
	})
	if l.frame, l.place = caller, place; want != nil && l.reachable {
		l.match(result, want)
	}
	return result
}

func (l *lowerer) define(id spirv.ID, v value) {
	v.block = len(l.Blocks)
	l.frame.values[id] = v
}

func (l *lowerer) lowerBlock(b *block, isEntry bool) {
	l.in, l.frame.label = b.label, b.label.Result
	l.spend(1)
	if arrivals := l.frame.arrivals[l.frame.label]; isEntry {
		l.need(len(b.phis) == 0 && !b.isLoop, "the first block of a function cannot be branched to")
	} else if len(arrivals) == 0 {
		l.frame.begun[l.frame.label] = -1
		return
	} else {
		for i, v := range l.join(arrivals, b.isLoop) {
			l.define(b.phis[i].Result, v)
		}
	}
	l.frame.begun[l.frame.label] = len(l.Blocks)
	for i := 0; i < len(b.code) && l.reachable; i++ {
		l.in = &b.code[i]
		if l.spend(1); l.noteLine() {
			continue
		}
		l.Site = l.here("")
		if v := l.execute(); v.t != nil {
			l.define(l.in.Result, v)
		}
	}
}

// begin starts the block that some edges lead to.
func (l *lowerer) begin(arrivals []arrival) {
	l.need(len(l.Blocks) < maxBlocks, "with its calls inlined the shader has over %d blocks", maxBlocks)
	l.tree.add(arrivals)
	for _, a := range arrivals {
		l.Blocks[a.block].Edges[a.edge].To = len(l.Blocks)
	}
	l.reachable = true
}

func (l *lowerer) end(edges []ir.Edge) {
	l.Blocks = append(l.Blocks, ir.Block{Dominator: l.tree[len(l.Blocks)].parent, Code: l.Take(), Edges: edges, Site: l.Site})
	l.reachable = false
}

// join goes on from where some edges meet, and returns the values that they bring.
func (l *lowerer) join(arrivals []arrival, isLoop bool) []value {
	if a, last := arrivals[0], len(l.Blocks)-1; len(arrivals) == 1 && !isLoop {
		if a.block == last && len(l.Blocks[last].Edges) == 1 {
			l.Code, l.Blocks, l.reachable = l.Blocks[last].Code, l.Blocks[:last], true
		} else {
			l.begin(arrivals)
		}
		return a.values
	}
	l.begin(arrivals)
	var joined []value
	for _, v := range arrivals[0].values {
		joined = append(joined, l.each(v.t, func(i int) ir.Reg { return l.NewReg(ir.Value{Wide: l.Values[v.regs[i]].Wide}) }))
	}
	for _, a := range arrivals {
		l.Blocks[a.block].Edges[a.edge].Moves = moves(joined, a.values)
	}
	return joined
}

func moves(dst, src []value) (all []ir.Move) {
	for i := range dst {
		for j, r := range dst[i].regs {
			all = append(all, ir.Move{Dst: r, Src: src[i].regs[j]})
		}
	}
	return all
}

// A way is a branch that is taken when a register is true, if none before it was.
type way struct {
	when ir.Reg
	to   spirv.ID
}

// branch ends the current block.
func (l *lowerer) branch(ways []way, otherwise spirv.ID) {
	var edges []ir.Edge
	for _, w := range ways {
		if met, known := l.Known(w.when); !known {
			edges = append(edges, l.edge(w, len(edges)))
		} else if met != 0 {
			otherwise = w.to
			break
		}
	}
	l.end(append(edges, l.edge(way{to: otherwise}, len(edges))))
}

func (l *lowerer) edge(w way, index int) ir.Edge {
	target, here := l.frame.blocks[w.to], len(l.Blocks)
	l.need(target != nil, "%%%d is not a block of this function", w.to)
	l.spend(1)
	var brought []value
	for _, phi := range target.phis {
		l.within(phi, func() { brought = append(brought, l.phiOperand()) })
	}
	header, isBack := l.frame.begun[w.to]
	if !isBack {
		l.frame.arrivals[w.to] = append(l.frame.arrivals[w.to], arrival{here, index, brought})
		return ir.Edge{When: w.when}
	}
	l.need(target.isLoop && header >= 0 && l.tree.dominates(header, here),
		"it branches back to %%%d, which is not the header of a loop that it is in", w.to)
	var held []value
	for _, phi := range target.phis {
		held = append(held, l.frame.values[phi.Result])
	}
	return ir.Edge{When: w.when, To: header, Moves: moves(held, brought)}
}

// phiOperand returns what the current OpPhi takes from the current block.
func (l *lowerer) phiOperand() value {
	l.spend(len(l.in.Args) / 64)
	for i := 0; i < len(l.in.Args); i += 2 {
		if l.id(i+1) == l.frame.label {
			return value{t: l.result(), regs: l.argOf(i, l.result())}
		}
	}
	l.fail("it has no value for the way in from %%%d", l.frame.label)
	return value{}
}

func (l *lowerer) lowerSwitch() {
	selector := l.components(0, integer, 1)
	t := selector.t.scalar()
	var ways []way
	for i := 2; i < len(l.in.Args); i += 2 {
		literal := uint64(l.word(i))
		if t.wide() {
			i++
			literal |= uint64(l.word(i)) << 32
		}
		ways = append(ways, way{l.intOp(simd.LaneEq, t, selector.regs[0], l.bits(t, literal)), l.id(i + 1)})
	}
	l.branch(ways, l.id(1))
}

func (l *lowerer) leave(result value) {
	l.match(result, l.frame.result)
	l.frame.returns = append(l.frame.returns, arrival{block: len(l.Blocks), values: []value{result}})
	l.end([]ir.Edge{{}})
}

// execute lowers an instruction of a function, and returns its result if it has one.
func (l *lowerer) execute() (v value) {
	l.traceControl()
	switch l.in.Op {
	case spirv.OpNop, spirv.OpPhi, spirv.OpLoopMerge, spirv.OpSelectionMerge, spirv.OpAssumeTrueKHR:
	case spirv.OpBranch:
		l.branch(nil, l.id(0))
	case spirv.OpBranchConditional:
		l.branch([]way{{l.components(0, boolean, 1).regs[0], l.id(1)}}, l.id(2))
	case spirv.OpSwitch:
		l.lowerSwitch()
	case spirv.OpReturn:
		l.need(l.frame.result.kind == void, "the function must return %v", l.frame.result)
		l.leave(value{t: l.frame.result})
	case spirv.OpReturnValue:
		l.leave(l.arg(0))
	case spirv.OpUnreachable:
		l.Do(ir.Instr{Op: ir.Trap})
		l.end(nil)
	case spirv.OpFunctionCall:
		args := make([]value, len(l.in.Args)-1)
		l.spend(len(args))
		for i := range args {
			args[i] = l.lookup(l.id(i + 1))
		}
		return l.call(l.id(0), args, l.result())
	case spirv.OpUndef:
		return l.undefined(l.result())
	case spirv.OpCopyObject, spirv.OpCopyLogical, spirv.OpExpectKHR:
		v = l.match(l.lookup(l.id(0)), l.result())
		v.t = l.result()
	case spirv.OpExtInst:
		set := l.module.SetName(l.in)
		if set == spirv.PrintfSet {
			l.printf()
			return v
		}
		l.need(set == spirv.GLSLSet, "the instruction set %.40q is not supported", set)
		return l.builtin(spirv.GLSL(l.word(1)))
	case spirv.OpControlBarrier:
		l.barrier()
	case spirv.OpMemoryBarrier:
		l.Do(ir.Instr{Op: ir.Barrier, Offset: ir.MemoryBarrier})
	default:
		return l.firstOf(l.memoryOp, l.atomicOp, l.subgroupOp, l.cooperativeOp, l.imageOp, func() (value, bool) { return l.calculate(), true })
	}
	return v
}

// calculate lowers an instruction whose result depends on its operands alone.
func (l *lowerer) calculate() value {
	return l.firstOf(l.compositeOp, l.integerOp, l.floatingOp, l.conversionOp, l.algebraOp)
}

// firstOf offers the current instruction to each of some families of opcodes.
func (l *lowerer) firstOf(families ...func() (value, bool)) value {
	for _, family := range families {
		if v, ok := family(); ok {
			return v
		}
	}
	l.fail("this instruction is not supported")
	return value{}
}

func (l *lowerer) barrier() {
	kind := uint32(ir.WorkgroupBarrier)
	if l.constant(0) == uint64(spirv.ScopeSubgroup) {
		kind = ir.SubgroupBarrier
	}
	l.Do(ir.Instr{Op: ir.Barrier, Offset: kind})
	if scope := l.constant(1); scope == uint64(spirv.ScopeDevice) || scope == uint64(spirv.ScopeQueueFamily) {
		l.Do(ir.Instr{Op: ir.Barrier, Offset: ir.MemoryBarrier})
	}
}
