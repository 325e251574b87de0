package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// A turn of these kernels does one block of signed 4-bit integers.
const int4Block = 128

// int4Clamp returns the step that is clampToInt4.
func (v isa) int4Clamp() func(vec) vec {
	least, most := v.load(v.single(-8)), v.load(v.single(7))
	return func(x vec) vec { return v.do(VMINPS, most, v.do(VMAXPS, least, x)) }
}

func quantizeInt4Kernel(v isa) {
	v.kernel("quantizeInt4", "func(dst *byte, x, scales *float32, n int)", "does as Tier.QuantizeInt4 for n blocks, to nearest.")
	v.alignSlots(3)
	dst, x, scales := pointer("dst"), pointer("x"), pointer("scales")
	clamp, pack := v.int4Clamp(), v.packer(nibbles, f32, v.transposition(v.lanes(), 1))
	countDown(1, func() {
		scale := v.do(VBROADCASTSS, scales)
		for first := 0; first < int4Block; first += v.bytes {
			round := func(i int) vec {
				return v.do(VCVTPS2DQ, clamp(v.do(VDIVPS, scale, v.load(x.Offset(4*first+i*v.bytes)))))
			}
			codes := v.do(VPACKSSWB, v.do(VPACKSSDW, round(3), round(2)), v.do(VPACKSSDW, round(1), round(0)))
			VMOVUPS(pack(v.and(v.everyLane(8, 15), codes))[0], dst.Offset(first/2))
		}
		ADDQ(U32(int4Block/2), dst.Base)
		ADDQ(U32(4*int4Block), x.Base)
		ADDQ(U8(4), scales.Base)
	})
	leave()
}

func int4ErrorKernel(v isa) {
	v.kernel("int4Errors", "func(errors, x, scales *float32, n int)", "does as Tier.Int4Errors for n blocks.")
	errors, x, scales := pointer("errors"), pointer("x"), pointer("scales")
	clamp, one, noFraction := v.int4Clamp(), v.load(v.single(1)), v.load(v.single(3<<22))
	countDown(1, func() {
		quotient := XMM()
		VDIVSS(scales, one.AsX(), quotient)
		reciprocal := v.do(VBROADCASTSS, quotient)
		sums := make([]vec, 64/v.bytes)
		for i := range 4 * int4Block / v.bytes {
			steps := v.do(VMULPS, x.Offset(i*v.bytes), reciprocal)
			miss := v.do(VSUBPS, v.do(VSUBPS, noFraction, v.do(VADDPS, noFraction, clamp(steps))), steps)
			if square := v.do(VMULPS, miss, miss); i < len(sums) {
				sums[i] = square
			} else {
				VADDPS(square, sums[i%len(sums)], sums[i%len(sums)])
			}
		}
		eight, four, upper := YMM(), XMM(), XMM()
		if v == avx512 {
			low, high := v.halves(sums[0])
			VADDPS(high, low, eight)
		} else {
			VADDPS(sums[1], sums[0], eight)
		}
		VEXTRACTF128(U8(1), eight, four)
		VADDPS(eight.AsX(), four, four)
		VMOVHLPS(four, four, upper)
		VADDPS(upper, four, four)
		VMOVSHDUP(four, upper)
		VADDSS(upper, four, four)
		VMOVSS(four, errors)
		ADDQ(U8(4), errors.Base)
		ADDQ(U32(4*int4Block), x.Base)
		ADDQ(U8(4), scales.Base)
	})
	leave()
}
