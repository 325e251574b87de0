package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// codePackings name the values of simd.CodePacking.
var codePackings = []string{"lowNibbleFirst", "highNibbleFirst", "unsignedBytes", "signedBytes"}

// shortestGroup is the number of codes in a turn.
const shortestGroup = 16

func groupKernels(v isa) {
	v.decodeGroupsKernel()
	v.decodeScatteredKernel()
}

func (v isa) decodeGroupsKernel() {
	v.kernel("decodeGroups",
		"func(dst *float32, src *byte, n, groupLen int, zeros, scales, levels, biases *float32, packing, biasFormat uint8, stream bool)",
		"gives (code - zero) * scale for whole groups. With a format, it adds a bias, and rounds both the value and the sum to that.")
	formats := []wideFormat{f32, f16, bf16}
	variants(Param("packing"), 0, codePackings, func(packing int) {
		variants(Param("biasFormat"), 0, []string{"unbiased", "f32", "f16", "bf16"}, func(format int) {
			dst, src, zeros, scales, biases := pointer("dst"), pointer("src"), pointer("zeros"), pointer("scales"), pointer("biases")
			stream := flagParam("stream")
			prepare, size := v.codeDecoder(packing)
			eachGroup(func() func() {
				prefetch(src, 1)
				zero, scale := v.nextFloat(zeros), v.nextFloat(scales)
				value := func(x vec) vec { return v.do(VMULPS, scale, v.do(VSUBPS, zero, x)) }
				if format > 0 {
					f, bias, unbiased := formats[format-1], v.nextFloat(biases), value
					value = func(x vec) vec { return v.roundThrough(f, v.do(VADDPS, bias, v.roundThrough(f, unbiased(x)))) }
				}
				decode := prepare(value)
				return func() {
					storeAndAdvance(dst, stream, decode(src))
					ADDQ(U8(size), src.Base)
				}
			})
		})
	})
}

func (v isa) decodeScatteredKernel() {
	v.kernel("decodeScattered",
		"func(dst *float32, src *byte, n int, groupOf *int32, groups int, zeros, scales, levels *float32, packing uint8, stream bool)",
		"is decodeGroups for codes that each name their group. It reads whole pairs of vectors of the zeros and the scales.")
	variants(Param("packing"), 0, codePackings, func(packing int) {
		dst, src, groupOf, stream := pointer("dst"), pointer("src"), pointer("groupOf"), flagParam("stream")
		prepare, size := v.codeDecoder(packing)
		decode, find := prepare(func(x vec) vec { return x }), v.groupFinder()
		countDown(shortestGroup, func() {
			values := decode(src)
			for i, x := range values {
				zero, scale := find(fmt.Sprint(scope, "table", i), groupOf.Offset(i*v.bytes))
				values[i] = v.do(VMULPS, scale, v.do(VSUBPS, zero, x))
			}
			storeAndAdvance(dst, stream, values)
			ADDQ(U8(size), src.Base)
			ADDQ(U8(4*shortestGroup), groupOf.Base)
		})
		leave()
	})
}

// groupFinder returns the step from some groups to their zeros and scales. It looks in each stretch of the two tables
// in turn, and keeps what it finds in the one that has the group. That is quicker than a gather.
func (v isa) groupFinder() func(label string, groupOf Mem) (zero, scale vec) {
	stretch := v.floats()
	if v.hasMasks() {
		stretch *= 2
	}
	tables, groups, step := []Mem{pointer("zeros"), pointer("scales")}, Load(Param("groups"), GP64()), v.dwords(uint32(stretch))
	return func(label string, groupOf Mem) (zero, scale vec) {
		// With masks, a lane holds its group until the value is found.
		place, found, first := v.load(groupOf), []vec{v.load(groupOf), v.load(groupOf)}, GP64()
		XORQ(first, first)
		Label(label)
		isHere := K()
		if v.hasMasks() {
			const less = U8(1)
			VPCMPUD(less, step, place, isHere)
		}
		for i, table := range tables {
			if at := table.Idx(first, 4); v.hasMasks() {
				VPERMI2PS(at.Offset(v.bytes), v.load(at), isHere, found[i])
			} else { // a place is negative once its stretch has passed
				VBLENDVPS(place, found[i], v.do(VPERMPS, at, place), found[i])
			}
		}
		VPSUBD(step, place, place)
		ADDQ(U8(stretch), first)
		CMPQ(first, groups)
		JL(LabelRef(label))
		return found[0], found[1]
	}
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

// codeDecoder also returns the bytes of a turn.
func (v isa) codeDecoder(packing int) (groupDecoder, int) {
	if packing < 2 {
		return v.nibbleDecoder(packing), shortestGroup / 2
	}
	return v.byteDecoder(packing == 3), shortestGroup
}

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
