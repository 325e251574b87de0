package main

import (
	"fmt"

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
			v.eachBlockUnfenced(p.bits(), func(src Mem) []vec {
				x := decode(src)
				return append(round(x[0], x[1]), round(x[2], x[3])...)
			})
			leave()
		})
	}
	if v == avx2 {
		v.kernel("fence", "func()", "waits for streaming stores.")
		SFENCE()
		RET()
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
	case sextets:
		return v.sextetDecoder(c.Field("sextets"))
	}
	widen := v.widener(32, v.planeDecoder(c.Field("decoding")))
	return func(src Mem) []vec { return widen(src) }
}

// sextetDecoder makes an f16 of each code, as the simd.embedding e says.
func (v isa) sextetDecoder(e gotypes.Component) func(src Mem) []vec {
	lower, mask := v.broadcast(VPBROADCASTW, address(e.Field("lower"))), v.broadcast(VPBROADCASTW, address(e.Field("mask")))
	scale := v.register(v.constantFrom(e.Field("scale")))
	// Each 16 codes take 12 bytes, but a load takes 16. The last of a turn starts early, so as not to pass the end.
	start := func(group int) int { return min(12*group, 12*v.lanes()-16) }
	var spread [2]Op
	for half := range spread {
		spread[half] = v.literal(fmt.Sprint("wordsOfSextets", half), 1, func(i int) int {
			code := (half*v.bytes + i) / 2
			return (6*code/8 + i%2 - start(code/16)) % 16
		})
	}
	toTop := v.literal("sextetsToTop", 2, func(code int) int { return 1 << (10 - 6*code%8) })
	var upperHalf Op
	if v == avx512 {
		upperHalf = opmask(0xff00)
	}
	return func(src Mem) (floats []vec) {
		for half := range spread {
			group := half * v.lanes() / 2
			x := v.inEachLane(src.Offset(start(group)))
			if v == avx512 {
				VBROADCASTI32X4(src.Offset(start(group+1)), upperHalf, x)
			}
			low, high := v.halves(v.and(mask, v.do(VPMULHW, lower, v.do(VPMULLW, toTop, v.do(VPSHUFB, spread[half], x)))))
			floats = append(floats, v.do(VMULPS, scale, v.do(VCVTPH2PS, low)), v.do(VMULPS, scale, v.do(VCVTPH2PS, high)))
		}
		return floats
	}
}
