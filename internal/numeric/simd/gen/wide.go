package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// Predicates of VCMPPS and VPCMP.
const (
	equal       = U8(0)
	lessOrEqual = U8(2)
	unordered   = U8(3)
	notEqual    = U8(4)
)

// wideFormat is a format that a vector of float32 can be loaded from and rounded to.
type wideFormat struct {
	name string
	bits int
}

var (
	f32  = wideFormat{"F32", 32}
	f16  = wideFormat{"F16", 16}
	bf16 = wideFormat{"BF16", 16}
)

// loadFloats returns vector i of the elements at src, as float32.
func (v isa) loadFloats(from wideFormat, src Mem, i int) vec {
	src = src.Offset(i * v.bytes * from.bits / 32)
	switch from {
	case f16:
		return v.do(VCVTPH2PS, src)
	case bf16:
		return v.do(VPSLLD, U8(16), v.do(VPMOVZXWD, src))
	}
	return v.load(src)
}

func wideKernels(v isa) {
	for _, from := range []wideFormat{f32, f16, bf16} {
		for _, to := range []wideFormat{f32, f16, bf16} {
			if from != to || to == f32 {
				wideKernel(v, from, to)
			}
		}
	}
}

func wideKernel(v isa, from, to wideFormat) {
	v.kernel("convert"+from.name+"To"+to.name, "func(dst, src *byte, n int, limit float32, saturate, stream bool)",
		"rounds to nearest even, after clamping to ±limit if saturate is set.")
	if from != f32 && to == f32 {
		v.widenInCache(from)
	}
	v.alignSlots(8)
	v.eachTidyBlock(from, v.rounder(to))
}

// cachedLength is the most elements for which a kernel takes its output to be in the cache.
const cachedLength = 32 << 10

// widenInCache emits a short cut for a short input. It does not prefetch the output, which only pays in memory,
// and it looks for NaN once, at the end. If there was one, the rest of the kernel starts again.
func (v isa) widenInCache(from wideFormat) {
	CMPQ(address(Param("n")), U32(cachedLength))
	JG(LabelRef("carefully"))
	special := flagParam("saturate")
	ORB(flagParam("stream"), special)
	JNZ(LabelRef("carefully"))

	dst, src := pointer("dst"), pointer("src")
	// Each half of a turn has its own note of NaNs, or it would wait for the other.
	seen, widen := []vec{v.zero(), v.zero()}, v.wordWidener(from)
	scope = "cached_"
	countDown(v.bytes, func() {
		prefetch(src, 2*v.bytes)
		for half := range seen {
			widen(dst.Offset(2*half*v.bytes), src.Offset(half*v.bytes), seen[half])
		}
		ADDQ(U32(2*v.bytes), src.Base)
		ADDQ(U32(4*v.bytes), dst.Base)
	})
	scope = ""
	infinity, _ := from.infAndNaN()
	v.testAny(v.do(VPSUBUSW, v.everyLane(16, infinity), v.do(VPMAXUW, seen[0], seen[1])))
	JNZ(LabelRef("carefully"))
	leave()
	Label("carefully")
}

// wordWidener returns the step that converts a vector of words, and takes a word of seen above Inf if one is NaN.
// With AVX2, to load the words a second time for that would cost a quarter of the speed.
func (v isa) wordWidener(from wideFormat) func(dst, src Mem, seen vec) {
	mask := v.load(v.everyLane(16, 0x7fff))
	if v == avx2 && from == bf16 {
		// Unpacking works within lanes, so deal the words out to the lanes first.
		zero, order := v.zero(), v.register(v.transposition(2, 2))
		return func(dst, src Mem, seen vec) {
			words := v.do(VPERMD, src, order)
			VMOVUPS(v.do(VPUNPCKLWD, words, zero), dst)
			VMOVUPS(v.do(VPUNPCKHWD, words, zero), dst.Offset(v.bytes))
			VPMAXUW(v.and(mask, words), seen, seen)
		}
	}
	return func(dst, src Mem, seen vec) {
		var floats [2]vec
		for i := range floats {
			floats[i] = v.loadFloats(from, src, i)
			VMOVUPS(floats[i], dst.Offset(i*v.bytes))
		}
		if v == avx2 {
			VPOR(v.eitherIsNaN(floats[0], floats[1]), seen, seen)
		} else {
			VPMAXUW(v.and(src, mask), seen, seen)
		}
	}
}

// eachTidyBlock emits the rest of a kernel with the arguments limit and saturate.
// The floats that reach round have been clamped, and their NaNs have no payload.
func (v isa) eachTidyBlock(from wideFormat, round func(a, b vec) []vec) {
	sign, quietNaN := v.dwords(1<<31), v.dwords(0x7fc00000)
	limit := v.do(VBROADCASTSS, address(Param("limit")))
	lowest, highest := v.hold(v.xor(sign, limit)), v.hold(limit)
	saturate := flagParam("saturate")

	v.eachBlock(from.bits, func(src Mem) []vec {
		floats := make([]vec, 4)
		for i := range floats {
			floats[i] = v.loadFloats(from, src, i)
		}
		v.whenAnyNaN(v.eitherIsNaN(floats[0], floats[1]), v.eitherIsNaN(floats[2], floats[3]), func() {
			for _, x := range floats {
				VMOVUPS(v.canonical(x, sign, quietNaN), x)
			}
		})
		when(saturate, "saturate", func() {
			// These return their first operand if either is NaN.
			low, high := v.register(lowest), v.register(highest)
			for _, x := range floats {
				VMINPS(x, high, x)
				VMAXPS(x, low, x)
			}
		})
		return append(round(floats[0], floats[1]), round(floats[2], floats[3])...)
	})
}

// eitherIsNaN tests two vectors at once, which is cheaper than treating each.
func (v isa) eitherIsNaN(a, b vec) Op {
	if !v.hasMasks() {
		return v.do(VCMPPS, unordered, a, b)
	}
	where := K()
	VCMPPS(unordered, a, b, where)
	return where
}

// whenAnyNaN emits body aside, behind two results of eitherIsNaN.
func (v isa) whenAnyNaN(first, second Op, body func()) {
	if v.hasMasks() {
		KORTESTW(first, second)
	} else {
		either := v.or(first, second)
		VTESTPS(either, either)
	}
	aside("nan", body)
}

// canonical drops the payloads of NaNs. It may overwrite x.
func (v isa) canonical(x vec, sign, quietNaN Op) vec {
	if v.hasMasks() {
		isNaN := K()
		VCMPPS(unordered, x, x, isNaN)
		VPTERNLOGD(U8(0xea), quietNaN, sign, isNaN, x) // x&sign | quietNaN
		return x
	}
	fraction := v.do(VPSRLD, U8(9), v.do(VCMPPS, unordered, x, x))
	return v.xor(v.do(VPSRLD, U8(1), fraction), v.or(fraction, x))
}

// rounder returns the step that narrows two vectors of float32.
func (v isa) rounder(to wideFormat) func(a, b vec) []vec {
	switch to {
	case f16:
		return func(a, b vec) []vec {
			halves := []vec{v.half(), v.half()}
			VCVTPS2PH(U8(0), a, halves[0])
			VCVTPS2PH(U8(0), b, halves[1])
			return halves
		}
	case bf16:
		return v.bf16Rounder()
	}
	return func(a, b vec) []vec { return []vec{a, b} }
}

// bf16Rounder uses integers, because VCVTNEPS2BF16 flushes subnormals.
func (v isa) bf16Rounder() func(a, b vec) []vec {
	justUnderHalf, one, lastPlace := v.dwords(0x7fff), v.dwords(1), v.dwords(1<<16)
	pack := v.highWordPacker()
	round := func(x vec) vec {
		sum := v.do(VPADDD, justUnderHalf, x)
		if v.hasMasks() {
			odd := K()
			VPTESTMD(lastPlace, x, odd)
			VPADDD(one, sum, odd, sum)
		} else {
			VPADDD(v.do(VPSRLD, U8(16), v.and(lastPlace, x)), sum, sum)
		}
		return sum
	}
	return func(a, b vec) []vec { return []vec{pack(round(a), round(b))} }
}

// highWordPacker returns a step that keeps the high word of each dword of a, and then of b. It may overwrite a.
func (v isa) highWordPacker() func(a, b vec) vec {
	if v == avx512 {
		return wordPicker(v.literal("highWords", 2, func(i int) int { return 2*i + 1 }))
	}
	pack, order := v.highWordLanePacker(), v.transposition(v.lanes(), 2)
	return func(a, b vec) vec { return v.permute(pack(a, b), order) }
}

// highWordLanePacker is highWordPacker within each 128-bit lane, which is the order of the pack instructions.
func (v isa) highWordLanePacker() func(a, b vec) vec {
	if v == avx512 {
		return wordPicker(v.literal("highWordsByLane", 2, func(i int) int { return i/4%2*32 + i/8*8 + i%4*2 + 1 }))
	}
	return func(a, b vec) vec { return v.do(VPACKUSDW, v.do(VPSRLD, U8(16), b), v.do(VPSRLD, U8(16), a)) }
}

func wordPicker(indices Op) func(a, b vec) vec {
	return func(a, b vec) vec {
		VPERMT2W(b, indices, a)
		return a
	}
}
