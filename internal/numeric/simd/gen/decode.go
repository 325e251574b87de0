package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

func decodeKernels(v isa) {
	decodeKernel(v, "decodeToWords", 16, "sets each 16-bit word of dst to the one that d has for a byte of src.")
	decodeKernel(v, "decodeToF32", 32, "does the same, and puts the word in the top half of 32 bits.")
}

func decodeKernel(v isa, name string, dstBits int, doc string) {
	v.kernel(name, "func(dst, src *byte, n int, d *decoding, stream bool)", doc)
	v.alignSlots(17)
	decode := v.widener(dstBits, v.planeDecoder(Dereference(Param("d"))))
	v.eachBlock(8, func(src Mem) []vec { return decode(src) })
}

// planeDecoder returns the step that builds the low and the high byte of each code's word from four 16-entry lookups.
func (v isa) planeDecoder(d gotypes.Component) func(codes vec) [2]vec {
	octets := func(field gotypes.Component) Op { return v.broadcast(VPBROADCASTB, address(field)) }
	offset, magnitudes, topStart := octets(d.Field("offset")), octets(d.Field("magnitudes")), octets(d.Field("topStart"))
	hasOddOne := Load(d.Field("hasOddOne"), GP8())
	var oddOne [2]Op
	var tables [2][4]Op
	for plane := range tables {
		oddOne[plane] = octets(d.Field("oddOne").Index(plane))
		for i, name := range []string{"row", "column", "bottom", "top"} {
			tables[plane][i] = v.table(address(d.Field("planes").Index(plane).Field(name)))
		}
	}
	nibble, sixteenAndUp, negativeZero := v.octets(0x0f), v.octets(0x70), v.octets(0x80)

	return func(codes vec) [2]vec {
		moved, magnitude := v.do(VPADDB, offset, codes), v.and(magnitudes, codes)
		row, column := v.and(nibble, v.do(VPSRLW, U8(4), moved)), v.and(nibble, moved)
		bottom, top := v.do(VPADDB, sixteenAndUp, magnitude), v.do(VPSUBB, topStart, magnitude)
		var planes [2]vec
		for i, t := range tables {
			ordinary := v.xor(v.lookup(t[0], row), v.lookup(t[1], column))
			planes[i] = v.xor3(v.lookup(t[2], bottom), v.lookup(t[3], top), ordinary)
		}
		when(hasOddOne, "oddOne", func() { v.replaceWhereEqual(codes, negativeZero, planes, oddOne) })
		return planes
	}
}

// widener returns a step from a vector of codes to their words or, in the top half of 32 bits, their floats.
func (v isa) widener(dstBits int, planesOf func(codes vec) [2]vec) func(codes Op) []vec {
	zero := v.zero()
	// Unpacking works within lanes, so deal the codes out to the lanes first.
	order := v.transposition(dstBits/8, 32/dstBits)
	return func(codes Op) []vec {
		planes := planesOf(v.permute(codes, order))
		words := []vec{v.do(VPUNPCKLBW, planes[1], planes[0]), v.do(VPUNPCKHBW, planes[1], planes[0])}
		if dstBits == 16 {
			return words
		}
		var floats []vec
		for _, x := range words {
			floats = append(floats, v.do(VPUNPCKLWD, x, zero), v.do(VPUNPCKHWD, x, zero))
		}
		return floats
	}
}

// replaceWhereEqual overwrites the bytes of each plane at which a equals b.
func (v isa) replaceWhereEqual(a vec, b Op, planes [2]vec, with [2]Op) {
	if v.hasMasks() {
		where := K()
		VPCMPEQB(b, a, where)
		for i, plane := range planes {
			VMOVDQU8(with[i], where, plane)
		}
		return
	}
	where := v.do(VPCMPEQB, b, a)
	for i, plane := range planes {
		VPBLENDVB(where, with[i], plane, plane)
	}
}
