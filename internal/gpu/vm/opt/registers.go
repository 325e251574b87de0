package opt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

const maxLoopDepth = 255

// A loop is the blocks from its header to the one that leads back there.
type loop struct {
	first, last int
	depth       int
	outer       *loop
}

func (l *loop) has(block int) bool { return l.first <= block && block <= l.last }

// findLoops returns the innermost loop around each block, or nil.
func findLoops(p *ir.Program) ([]*loop, error) {
	last := map[int]int{}
	for i, b := range p.Blocks {
		for _, e := range b.Edges {
			if e.To <= i {
				last[e.To] = i
			}
		}
	}
	loops := make([]*loop, len(p.Blocks))
	var current *loop
	for i := range loops {
		for current != nil && !current.has(i) {
			current = current.outer
		}
		if end, ok := last[i]; ok {
			if current = (&loop{first: i, last: end, outer: current}); current.outer != nil {
				current.depth = current.outer.depth + 1
			}
			if current.depth == maxLoopDepth {
				return nil, fmt.Errorf("loops are nested over %d deep", maxLoopDepth)
			}
		}
		loops[i] = current
	}
	return loops, nil
}

// widestWithout returns the outermost of l and the loops around it that do not have the block, or nil.
func (l *loop) widestWithout(block int) (widest *loop) {
	for ; l != nil && !l.has(block); l = l.outer {
		widest = l
	}
	return widest
}

// homes returns the block where each register gets its value, and -1 for those that always have one.
func (o *optimizer) homes() []int {
	homes := slices.Repeat([]int{-1}, len(o.Values))
	for i, b := range o.Blocks {
		for _, in := range b.Code {
			homes[in.Dst] = i
		}
		for _, e := range b.Edges {
			for _, m := range e.Moves {
				homes[m.Dst] = e.To
			}
		}
	}
	homes[ir.None] = -1
	return homes
}

// keepPastLoops protects the values that are read after their loop has ended. An invocation that leaves
// a loop early would otherwise have them overwritten by the turns that the others take.
func (o *optimizer) keepPastLoops(loops []*loop) {
	homes, kept := o.homes(), map[ir.Reg]ir.Reg{}
	keeps := make([][]ir.Instr, len(o.Blocks))
	for i := range o.Blocks {
		eachSource(&o.Blocks[i], func(_ int, r *ir.Reg) {
			home := homes[*r]
			if home < 0 || loops[home] == nil || loops[home].has(i) {
				return
			}
			if kept[*r] == ir.None {
				kept[*r] = o.NewReg(ir.Value{Wide: o.Values[*r].Wide})
				keeps[home] = append(keeps[home], ir.Instr{Op: ir.Keep, Dst: kept[*r], A: *r})
			}
			*r = kept[*r]
		})
	}
	for i := range o.Blocks {
		o.Blocks[i].Code = append(o.Blocks[i].Code, keeps[i]...)
	}
}

// A lifetime is the stretch of the program, counted in instructions, over which a register is in use.
type lifetime struct {
	reg                   ir.Reg
	start, end            int
	firstBlock, lastBlock int
}

// lifetimes returns those of all the registers that the program sets.
func (o *optimizer) lifetimes(loops []*loop) []lifetime {
	starts := make([]int, len(o.Blocks)+1)
	for i, b := range o.Blocks {
		starts[i+1] = starts[i] + len(b.Code) + 1
	}
	all := make([]lifetime, len(o.Values))
	for i := range o.Blocks {
		touch := func(index int, r *ir.Reg) {
			if *r < ir.FirstFree || o.Values[*r].Fixed {
				return
			}
			t, at := &all[*r], starts[i]+index
			if t.reg == ir.None {
				*t = lifetime{*r, at, at, i, i}
			}
			t.start, t.end, t.lastBlock = min(t.start, at), max(t.end, at), i
		}
		eachResult(&o.Blocks[i], touch)
		eachSource(&o.Blocks[i], touch)
	}
	all = slices.DeleteFunc(all, func(t lifetime) bool { return t.reg == ir.None })
	// What goes into a loop or comes out of one must last through all its turns.
	for i := range all {
		t := &all[i]
		if l := loops[t.firstBlock].widestWithout(t.lastBlock); l != nil {
			t.start = starts[l.first]
		}
		if l := loops[t.lastBlock].widestWithout(t.firstBlock); l != nil {
			t.end = starts[l.last+1] - 1
		}
	}
	return all
}

// allocate renumbers the registers so that those never in use together are one, which keeps them in the cache.
// A result never shares with an operand.
func (o *optimizer) allocate(loops []*loop) {
	byStart := o.lifetimes(loops)
	byEnd := slices.Clone(byStart)
	slices.SortStableFunc(byStart, func(a, b lifetime) int { return cmp.Compare(a.start, b.start) })
	slices.SortStableFunc(byEnd, func(a, b lifetime) int { return cmp.Compare(a.end, b.end) })

	old, renamed := o.Values, make([]ir.Reg, len(o.Values))
	o.Values = slices.Clone(old[:ir.FirstFree])
	free := map[bool][]ir.Reg{}
	for _, t := range byStart {
		for ; byEnd[0].end < t.start; byEnd = byEnd[1:] {
			done := byEnd[0].reg
			free[old[done].Wide] = append(free[old[done].Wide], renamed[done])
		}
		wide := old[t.reg].Wide
		if n := len(free[wide]); n > 0 {
			renamed[t.reg], free[wide] = free[wide][n-1], free[wide][:n-1]
		} else {
			renamed[t.reg] = o.NewReg(old[t.reg])
		}
	}
	rename := func(_ int, r *ir.Reg) {
		if *r < ir.FirstFree {
			return
		}
		if renamed[*r] == ir.None {
			renamed[*r] = o.NewReg(old[*r])
		}
		*r = renamed[*r]
	}
	for i := range o.Blocks {
		eachResult(&o.Blocks[i], rename)
		eachSource(&o.Blocks[i], rename)
	}
}
