package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

func dequantizeKernels(v isa) {
	for _, to := range []wideFormat{f32, f16, bf16} {
		v.kernel("dequantizeTo"+to.name, "func(dst, src *byte, n int, c *Codec, f *cursor, stream bool)",
			"multiplies each element by its factor, and rounds the product to nearest even.")
		c := Dereference(Param("c"))
		eachPacking(c, func(p packing) {
			v.alignSlots(28)
			decode, round := v.scaledDecoder(p, c), v.rounder(to)
			v.eachBlock(p.bits(), func(src Mem) []vec {
				x := decode(src)
				return append(round(x[0], x[1]), round(x[2], x[3])...)
			})
		})
	}
}

// scaledDecoder returns a step that reads a turn's elements, and gives four vectors of their products with the factors.
func (v isa) scaledDecoder(p packing, c gotypes.Component) func(src Mem) []vec {
	decode, next := v.elementDecoder(p, c), factorReader()
	return func(src Mem) []vec {
		x := decode(src)
		for i, factor := range v.factorVectors(next, len(x)) {
			VMULPS(factor, x[i], x[i])
		}
		return x
	}
}

func (v isa) elementDecoder(p packing, c gotypes.Component) func(src Mem) []vec {
	switch p {
	case integers:
		step := v.constantFrom(c.Field("values").Index(1))
		return func(src Mem) (floats []vec) {
			for i := range 4 {
				floats = append(floats, v.do(VMULPS, step, v.do(VCVTDQ2PS, v.do(VPMOVSXBD, src.Offset(i*v.bytes/4)))))
			}
			return floats
		}
	case nibbles:
		planes := c.Field("nibbles")
		low, high, mask := v.inEachLane(address(planes.Index(0))), v.inEachLane(address(planes.Index(1))), v.octets(0x0f)
		widen := v.widener(32, func(codes vec) [2]vec { return [2]vec{v.lookup(low, codes), v.lookup(high, codes)} })
		return func(src Mem) []vec {
			pairs := v.do(VPMOVZXBW, src)
			return widen(v.and(mask, v.or(v.do(VPSLLW, U8(4), pairs), pairs)))
		}
	}
	widen := v.widener(32, v.planeDecoder(c.Field("decoding")))
	if p == sextets {
		unpack := v.sextetLoader()
		return func(src Mem) []vec { return widen(unpack(src)) }
	}
	return func(src Mem) []vec { return widen(src) }
}

// sextetLoader returns a step that gives each 6-bit code a byte of its own.
func (v isa) sextetLoader() func(src Mem) vec {
	// A lane needs 12 bytes. The last takes its 4 others from before them, so as not to read past the end.
	start := func(lane int) int { return min(12*lane, 12*v.lanes()-16) }
	spread := v.literal("fourBytesForThree", 1, func(i int) int { return i/4*3 + min(i%4, 2) - start(i/16) })
	lowPair, highPair := v.spill(v.dwords(0xfff)), v.spill(v.dwords(0xfff<<16))
	lowCode, highCode := v.spill(v.words(0x3f)), v.spill(v.words(0x3f<<8))
	return func(src Mem) vec {
		x := v.inEachLane(src)
		for lane := 1; lane < v.lanes(); lane++ {
			if v == avx512 {
				VINSERTI32X4(U8(lane), src.Offset(start(lane)), x, x)
			} else {
				VINSERTI128(U8(lane), src.Offset(start(lane)), x, x)
			}
		}
		quads := v.do(VPSHUFB, spread, x)
		pairs := v.or(v.and(lowPair, quads), v.and(highPair, v.do(VPSLLD, U8(4), quads)))
		return v.or(v.and(lowCode, pairs), v.and(highCode, v.do(VPSLLW, U8(2), pairs)))
	}
}
