package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// packing is as in package simd.
type packing int

const (
	nibbles packing = iota + 1
	sextets
	octets
	integers
)

func (p packing) bits() int { return [...]int{nibbles: 4, sextets: 6, octets: 8, integers: 8}[p] }

// eachPacking emits a body for each packing that the simd.Codec c may have.
func eachPacking(c gotypes.Component, body func(packing)) {
	names := []string{"nibbles", "sextets", "octets", "integers"}
	variants(c.Field("packing"), int(nibbles), names, func(p int) { body(packing(p)) })
}

// shortestBlock is the fewest elements that share a factor.
const shortestBlock = 16

// factorReader returns a step that moves the argument f, a simd.cursor,
// over the shortest block, and returns where the factor of that block lies.
func factorReader() func() Mem {
	f := Dereference(Param("f"))
	values, codes, step := Load(f.Field("values"), GP64()), Load(f.Field("codes"), GP64()), Load(f.Field("step"), GP64())
	place := GP64()
	XORQ(place, place)
	return func() Mem {
		index := GP64()
		MOVQ(place, index)
		ADDQ(step, place)
		SHRQ(U8(32), index)
		MOVBQZX(Mem{Base: codes, Index: index, Scale: 1}, index)
		return Mem{Base: values, Index: index, Scale: 4}
	}
}

// factorVectors returns the factors of the next count vectors of floats.
func (v isa) factorVectors(next func() Mem, count int) []vec {
	var factors []vec
	for len(factors) < count {
		factor := v.do(VBROADCASTSS, next())
		for range 4 * shortestBlock / v.bytes {
			factors = append(factors, factor)
		}
	}
	return factors
}

// constantFrom returns a constant with a 32-bit field in every lane.
func (v isa) constantFrom(field gotypes.Component) Op {
	return v.broadcast(VPBROADCASTD, address(field))
}

// opmask returns an AVX-512 mask with the given low bits.
func opmask(bits uint16) reg.OpmaskVirtual {
	scalar, k := GP32(), K()
	MOVL(U32(bits), scalar)
	KMOVW(scalar, k)
	return k
}
