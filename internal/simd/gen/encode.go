package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

func encodeKernels(v isa) {
	for _, from := range []wideFormat{f32, f16, bf16} {
		encodeKernel(v, from)
	}
}

// encodeKernel works in 16-bit lanes. A wider source is first rounded to odd as
// bf16, which keeps all that a second rounding to five fraction bits or fewer needs.
func encodeKernel(v isa, from wideFormat) {
	v.kernel("encode"+from.name, "func(dst, src *byte, n int, e *encoding, stream bool)",
		"rounds to nearest even, into the format of at most 8 bits that e describes.")
	e := Dereference(Param("e"))
	magnitudeOf, withSign := v.magnitudeEncoder(e), v.signer(e)
	load, putInOrder := v.wordLoader(from)
	v.eachBlock(from.bits, func(src Mem) []vec {
		first, second := load(src, 0), load(src, 1)
		signs := v.do(VPACKSSWB, second, first)
		first, second = magnitudeOf(first), magnitudeOf(second)
		return []vec{putInOrder(withSign(v.do(VPACKUSWB, second, first), signs))}
	})
}

// wordLoader returns a step that loads half a block as bf16, in whatever order
// is quickest, and a step that sorts the bytes packed from two such halves.
func (v isa) wordLoader(from wideFormat) (load func(src Mem, half int) vec, putInOrder func(vec) vec) {
	if from == bf16 {
		order := v.transposition(v.lanes(), 2)
		return func(src Mem, half int) vec { return v.load(src.Offset(half * v.bytes)) },
			func(x vec) vec { return v.permute(x, order) }
	}
	one, interleave := v.words(1), v.wordInterleaver()
	unzip := v.literal("unzip", 1, func(i int) int { return i&8 | i&3<<1 | i&4>>2 })
	order := v.transposition(v.lanes(), 1)
	load = func(src Mem, half int) vec {
		a, b := v.loadFloats(from, src, 2*half), v.loadFloats(from, src, 2*half+1)
		high := interleave(v.do(VPSRLD, U8(16), a), b)
		low := interleave(a, v.do(VPSLLD, U8(16), b))
		return v.or(v.do(VPMINUW, one, low), high)
	}
	return load, func(x vec) vec { return v.permute(v.do(VPSHUFB, unzip, x), order) }
}

// wordInterleaver returns a step that takes the even words of one vector and the odd words of another.
func (v isa) wordInterleaver() func(even, odd vec) vec {
	if !v.hasMasks() {
		return func(even, odd vec) vec {
			x := v.vec()
			VPBLENDW(U8(0xaa), odd, even, x)
			return x
		}
	}
	bits, oddWords := GP32(), K()
	MOVL(U32(0xaaaaaaaa), bits)
	KMOVD(bits, oddWords)
	return func(even, odd vec) vec { return v.do(VPBLENDMW, odd, even, oddWords) }
}

// magnitudeEncoder returns the step that turns bf16 words into codes without a sign.
func (v isa) magnitudeEncoder(e gotypes.Component) func(vec) vec {
	field := func(name string) Op { return v.broadcast(VPBROADCASTW, address(e.Field(name))) }
	floor, ceiling, normal, nan := field("floor"), field("ceiling"), field("normal"), field("nan")
	magnitudeMask, exponentMask, hiddenBit := v.words(0x7fff), v.words(0x7f80), v.words(0x80)
	shiftLeft, round := v.wordShifter(), v.highByteRounder()

	return func(word vec) vec {
		magnitude := v.and(magnitudeMask, word)
		x := v.do(VPMINUW, ceiling, v.do(VPSUBUSW, floor, magnitude))
		// Each binade above the floor is worth one more bit of code, up to the
		// smallest normal. From there, what is left of the exponent is the code's own.
		binades := v.do(VPMINUW, normal, v.and(exponentMask, x))
		significand := v.do(VPADDW, hiddenBit, v.do(VPSUBW, binades, x))
		code := round(shiftLeft(significand, v.do(VPSRLW, U8(7), binades)))
		if v.hasMasks() {
			isNaN := K()
			VPCMPGTW(exponentMask, magnitude, isNaN)
			return v.do(VPBLENDMW, nan, code, isNaN)
		}
		VPBLENDVB(v.do(VPCMPGTW, exponentMask, magnitude), nan, code, code)
		return code
	}
}

// wordShifter returns a step that shifts each word left by its own count, below 8.
func (v isa) wordShifter() func(x, count vec) vec {
	if v == avx512 {
		return func(x, count vec) vec { return v.do(VPSLLVW, count, x) }
	}
	powers := v.literal("powersOfTwo", 1, func(i int) int { return 1 << (i % 8) })
	noHighByte := v.words(0x8000)
	return func(x, count vec) vec { return v.do(VPMULLW, v.lookup(powers, v.or(noHighByte, count)), x) }
}

// highByteRounder returns a step that divides each word by 256, to nearest even.
func (v isa) highByteRounder() func(vec) vec {
	justUnderHalf, one, lastPlace := v.words(0x7f), v.words(1), v.words(0x100)
	return func(x vec) vec {
		sum := v.do(VPADDW, justUnderHalf, x)
		if v.hasMasks() {
			odd := K()
			VPTESTMW(lastPlace, x, odd)
			VPADDW(one, sum, odd, sum)
		} else {
			VPADDW(v.do(VPSRLW, U8(8), v.and(lastPlace, x)), sum, sum)
		}
		return v.do(VPSRLW, U8(8), sum)
	}
}

// signer returns the step that gives each code the sign in the top bit of a byte of signs.
func (v isa) signer(e gotypes.Component) func(codes, signs vec) vec {
	signBit := v.broadcast(VPBROADCASTB, address(e.Field("signBit")))
	signless := v.broadcast(VPBROADCASTB, address(e.Field("signless")))
	return func(codes, signs vec) vec {
		signed := v.or(v.andNot(signBit, v.lookup(signBit, signs)), codes)
		if !v.hasMasks() {
			return v.andNot(signed, v.do(VPCMPEQB, signless, codes))
		}
		keep := K()
		VPCMPB(notEqual, signless, codes, keep)
		VMOVDQU8_Z(signed, keep, signed)
		return signed
	}
}
