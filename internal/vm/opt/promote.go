package opt

import (
	"encoding/binary"
	"slices"

	"github.com/narrowfloat/narrow/internal/vm/ir"
)

// eachPrivateAccess calls f for every instruction that names a private region.
func (o *optimizer) eachPrivateAccess(f func(in *ir.Instr)) {
	for _, b := range o.Blocks {
		for i := range b.Code {
			if in := &b.Code[i]; in.Accesses() && in.Region != ir.Far && o.Regions[in.Region].Space == ir.Private {
				f(in)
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
	o.eachPrivateAccess(func(in *ir.Instr) { indexed[in.Region] = indexed[in.Region] || !o.direct(in) })
	return indexed
}

// A cell is one scalar of a private variable.
type cell struct {
	region ir.RegionID
	offset uint32
	wide   bool
}

func cellOf(in *ir.Instr) cell { return cell{in.Region, in.Offset, in.Size == 8} }

// findTables shares among all invocations the variables that are filled with constants and then indexed,
// which is how a compiler looks something up in a constant array.
func (o *optimizer) findTables() {
	isTable, held, filled := o.indexed(), map[cell]ir.Reg{}, make([]uint32, len(o.Regions))
	o.eachPrivateAccess(func(in *ir.Instr) {
		if in.Op == ir.Load || !isTable[in.Region] {
			return
		}
		before, again := held[cellOf(in)]
		if !o.direct(in) || !o.Values[in.C].Known() || again && before != in.C {
			isTable[in.Region] = false
		} else if !again {
			held[cellOf(in)] = in.C
			filled[in.Region] += uint32(in.Size)
		}
	})
	for id := range o.Regions {
		if r := &o.Regions[id]; isTable[id] && filled[id] == r.Size {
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
