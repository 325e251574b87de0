package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

func quantizeKernels(v isa) {
	for _, from := range []wideFormat{f32, f16, bf16} {
		quantizeKernel(v, from)
		blockPeakKernel(v, from)
	}
	exponentKernel(v)
	ratioKernel(v)
	searchKernel(v)
	estimateKernel(v)
	quantizeInt4Kernel(v)
	int4ErrorKernel(v)
}

func quantizeKernel(v isa, from wideFormat) {
	v.kernel("quantize"+from.name, "func(dst, src *byte, n int, c *Codec, f *cursor, divide, tiesAway bool, ahead int)",
		"scales each value, and rounds it to the nearest element.")
	c := Dereference(Param("c"))
	eachPacking(c, func(p packing) {
		variants(Param("divide"), 0, []string{"multiply", "divide"}, func(divide int) {
			v.quantizeLoop(from, p, c.Field("grid"), []func(...Op){VMULPS, VDIVPS}[divide])
		})
	})
}

func (v isa) quantizeLoop(from wideFormat, p packing, grid gotypes.Component, scale func(...Op)) {
	v.alignSlots(12)
	dst, src, ahead := pointer("dst"), pointer("src"), Load(Param("ahead"), GP64())
	load, order := v.magnitudeLoader(from)
	factorsOf := v.factorLoader(from)
	round := v.floatEncoder
	if p == integers {
		round = v.integerEncoder
	}
	encode, store := round(grid), v.packer(p, from, order)
	largest := v.broadcast(VPBROADCASTB, address(grid.Field("largestCode")))
	signBits := v.register(v.broadcast(VPBROADCASTB, address(grid.Field("signBits"))))
	srcBytes := v.bytes * from.bits / 8

	v.overlapped(v.bytes, 3, func() []vec {
		for line := 0; line < srcBytes; line += 64 {
			PREFETCHT0(src.Idx(ahead, 1).Offset(line))
		}
		var signs, words [2]vec
		for half := range words {
			var a, b vec
			signs[half], a, b = load(src, half)
			factors := factorsOf()
			words[half] = encode(v.do(scale, factors[0], a), v.do(scale, factors[1], b))
		}
		ADDQ(U32(srcBytes), src.Base)
		return []vec{words[0], words[1], v.do(VPACKSSWB, signs[1], signs[0])}
	}, func(held []vec) {
		codes := v.do(VPMINUB, largest, v.do(VPACKUSWB, held[1], held[0]))
		store(dst, v.withSigns(p, codes, held[2], signBits))
		prefetch(dst, 1)
		ADDQ(U32(v.bytes*p.bits()/8), dst.Base)
	})
	leave()
}

// withSigns gives each code the sign in the top bit of a byte of signs. It may overwrite the codes.
func (v isa) withSigns(p packing, codes, signs vec, signBits Op) vec {
	if p == octets {
		return v.or(v.and(signBits, signs), codes)
	}
	ifPositive := v.lookup(signBits, signs)
	if codes = v.xor3(signBits, ifPositive, codes); p == integers {
		return v.do(VPSUBB, v.xor(signBits, ifPositive), codes)
	}
	return codes
}

// factorLoader returns a step that gives the factors of the two vectors that magnitudeLoader's step gives.
func (v isa) factorLoader(from wideFormat) func() []vec {
	next := factorReader()
	if from != bf16 {
		return func() []vec { return v.factorVectors(next, 2) }
	}
	var secondBlock Op
	if v == avx512 {
		secondBlock = opmask(0xff00)
	}
	return func() []vec {
		factor := v.do(VBROADCASTSS, next())
		if v == avx512 {
			VBROADCASTSS(next(), secondBlock, factor)
		}
		return []vec{factor, factor}
	}
}

// integerEncoder is floatEncoder for evenly spaced elements.
func (v isa) integerEncoder(grid gotypes.Component) func(a, b vec) vec {
	large := v.do(VMULPS, v.constantFrom(grid.Field("lift")), v.register(v.constantFrom(grid.Field("normal"))))
	// A tie has an even last bit. To set that bit takes it upwards, and takes no other value past a tie.
	flag, low := GP32(), XMM()
	MOVBLZX(flagParam("tiesAway"), flag)
	VMOVD(flag, low)
	nudge := v.do(VPBROADCASTD, low)
	round := func(x vec) vec { return v.do(VPSUBD, large, v.do(VADDPS, large, v.or(nudge, x))) }
	return func(a, b vec) vec {
		first, second := round(a), round(b)
		return v.do(VPACKSSDW, second, first)
	}
}

// packer returns the step that stores a vector of codes, which magnitudeLoader's order sorts.
func (v isa) packer(p packing, from wideFormat, order Op) func(dst Mem, codes vec) {
	switch p {
	case nibbles:
		weights := v.words(16<<8 | 1)
		if from == bf16 { // its runs of eight codes are still whole dwords when packed, so one sort does for both
			packedOrder := v.transposition(v.lanes(), 1)
			return func(dst Mem, codes vec) {
				pairs := v.do(VPMADDUBSW, weights, codes)
				VMOVUPS(v.lowHalf(v.permute(v.do(VPACKUSWB, pairs, pairs), packedOrder)), dst)
			}
		}
		return func(dst Mem, codes vec) {
			pairs := v.do(VPMADDUBSW, weights, v.permute(codes, order))
			if v == avx512 {
				VPMOVWB(pairs, dst)
				return
			}
			low, high := v.halves(pairs)
			VPACKUSWB(high, low, high)
			VMOVUPS(high, dst)
		}
	case sextets:
		pairWeights, quadWeights := v.words(64<<8|1), v.dwords(4096<<16|1)
		threeOfFour := func(i int) int { return i + i/3 }
		inLanes := v.literal("threeBytesOfFour", 1, func(i int) int { return threeOfFour(i%16) % 16 })
		acrossLanes := v.literal("threeDwordsOfFour", 4, threeOfFour)
		return func(dst Mem, codes vec) {
			quads := v.do(VPMADDWD, quadWeights, v.do(VPMADDUBSW, pairWeights, v.permute(codes, order)))
			packed := v.permute(v.do(VPSHUFB, inLanes, quads), acrossLanes)
			low, high := v.halves(packed)
			VMOVUPS(low, dst)
			if v == avx512 {
				VMOVUPS(high.(vec).AsX(), dst.Offset(32))
			} else {
				VMOVQ(high, dst.Offset(16))
			}
		}
	}
	return func(dst Mem, codes vec) { VMOVUPS(v.permute(codes, order), dst) }
}
