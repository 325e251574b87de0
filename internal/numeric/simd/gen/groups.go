package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// codePackings name the values of simd.CodePacking.
var codePackings = []string{"lowNibbleFirst", "highNibbleFirst", "unsignedBytes", "signedBytes"}

// shortestGroup is the number of codes in a turn.
const shortestGroup = 16

func groupKernels(v isa) {
	v.kernel("decodeGroups", "func(dst *float32, src *byte, n, groupLen int, zeros, scales, levels *float32, packing uint8, stream bool)",
		"gives (code - zero) * scale for whole groups.")
	variants(Param("packing"), 0, codePackings, func(packing int) {
		dst, src, zeros, scales, stream := pointer("dst"), pointer("src"), pointer("zeros"), pointer("scales"), flagParam("stream")
		prepare, size := v.byteDecoder(packing == 3), shortestGroup
		if packing < 2 {
			prepare, size = v.nibbleDecoder(packing), shortestGroup/2
		}
		eachGroup(func() func() {
			prefetch(src, 1)
			zero, scale := v.nextFloat(zeros), v.nextFloat(scales)
			decode := prepare(func(x vec) vec { return v.do(VMULPS, scale, v.do(VSUBPS, zero, x)) })
			return func() {
				storeAndAdvance(dst, stream, decode(src))
				ADDQ(U8(size), src.Base)
			}
		})
	})

	v.kernel("addBiases", "func(x *float32, n, groupLen int, biases *float32, format uint8)",
		"adds a bias to each group, and rounds both the value and the sum to a format.")
	formats := []wideFormat{f32, f16, bf16}
	variants(Param("format"), 1, []string{"f32", "f16", "bf16"}, func(i int) {
		x, biases, f := pointer("x"), pointer("biases"), formats[i-1]
		eachGroup(func() func() {
			bias := v.nextFloat(biases)
			return func() {
				for at := 0; at < 4*shortestGroup; at += v.bytes {
					VMOVUPS(v.roundThrough(f, v.do(VADDPS, bias, v.roundThrough(f, v.load(x.Offset(at))))), x.Offset(at))
				}
				ADDQ(U8(4*shortestGroup), x.Base)
			}
		})
	})
}

// eachGroup emits the rest of a kernel. Start begins a group, and returns the body of a turn.
func eachGroup(start func() func()) {
	n, groupLen, left := Load(Param("n"), GP64()), Load(Param("groupLen"), GP64()), GP64()
	Label(scope + "group")
	turn := start()
	MOVQ(groupLen, left)
	Label(scope + "turn")
	turn()
	SUBQ(U8(shortestGroup), left)
	JG(LabelRef(scope + "turn"))
	SUBQ(groupLen, n)
	JG(LabelRef(scope + "group"))
	leave()
}

// nextFloat returns the float at p in every lane, and moves p past it.
func (v isa) nextFloat(p Mem) vec {
	x := v.do(VBROADCASTSS, p)
	ADDQ(U8(4), p.Base)
	return x
}

// A groupDecoder is given the step from codes to a group's values, and returns the step that decodes a turn.
type groupDecoder func(apply func(vec) vec) func(src Mem) []vec

func (v isa) byteDecoder(isSigned bool) groupDecoder {
	widen := VPMOVZXBD
	if isSigned {
		widen = VPMOVSXBD
	}
	return func(apply func(vec) vec) func(Mem) []vec {
		return func(src Mem) (values []vec) {
			for at := 0; at < shortestGroup; at += v.bytes / 4 {
				values = append(values, apply(v.do(VCVTDQ2PS, v.do(widen, src.Offset(at)))))
			}
			return values
		}
	}
}

// nibbleDecoder works out the 16 values that a group can have, and looks them up.
func (v isa) nibbleDecoder(packing int) groupDecoder {
	shifts := v.register(v.literal(codePackings[packing], 4, func(i int) int { return 4 * (i%8 ^ packing) }))
	levels := pointer("levels")
	if v == avx512 {
		all, upperHalf := v.load(levels), opmask(0xff00)
		return func(apply func(vec) vec) func(Mem) []vec {
			values := apply(all)
			return func(src Mem) []vec {
				words := v.do(VPBROADCASTD, src)
				VPBROADCASTD(src.Offset(4), upperHalf, words)
				return []vec{v.do(VPERMPS, values, v.do(VPSRLVD, shifts, words))}
			}
		}
	}
	lower, upper := v.load(levels), v.load(levels.Offset(v.bytes))
	return func(apply func(vec) vec) func(Mem) []vec {
		low, high := apply(lower), apply(upper)
		return func(src Mem) (values []vec) {
			for at := 0; at < shortestGroup/2; at += 4 {
				codes, chosen := v.do(VPSRLVD, shifts, v.do(VPBROADCASTD, src.Offset(at))), v.vec()
				VBLENDVPS(v.do(VPSLLD, U8(28), codes), v.do(VPERMPS, high, codes), v.do(VPERMPS, low, codes), chosen)
				values = append(values, chosen)
			}
			return values
		}
	}
}

// roundThrough rounds floats, of which none is NaN, to the nearest values of a format.
func (v isa) roundThrough(f wideFormat, x vec) vec {
	switch f {
	case f16:
		words := v.half()
		VCVTPS2PH(U8(0), x, words)
		return v.do(VCVTPH2PS, words)
	case bf16:
		isOdd := v.and(v.everyLane(32, 1), v.do(VPSRLD, U8(16), x))
		return v.and(v.everyLane(32, 0xffff0000), v.do(VPADDD, isOdd, v.do(VPADDD, v.everyLane(32, 0x7fff), x)))
	}
	return x
}
