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
	v.alignSlots(17)
	e := Dereference(Param("e"))
	magnitudeOf, withSign := v.magnitudeEncoder(e), v.signer(e)
	load, putInOrder := v.wordLoader(from)
	v.eachBlock(from.bits, func(src Mem) []vec {
		first, firstMagnitudes := load(src, 0)
		second, secondMagnitudes := load(src, 1)
		signs := v.do(VPACKSSWB, second, first)
		first, second = magnitudeOf(firstMagnitudes), magnitudeOf(secondMagnitudes)
		return []vec{putInOrder(withSign(v.do(VPACKUSWB, second, first), signs))}
	})
}

// wordLoader returns a step that loads half a block as bf16, in whatever order
// is quickest, and a step that sorts the bytes packed from two such halves.
func (v isa) wordLoader(from wideFormat) (load func(src Mem, half int) (signs, magnitudes vec), putInOrder func(vec) vec) {
	magnitudeMask := v.words(0x7fff)
	if from == bf16 {
		order := v.transposition(v.lanes(), 2)
		load = func(src Mem, half int) (signs, magnitudes vec) {
			words := v.load(src.Offset(half * v.bytes))
			return words, v.and(magnitudeMask, words)
		}
		return load, func(x vec) vec { return v.permute(x, order) }
	}
	one, split := v.words(1), v.wordSplitter()
	unzip := v.literal("unzip", 1, func(i int) int { return i&8 | i&3<<1 | i&4>>2 })
	order := v.transposition(v.lanes(), 1)
	load = func(src Mem, half int) (signs, magnitudes vec) {
		high, low := split(v.loadFloats(from, src, 2*half), v.loadFloats(from, src, 2*half+1))
		sticky := v.do(VPMINUW, one, low)
		if v == avx2 {
			return high, v.and(magnitudeMask, v.or(sticky, high))
		}
		VPTERNLOGD(U8(0xa8), magnitudeMask, high, sticky) // (sticky | high) & magnitudeMask
		return high, sticky
	}
	return load, func(x vec) vec { return v.permute(v.do(VPSHUFB, unzip, x), order) }
}

// wordSplitter returns a step that takes the high and the low words of two
// vectors of dwords, from a and b by turns. It may overwrite both.
func (v isa) wordSplitter() func(a, b vec) (high, low vec) {
	if v == avx2 {
		return func(a, b vec) (high, low vec) {
			high, low = v.vec(), v.vec()
			VPBLENDW(U8(0xaa), b, v.do(VPSRLD, U8(16), a), high)
			VPBLENDW(U8(0xaa), v.do(VPSLLD, U8(16), b), a, low)
			return high, low
		}
	}
	swapWords := v.literal("swapWords", 1, func(i int) int { return i&15 ^ 2 })
	bits, evenWords, oddWords := GP64(), K(), K()
	MOVQ(U64(0x3333333333333333), bits)
	KMOVQ(bits, evenWords)
	KNOTQ(evenWords, oddWords)
	return func(a, b vec) (high, low vec) {
		high = v.load(b)
		VPSHUFB(swapWords, a, evenWords, high)
		VPSHUFB(swapWords, b, oddWords, a)
		return high, a
	}
}

// magnitudeEncoder returns the step that turns bf16 magnitudes into codes without a sign.
func (v isa) magnitudeEncoder(e gotypes.Component) func(vec) vec {
	field := func(name string) Op { return v.broadcast(VPBROADCASTW, address(e.Field(name))) }
	floor, ceiling, normal, nan := field("floor"), field("ceiling"), field("normal"), field("nan")
	exponentMask, hiddenBit := v.words(0x7f80), v.words(0x80)
	shiftLeft, round := v.wordShifter(), v.highByteRounder()

	return func(magnitude vec) vec {
		x := v.do(VPMINUW, ceiling, v.do(VPSUBUSW, floor, magnitude))
		// Each binade above the floor is worth one more bit of code, up to the
		// smallest normal. From there, what is left of the exponent is the code's own.
		binades := v.do(VPMINUW, normal, v.and(exponentMask, x))
		significand := v.do(VPADDW, hiddenBit, v.do(VPSUBW, binades, x))
		rounded := round(shiftLeft(significand, v.do(VPSRLW, U8(7), binades)))
		if v.hasMasks() {
			isNumber, code := K(), v.load(nan)
			VPCMPW(lessOrEqual, exponentMask, magnitude, isNumber)
			VPSRLW(U8(8), rounded, isNumber, code)
			return code
		}
		code := v.do(VPSRLW, U8(8), rounded)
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

// highByteRounder returns a step that rounds each word to its high byte, to nearest even.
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
		return sum
	}
}

// signer returns the step that gives each code the sign in the top bit of a byte of signs.
// It overwrites both.
func (v isa) signer(e gotypes.Component) func(codes, signs vec) vec {
	signBit := v.broadcast(VPBROADCASTB, address(e.Field("signBit")))
	signless := v.broadcast(VPBROADCASTB, address(e.Field("signless")))
	unusual := Load(e.Field("unusualSign"), GP8())
	return func(codes, signs vec) vec {
		when(unusual, "unusualSign", func() {
			moved := v.xor(signBit, v.lookup(signBit, signs))
			if v.hasMasks() {
				keep := K()
				VPCMPB(notEqual, signless, codes, keep)
				VMOVDQU8_Z(moved, keep, signs)
				VMOVDQU8_Z(codes, keep, codes)
			} else {
				drop := v.do(VPCMPEQB, signless, codes)
				VPANDN(moved, drop, signs)
				VPANDN(codes, drop, codes)
			}
		})
		if v == avx2 {
			return v.or(v.and(signBit, signs), codes)
		}
		VPTERNLOGD(U8(0xf8), signBit, signs, codes) // codes | signs&signBit
		return codes
	}
}
