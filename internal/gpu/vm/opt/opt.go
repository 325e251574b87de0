// Package opt makes a freshly lowered program quick to run, and gives its values registers.
package opt

import (
	"errors"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// maxWork bounds the steps that are not linear in the size of a program.
const maxWork = 1 << 22

var errTooLarge = errors.New("the shader has too many variables and branches")

// Optimize takes a program in which each register is set in one place, or by the moves into one block.
// It leaves one that an executor may run without a mask, but for moves, [ir.Keep] and what has effects.
// If the program is to be robust, a load past a private array is left to give 0.
func Optimize(p *ir.Program, robust bool) error {
	o := &optimizer{Builder: ir.NewBuilder(p), same: map[ir.Reg]ir.Reg{}}
	o.findTables()
	if err := o.promote(); err != nil {
		return err
	}
	o.dropIdleMoves()
	o.fold()
	if !robust {
		o.forwardStores()
	}
	o.dropUnused()
	o.untangleMoves()
	loops, err := findLoops(p)
	if err != nil {
		return err
	}
	o.keepPastLoops(loops)
	o.allocate(loops)
	return nil
}

type optimizer struct {
	*ir.Builder
	same map[ir.Reg]ir.Reg // registers that are to be replaced
}

func (o *optimizer) resolve(r ir.Reg) ir.Reg {
	root := r
	for next, ok := o.same[root]; ok; next, ok = o.same[root] {
		root = next
	}
	for r != root {
		r, o.same[r] = o.same[r], root
	}
	return root
}

// eachSource calls f for every register that a block reads. The index of an edge's is the length of the code.
func eachSource(b *ir.Block, f func(index int, r *ir.Reg)) {
	for i := range b.Code {
		for _, r := range b.Code[i].Sources() {
			if *r != ir.None {
				f(i, r)
			}
		}
	}
	for e := range b.Edges {
		edge := &b.Edges[e]
		f(len(b.Code), &edge.When)
		for m := range edge.Moves {
			f(len(b.Code), &edge.Moves[m].Src)
		}
	}
}

// eachResult is as eachSource, for the registers that a block sets.
func eachResult(b *ir.Block, f func(index int, r *ir.Reg)) {
	for i := range b.Code {
		if b.Code[i].Dst != ir.None {
			f(i, &b.Code[i].Dst)
		}
	}
	for _, edge := range b.Edges {
		for m := range edge.Moves {
			f(len(b.Code), &edge.Moves[m].Dst)
		}
	}
}

func (o *optimizer) eachEdge(f func(from int, e *ir.Edge)) {
	for i := range o.Blocks {
		for e := range o.Blocks[i].Edges {
			f(i, &o.Blocks[i].Edges[e])
		}
	}
}

// moveSources returns what is moved to each register, and the registers in the order of their first moves.
func (o *optimizer) moveSources() (sources map[ir.Reg][]ir.Reg, order []ir.Reg) {
	sources = map[ir.Reg][]ir.Reg{}
	o.eachEdge(func(_ int, e *ir.Edge) {
		for _, m := range e.Moves {
			if sources[m.Dst] == nil {
				order = append(order, m.Dst)
			}
			sources[m.Dst] = append(sources[m.Dst], m.Src)
		}
	})
	return sources, order
}

// dropIdleMoves replaces each register that is only ever given one value.
func (o *optimizer) dropIdleMoves() {
	sources, order := o.moveSources()
	// A round sees through one more level of loops. What the last leaves is slower but still right.
	const rounds = 8
	for range rounds {
		before := len(order)
		order = slices.DeleteFunc(order, func(dst ir.Reg) bool {
			only := dst
			for _, src := range sources[dst] {
				if src = o.resolve(src); src != dst && src != only {
					if only != dst {
						return false
					}
					only = src
				}
			}
			if only != dst {
				o.same[dst] = only
			}
			return true
		})
		if len(order) == before {
			break
		}
	}
	o.eachEdge(func(_ int, e *ir.Edge) {
		e.Moves = slices.DeleteFunc(e.Moves, func(m ir.Move) bool { return o.resolve(m.Dst) != m.Dst })
	})
}

// fold builds each block again, now that it is known what the variables hold.
func (o *optimizer) fold() {
	for i := range o.Blocks {
		for _, in := range o.Blocks[i].Code {
			for _, r := range in.Sources() {
				*r = o.resolve(*r)
			}
			if o.Site = in.Site; in.Dst == ir.None {
				o.Do(in)
			} else if r := o.Compute(in, o.Values[in.Dst].Wide); r != in.Dst {
				o.same[in.Dst] = r
			}
		}
		o.Blocks[i].Code = o.Take()
	}
	o.resolveSources()
}

func (o *optimizer) resolveSources() {
	for i := range o.Blocks {
		eachSource(&o.Blocks[i], func(_ int, r *ir.Reg) { *r = o.resolve(*r) })
	}
}

// matters reports whether in must run even if nothing reads its result. A load may be out of bounds.
func (o *optimizer) matters(in *ir.Instr) bool {
	return !o.Pure(in) && in.Op != ir.Shuffle && in.Op != ir.Ballot && in.Op != ir.Scan && in.Op != ir.Doubt
}

func (o *optimizer) dropUnused() {
	used, setBy := make([]bool, len(o.Values)), make([]*ir.Instr, len(o.Values))
	var fresh []ir.Reg
	use := func(r ir.Reg) {
		if !used[r] {
			used[r], fresh = true, append(fresh, r)
		}
	}
	useSources := func(in *ir.Instr) {
		for _, r := range in.Sources() {
			use(*r)
		}
	}
	for _, b := range o.Blocks {
		for i := range b.Code {
			if in := &b.Code[i]; o.matters(in) {
				useSources(in)
			} else {
				setBy[in.Dst] = in
			}
		}
		for _, e := range b.Edges {
			use(e.When)
		}
	}
	moved, _ := o.moveSources()
	for i := 0; i < len(fresh); i++ {
		if in := setBy[fresh[i]]; in != nil {
			useSources(in)
		}
		for _, src := range moved[fresh[i]] {
			use(src)
		}
	}
	for i := range o.Blocks {
		b := &o.Blocks[i]
		b.Code = slices.DeleteFunc(b.Code, func(in ir.Instr) bool { return !o.matters(&in) && !used[in.Dst] })
	}
	o.eachEdge(func(_ int, e *ir.Edge) {
		e.Moves = slices.DeleteFunc(e.Moves, func(m ir.Move) bool { return !used[m.Dst] || m.Dst == m.Src })
	})
}

// untangleMoves copies what a move to a loop's header would overwrite before another had read it.
func (o *optimizer) untangleMoves() {
	o.eachEdge(func(from int, e *ir.Edge) {
		if e.To > from {
			return
		}
		written := map[ir.Reg]bool{}
		for i := range e.Moves {
			m := &e.Moves[i]
			if written[m.Src] {
				saved := o.NewReg(ir.Value{Wide: o.Values[m.Src].Wide})
				o.Blocks[from].Code = append(o.Blocks[from].Code, ir.Instr{Op: ir.Copy, Dst: saved, A: m.Src})
				m.Src = saved
			}
			written[m.Dst] = true
		}
	})
}
