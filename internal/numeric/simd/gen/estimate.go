package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// The estimate of NVFP4's errors gives each block a dword, which holds two of its magnitudes at a time. No sum is
// then horizontal, and a scale costs one division for all the blocks of a vector.
//
// A magnitude over its scale is a word with 13 bits of fraction: the product of its share of the peak and of the peak
// over the scale. The first is rounded to nearest, the second up and the product down, so it is off by under 1.6 in
// its last place. So is its distance from the nearest element, and the root of the sum of 16 squares by under 6.4.
// A key loses up to 1 more. The sums are halved, which leaves this bound on a root, in units of its scale.
const estimateBound = 5.3

const (
	nvBlock        = 16
	firstNormal    = 8 // of the codes of e4m3fn
	orderedGreater = U8(0x1e)
)

func estimateKernel(v isa) {
	v.kernel("estimate", "func(winners, codes *byte, peaks *uint32, x *float32, n int, s *Search, perUnit *float32)",
		"sets the code that Search.best gives each of n blocks of NVFP4, or 0 where it cannot be sure.")
	v.alignSlots(20)
	winners, codes, peaks, x := pointer("winners"), pointer("codes"), pointer("peaks"), pointer("x")
	s, blocks := Dereference(Param("s")), v.bytes/4
	highest, perUnit := v.constantFrom(s.Field("Highest")), v.broadcast(VBROADCASTSS, pointer("perUnit"))
	squaresOf, reciprocals := v.e2m1Squares(), v.slot()
	each := func(x uint64) Mem { return v.everyLane(32, x) }
	// scaleOf takes a code less firstNormal.
	scaleOf := func(code vec) vec { return v.do(VPADDD, v.single(0x1p-6), v.do(VPSLLD, U8(20), code)) }

	countDown(blocks, func() {
		VMOVUPS(v.do(VDIVPS, peaks, v.load(v.single(0xffff))), reciprocals)
		shares := v.sharesByBlock(x, reciprocals)
		peak := v.hold(v.do(VMULPS, perUnit, v.load(peaks)))
		guess := v.hold(v.do(VPSUBD, each(firstNormal), v.do(VPMOVZXBD, codes)))
		// A key is an error with its code in the last byte. Extremes show a block that is out of the fixed point's range.
		best, second, extreme, last := v.load(each(1<<32-1)), v.load(each(1<<32-1)), v.zero(), v.zero()
		offset, left := Mem{Base: Load(s.Field("Offsets").Base(), GP64())}, Load(s.Field("Offsets").Len(), GP64())

		Label("trial")
		code := v.do(VPADDD, guess, v.do(VPBROADCASTD, offset))
		scale := scaleOf(code)
		ratio := v.do(VCVTTPS2DQ, v.do(VADDPS, v.single(1), v.do(VDIVPS, scale, v.register(peak))))
		VPMAXUD(ratio, extreme, extreme)
		VPMAXUD(code, last, last)
		sum := squaresOf(shares, v.or(ratio, v.do(VPSLLD, U8(16), ratio)))
		squaredError := v.do(VMULPS, v.do(VMULPS, scale, scale), v.do(VCVTDQ2PS, v.do(VPSRLD, U8(1), sum)))
		VPADDD(each(firstNormal), code, code)
		// A code past the highest stands for the highest, which is tried anyway.
		isPast := v.do(VPSRAD, U8(31), v.do(VPSUBD, code, v.register(highest)))
		key := v.or(v.or(isPast, code), v.and(each(0xffffff00), squaredError))
		VPMINUD(v.do(VPMAXUD, key, best), second, second)
		VPMINUD(key, best, best)
		ADDQ(U8(4), offset.Base)
		DECQ(left)
		JNZ(LabelRef("trial"))

		winner := v.and(each(0xff), best)
		margin := v.do(VMULPS, v.single(estimateBound), v.do(VADDPS, scaleOf(last), scaleOf(v.do(VPSUBD, each(firstNormal), winner))))
		lead := v.do(VSUBPS, v.do(VSQRTPS, best), v.do(VSQRTPS, second))
		// Where a ratio needs more than a word, or a scale is subnormal, the lead becomes zero.
		isInRange := v.do(VPSRAD, U8(31), v.do(VPSUBD, each(1), v.do(VPSRLD, U8(16), v.or(extreme, last))))
		v.storeLowBytes(v.whereFloats(singles, v.and(isInRange, lead), orderedGreater, margin)(winner, v.zero()), winners)
		ADDQ(U32(blocks), winners.Base)
		ADDQ(U32(blocks), codes.Base)
		ADDQ(U32(v.bytes), peaks.Base)
		ADDQ(U32(nvBlock*v.bytes), x.Base)
	})
	leave()
}

// sharesByBlock multiplies the magnitudes of each block by its factor, and returns them as words in that block's dwords.
func (v isa) sharesByBlock(x, factors Mem) (shares []Op) {
	for part := range 4 * nvBlock / v.bytes {
		share := func(block int) vec {
			magnitudes := v.withoutSign(32, v.load(x.Offset(4*nvBlock*block+part*v.bytes)))
			return v.do(VCVTPS2DQ, v.do(VMULPS, v.do(VBROADCASTSS, factors.Offset(4*block)), magnitudes))
		}
		// Each lane of one of these has a dword of each of four blocks.
		var even, odd []vec
		for first := 0; first < v.bytes/4; first += 4 {
			a, b := v.do(VPACKUSDW, share(first+1), share(first)), v.do(VPACKUSDW, share(first+3), share(first+2))
			even, odd = append(even, v.do(VSHUFPS, U8(0x88), b, a)), append(odd, v.do(VSHUFPS, U8(0xdd), b, a))
		}
		for _, words := range append(v.transposeLanes(even), v.transposeLanes(odd)...) {
			shares = append(shares, v.hold(words))
		}
	}
	return shares
}

// transposeLanes takes as many vectors as one has lanes, and returns vectors whose lane i comes from the i'th.
func (v isa) transposeLanes(x []vec) []vec {
	if v == avx2 {
		low, high := v.vec(), v.vec()
		VPERM2F128(U8(0x20), x[1], x[0], low)
		VPERM2F128(U8(0x31), x[1], x[0], high)
		return []vec{low, high}
	}
	for range 2 {
		even, odd := U8(0x88), U8(0xdd)
		x = []vec{
			v.do(VSHUFF32X4, even, x[1], x[0]), v.do(VSHUFF32X4, even, x[3], x[2]),
			v.do(VSHUFF32X4, odd, x[1], x[0]), v.do(VSHUFF32X4, odd, x[3], x[2]),
		}
	}
	return x
}

// nearestE2M1 returns, in halves, the element of e2m1 that is nearest to any magnitude of so many whole quarters.
func nearestE2M1(quarters int) (halves int) {
	elements := []int{0, 1, 2, 3, 4, 6, 8, 12}
	for i := 1; i < len(elements) && quarters >= elements[i-1]+elements[i]; i++ {
		halves = elements[i]
	}
	return halves
}

// e2m1Squares returns the step that sums the squared distances from e2m1 of the products of some shares with a ratio.
func (v isa) e2m1Squares() func(shares []Op, ratio vec) vec {
	nearest := v.nearestByWords
	if v == avx2 {
		nearest = v.nearestByBytes
	}
	elementsOf := nearest()
	return func(shares []Op, ratio vec) (sum vec) {
		for i := 0; i < len(shares); i += 2 {
			products := [2]vec{v.do(VPMULHUW, shares[i], ratio), v.do(VPMULHUW, shares[i+1], ratio)}
			for j, element := range elementsOf(v.do(VPSRLW, U8(11), products[0]), v.do(VPSRLW, U8(11), products[1])) {
				miss := v.do(VPSUBW, element, products[j])
				if squares := v.do(VPMADDWD, miss, miss); sum == nil {
					sum = squares
				} else {
					VPADDD(squares, sum, sum)
				}
			}
		}
		return sum
	}
}

// nearestByWords returns the step that takes two vectors of whole quarters to elements, in the fixed point.
func (v isa) nearestByWords() func(a, b vec) [2]vec {
	table := v.literal("nearestE2M1", 2, func(quarters int) int { return nearestE2M1(quarters) << 12 })
	return func(a, b vec) [2]vec { return [2]vec{v.do(VPERMW, table, a), v.do(VPERMW, table, b)} }
}

// nearestByBytes does so with a table of only 16 entries: one for each quarter below 2, and then one for each half.
func (v isa) nearestByBytes() func(a, b vec) [2]vec {
	table := v.register(v.literal("nearestE2M1", 1, func(i int) int { return nearestE2M1(max(i%16, 2*(i%16)-8)) << 4 }))
	zero := v.zero()
	return func(a, b vec) [2]vec {
		quarters := v.do(VPACKUSWB, b, a)
		index := v.do(VPMINUB, v.everyLane(8, 15), v.do(VPMINUB, quarters, v.do(VPAVGB, v.everyLane(8, 7), quarters)))
		elements := v.lookup(table, index)
		return [2]vec{v.do(VPUNPCKLBW, elements, zero), v.do(VPUNPCKHBW, elements, zero)}
	}
}
