package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A laneMask picks some of the float32s of a vector. With no register, it picks all.
type laneMask struct {
	v        isa
	register Op // an opmask, or for AVX2 a vector
}

// indices returns the dwords 0, 1, 2 and so on, enough for a row of a tile.
func (v isa) indices() Mem {
	name := "indices" + v.name
	if _, known := literals[name]; !known {
		literals[name] = GLOBL(name, RODATA|NOPTR)
		for i := range v.tileVectors() * v.floats() {
			DATA(4*i, U32(i))
		}
	}
	return literals[name]
}

// firstLanes picks the elements below count, of a vector that starts at element first.
func (v isa) firstLanes(count reg.Register, first int) laneMask {
	low := XMM()
	VMOVQ(count, low)
	limit, indices := v.do(VPBROADCASTD, low), v.indices().Offset(4*first)
	if !v.hasMasks() {
		return laneMask{v, v.do(VPCMPGTD, indices, limit)}
	}
	picked := K()
	VPCMPGTD(indices, limit, picked)
	return laneMask{v, picked}
}

// load gives the elements that are picked, and zeros for the rest. For AVX2 the whole vector must be readable.
func (m laneMask) load(from Mem) vec {
	x := m.v.vec()
	if m.v.hasMasks() {
		VMOVUPS_Z(from, m.register, x)
	} else {
		VMASKMOVPS(from, m.register, x)
	}
	return x
}

func (m laneMask) store(x vec, to Mem) {
	switch {
	case m.register == nil:
		VMOVUPS(x, to)
	case m.v.hasMasks():
		VMOVUPS(x, m.register, to)
	default:
		VMASKMOVPS(x, m.register, to)
	}
}

// orElse returns x where it is picked, and otherwise the filler.
func (m laneMask) orElse(x vec, filler Op) vec {
	if m.register == nil {
		return x
	}
	chosen := m.v.vec()
	if m.v.hasMasks() {
		VBLENDMPS(x, filler, m.register, chosen)
	} else {
		VBLENDVPS(m.register, x, m.v.register(filler), chosen)
	}
	return chosen
}
