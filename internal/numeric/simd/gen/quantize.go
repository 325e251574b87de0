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
	v.kernel("quantize"+from.name, "func(dst, src *byte, n int, c *Codec, f *cursor, divide, tiesAway, stream bool, ahead int)",
		"scales each value, and rounds it to the nearest element.")
	c := Dereference(Param("c"))
	eachPacking(c, func(p packing) {
		variants(Param("divide"), 0, []string{"multiply", "divide"}, func(divide int) {
			v.alignSlots(12)
			src, ahead := pointer("src"), Load(Param("ahead"), GP64())
			instruction, factorsOf := []func(...Op){VMULPS, VDIVPS}[divide], v.factorLoader(from)
			scale := func(a, b vec) (vec, vec) {
				factors := factorsOf()
				return v.do(instruction, factors[0], a), v.do(instruction, factors[1], b)
			}
			v.quantizeLoop(from, p, src, scale, func() {
				for line := 0; line < v.bytes*from.bits/8; line += 64 {
					PREFETCHT0(src.Idx(ahead, 1).Offset(line))
				}
			})
			leave()
		})
	})
}

// quantizeLoop emits the loop of a kernel with the arguments dst, n, c and stream. A turn starts with eachTurn.
func (v isa) quantizeLoop(from wideFormat, p packing, src Mem, scale func(a, b vec) (vec, vec), eachTurn func()) {
	dst, grid := pointer("dst"), Dereference(Param("c")).Field("grid")
	load, order := v.magnitudeLoader(from)
	round := v.floatEncoder
	if p == integers {
		round = v.integerEncoder
	}
	encode, finish := round(grid), v.finisher(p, from, grid, order)

	scaled := func(half int) []vec {
		signs, a, b := load(src, half)
		a, b = scale(a, b)
		return []vec{a, b, signs}
	}
	advance := func() { ADDQ(U32(v.bytes*from.bits/8), src.Base) }
	store := func(held []vec) { finish(dst, []vec{v.do(VPACKUSWB, held[1], held[0])}, held[2:]) }
	if v == avx512 {
		v.pipeline(v.bytes, 5, func() []vec {
			eachTurn()
			first, second := scaled(0), scaled(1)
			advance()
			return []vec{first[0], first[1], second[0], second[1], v.do(VPACKSSWB, second[2], first[2])}
		}, 3, func(x []vec) []vec { return []vec{encode(x[0], x[1]), encode(x[2], x[3]), x[4]} }, store)
	} else {
		v.overlapped(v.bytes, 3, func() []vec {
			eachTurn()
			first := scaled(0)
			a := encode(first[0], first[1])
			second := scaled(1)
			b := encode(second[0], second[1])
			advance()
			return []vec{a, b, v.do(VPACKSSWB, second[2], first[2])}
		}, store)
	}
}

// finisher returns the step that clamps vectors of codes, gives them their signs, stores them
// and moves dst past them. It streams if the argument stream says so.
func (v isa) finisher(p packing, from wideFormat, grid gotypes.Component, order Op) func(dst Mem, codes, signs []vec) {
	pack, stream := v.packer(p, from, order), flagParam("stream")
	largest := v.broadcast(VPBROADCASTB, address(grid.Field("largestCode")))
	signBits := v.broadcast(VPBROADCASTB, address(grid.Field("signBits")))
	if p != octets {
		signBits = v.register(signBits) // it serves as a table
	}
	return func(dst Mem, codes, signs []vec) {
		codes = abreast(len(codes), func(i int) vec { return v.do(VPMINUB, largest, codes[i]) })
		codes = abreast(len(codes), func(i int) vec { return v.withSigns(p, codes[i], signs[i], signBits) })
		var packed []vec
		for _, x := range codes {
			packed = append(packed, pack(x)...)
		}
		if p != sextets || v == avx512 {
			storeAndAdvance(dst, stream, packed)
			return
		}
		// AVX2 has 24 bytes, which no streaming store can take.
		for i := range codes {
			VMOVUPS(packed[2*i], dst.Offset(24*i))
			VMOVQ(packed[2*i+1], dst.Offset(24*i+16))
		}
		prefetch(dst, 1)
		ADDQ(U32(24*len(codes)), dst.Base)
	}
}

// withSigns gives each code the sign in the top bit of a byte of signs. It may overwrite the codes.
func (v isa) withSigns(p packing, codes, signs vec, signBits Op) vec {
	if p == octets && v == avx512 {
		VPTERNLOGD(U8(0xf8), signBits, signs, codes) // codes | signs&signBits
		return codes
	}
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

// packer returns the step that packs a vector of codes, which magnitudeLoader's order sorts, into pieces of one size.
func (v isa) packer(p packing, from wideFormat, order Op) func(codes vec) []vec {
	switch p {
	case nibbles:
		weights := v.words(16<<8 | 1)
		if from == bf16 { // its runs of eight codes are still whole dwords when packed, so one sort does for both
			packedOrder := v.transposition(v.lanes(), 1)
			return func(codes vec) []vec {
				pairs := v.do(VPMADDUBSW, weights, codes)
				return []vec{v.lowHalf(v.permute(v.do(VPACKUSWB, pairs, pairs), packedOrder)).(vec)}
			}
		}
		return func(codes vec) []vec { return []vec{v.lowBytes(v.do(VPMADDUBSW, weights, v.permute(codes, order)))} }
	case sextets:
		pairWeights, quadWeights := v.words(64<<8|1), v.dwords(4096<<16|1)
		threeOfFour := func(i int) int { return i + i/3 }
		inLanes := v.literal("threeBytesOfFour", 1, func(i int) int { return threeOfFour(i%16) % 16 })
		acrossLanes := v.literal("threeDwordsOfFour", 4, threeOfFour)
		return func(codes vec) []vec {
			quads := v.do(VPMADDWD, quadWeights, v.do(VPMADDUBSW, pairWeights, v.permute(codes, order)))
			packed := v.permute(v.do(VPSHUFB, inLanes, quads), acrossLanes)
			if v == avx2 {
				low, high := v.halves(packed)
				return []vec{low.(vec), high.(vec)}
			}
			second, third := XMM(), XMM()
			VEXTRACTI32X4(U8(1), packed, second)
			VEXTRACTI32X4(U8(2), packed, third)
			return []vec{packed.AsX().(vec), second, third}
		}
	}
	return func(codes vec) []vec { return []vec{v.permute(codes, order)} }
}
