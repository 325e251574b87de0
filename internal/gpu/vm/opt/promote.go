package opt

import (
	"encoding/binary"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
)

// eachPrivateAccess calls f, in order, for every instruction that names a private region.
func (o *optimizer) eachPrivateAccess(f func(block int, in *ir.Instr)) {
	for block, b := range o.Blocks {
		for i := range b.Code {
			if in := &b.Code[i]; in.Accesses() && in.Region != ir.Far && o.Regions[in.Region].Space == ir.Private {
				f(block, in)
			}
		}
	}
}

// direct reports whether in loads or stores at a place that is known to be in its region.
func (o *optimizer) direct(in *ir.Instr) bool {
	return (in.Op == ir.Load || in.Op == ir.Store) && in.A == ir.None &&
		uint64(in.Offset)+uint64(in.Size) <= uint64(o.Regions[in.Region].Size)
}

// indexed reports, for each region, whether it has to stay in memory.
func (o *optimizer) indexed() []bool {
	indexed := make([]bool, len(o.Regions))
	o.eachPrivateAccess(func(_ int, in *ir.Instr) { indexed[in.Region] = indexed[in.Region] || !o.direct(in) })
	return indexed
}

// A cell is one scalar of a private variable.
type cell struct {
	region ir.RegionID
	offset uint32
	wide   bool
}

func cellOf(in *ir.Instr) cell { return cell{in.Region, in.Offset, in.Size == 8} }

// dominance returns a function that reports whether every path to block b goes through block a.
func (o *optimizer) dominance() func(a, b int) bool {
	// Each block is given a range of numbers, within which lie those of the blocks that it dominates.
	sizes := slices.Repeat([]int{1}, len(o.Blocks))
	for i := len(o.Blocks) - 1; i > 0; i-- {
		sizes[o.Blocks[i].Dominator] += sizes[i]
	}
	starts, given := make([]int, len(o.Blocks)), make([]int, len(o.Blocks))
	for i := 1; i < len(o.Blocks); i++ {
		parent := o.Blocks[i].Dominator
		starts[i] = starts[parent] + 1 + given[parent]
		given[parent] += sizes[i]
	}
	return func(a, b int) bool { return starts[a] <= starts[b] && starts[b] < starts[a]+sizes[a] }
}

// findTables shares among all invocations the variables that are always filled with constants before they are indexed,
// which is how a compiler looks something up in a constant array.
func (o *optimizer) findTables() {
	isTable, dominates, held := o.indexed(), o.dominance(), map[cell]ir.Reg{}
	fills := make([]struct {
		block int // the stores that count are all in this one
		bytes uint32
	}, len(o.Regions))
	counted := map[cellIn]bool{}
	o.eachPrivateAccess(func(block int, in *ir.Instr) {
		if !isTable[in.Region] {
			return
		}
		fill := &fills[in.Region]
		full := fill.bytes == o.Regions[in.Region].Size && dominates(fill.block, block)
		if in.Op == ir.Load {
			isTable[in.Region] = full
			return
		}
		before, again := held[cellOf(in)]
		held[cellOf(in)] = in.C
		isTable[in.Region] = o.direct(in) && o.Values[in.C].Known() && (!again || before == in.C)
		if here := (cellIn{cellOf(in), block}); !full && !counted[here] {
			if fill.block != block {
				fill.block, fill.bytes = block, 0
			}
			counted[here] = true
			fill.bytes += uint32(in.Size)
		}
	})
	for id := range o.Regions {
		if r := &o.Regions[id]; isTable[id] {
			r.Space, r.Data = ir.Table, make([]byte, r.Size)
		}
	}
	for c, r := range held {
		if data := o.Regions[c.region].Data; data != nil && c.wide {
			binary.LittleEndian.PutUint64(data[c.offset:], o.Values[r].Bits)
		} else if data != nil {
			binary.LittleEndian.PutUint32(data[c.offset:], uint32(o.Values[r].Bits))
		}
	}
	for i := range o.Blocks {
		o.Blocks[i].Code = slices.DeleteFunc(o.Blocks[i].Code, func(in ir.Instr) bool {
			return in.Op == ir.Store && in.Region != ir.Far && o.Regions[in.Region].Space == ir.Table
		})
	}
}

type cellIn struct {
	cell
	block int
}

type arrival struct {
	from int
	edge *ir.Edge
}

// A promoter finds what cells hold by searching back from where they are read.
type promoter struct {
	*optimizer
	arrivals       [][]arrival
	atStart, atEnd map[cellIn]ir.Reg
	unjoined       []cellIn // their registers have no moves yet
	work           int
}

// promote takes out of memory the private variables that are never indexed by a variable.
func (o *optimizer) promote() error {
	p := promoter{optimizer: o, arrivals: make([][]arrival, len(o.Blocks)), atStart: map[cellIn]ir.Reg{}, atEnd: map[cellIn]ir.Reg{}}
	o.eachEdge(func(from int, e *ir.Edge) { p.arrivals[e.To] = append(p.arrivals[e.To], arrival{from, e}) })
	indexed := o.indexed()
	for i := range o.Blocks {
		o.Blocks[i].Code = slices.DeleteFunc(o.Blocks[i].Code, func(in ir.Instr) bool {
			if !in.Accesses() || in.Region == ir.Far || o.Regions[in.Region].Space != ir.Private || indexed[in.Region] {
				return false
			}
			if here := (cellIn{cellOf(&in), i}); in.Op == ir.Store {
				p.atEnd[here] = in.C
			} else {
				o.same[in.Dst] = p.find(here)
			}
			return true
		})
	}
	for i := 0; i < len(p.unjoined) && p.work <= maxWork; i++ {
		here := p.unjoined[i]
		for _, a := range p.arrivals[here.block] {
			a.edge.Moves = append(a.edge.Moves, ir.Move{Dst: p.atStart[here], Src: p.find(cellIn{here.cell, a.from})})
		}
	}
	if p.work > maxWork {
		return errTooLarge
	}
	return nil
}

// find returns what a cell holds after the stores that have been seen in a block.
func (p *promoter) find(at cellIn) ir.Reg {
	for ; p.work <= maxWork; at.block = p.arrivals[at.block][0].from {
		p.work++
		if r, ok := p.atEnd[at]; ok {
			return r
		}
		if r, ok := p.atStart[at]; ok {
			return r
		}
		if len(p.arrivals[at.block]) > 1 {
			p.atStart[at] = p.NewReg(ir.Value{Wide: at.wide})
			p.unjoined = append(p.unjoined, at)
			return p.atStart[at]
		}
		if len(p.arrivals[at.block]) == 0 {
			break
		}
	}
	return p.Fixed(ir.Value{Wide: at.wide, Unset: p.Regions[at.region].Site})
}
