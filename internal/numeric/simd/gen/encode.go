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

func encodeKernel(v isa, from wideFormat) {
	v.kernel("encode"+from.name, "func(dst, src *byte, n int, e *encoding, stream bool)",
		"rounds to nearest even, into the format of at most 8 bits that e describes.")
	v.alignSlots(14)
	e := Dereference(Param("e"))
	load, order := v.magnitudeLoader(from)
	encode, withSign := v.floatEncoder(e.Field("grid")), v.signer(e)
	largest := v.broadcast(VPBROADCASTB, address(e.Field("grid").Field("largestCode")))
	nan, infinity := v.broadcast(VPBROADCASTB, address(e.Field("nan"))), v.dwords(0x7f800000)

	v.eachBlock(from.bits, func(src Mem) []vec {
		var signs, words [2]vec
		var nans [2]Op
		for half := range words {
			var a, b vec
			signs[half], a, b = load(src, half)
			nans[half] = v.eitherIsNaN(a, b)
			words[half] = encode(a, b)
		}
		codes := v.do(VPMINUB, largest, v.do(VPACKUSWB, words[1], words[0]))
		v.whenAnyNaN(nans[0], nans[1], func() {
			for half := range words {
				_, a, b := load(src, half)
				isNaN := func(x vec) vec { return v.do(VPSRAD, U8(31), v.do(VPSUBD, x, v.register(infinity))) }
				words[half] = v.do(VPACKSSDW, isNaN(b), isNaN(a))
			}
			where := v.do(VPACKSSWB, words[1], words[0])
			VMOVUPS(v.or(v.and(nan, where), v.andNot(codes, where)), codes)
		})
		return []vec{v.permute(withSign(codes, v.do(VPACKSSWB, signs[1], signs[0])), order)}
	})
}

// magnitudeLoader returns a step that loads half a turn: two vectors of magnitudes, and their signs in the
// words that packing those would give. It also returns the order that sorts the bytes packed from two such halves.
func (v isa) magnitudeLoader(from wideFormat) (load func(src Mem, half int) (signs, a, b vec), order Op) {
	if from != bf16 {
		magnitudeMask := v.register(v.dwords(1<<31 - 1))
		return func(src Mem, half int) (signs, a, b vec) {
			a, b = v.loadFloats(from, src, 2*half), v.loadFloats(from, src, 2*half+1)
			return v.do(VPACKSSDW, b, a), v.and(magnitudeMask, a), v.and(magnitudeMask, b)
		}, v.transposition(v.lanes(), 1)
	}
	magnitudeMask, zero := v.words(0x7fff), v.zero()
	return func(src Mem, half int) (signs, a, b vec) {
		words := v.load(src.Offset(half * v.bytes))
		magnitudes := v.and(magnitudeMask, words)
		return words, v.do(VPUNPCKLWD, magnitudes, zero), v.do(VPUNPCKHWD, magnitudes, zero)
	}, v.transposition(v.lanes(), 2)
}

// binadeFinder returns a step that gives the power of two at or below each magnitude, or the smallest normal.
func (v isa) binadeFinder(grid gotypes.Component) func(vec) vec {
	exponentMask, normal := v.register(v.dwords(0x7f800000)), v.register(v.constantFrom(grid.Field("normal")))
	return func(x vec) vec { return v.do(VPMAXSD, normal, v.and(exponentMask, x)) }
}

// floatEncoder returns a step from two vectors of magnitudes to words that hold their codes, or more if they overflow.
//
// The addition of a large power of two rounds a magnitude, and leaves its
// significand in the low word of the sum and its exponent in the high word.
func (v isa) floatEncoder(grid gotypes.Component) func(a, b vec) vec {
	binadeOf, lift := v.binadeFinder(grid), v.register(v.constantFrom(grid.Field("codeLift")))
	weights := v.register(v.constantFrom(grid.Field("weights")))
	lower := v.broadcast(VPBROADCASTW, address(grid.Field("lower")))
	round := func(x vec) vec {
		VFMADD231PS(lift, binadeOf(x), x)
		return v.do(VPMADDWD, weights, x)
	}
	return func(a, b vec) vec {
		first, second := round(a), round(b)
		return v.do(VPMULHUW, lower, v.do(VPACKSSDW, second, first))
	}
}

// signer returns the step that gives each code the sign in the top bit of a byte of signs.
// It overwrites both.
func (v isa) signer(e gotypes.Component) func(codes, signs vec) vec {
	signBit := v.broadcast(VPBROADCASTB, address(e.Field("grid").Field("signBits")))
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
