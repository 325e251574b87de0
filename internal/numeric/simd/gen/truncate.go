package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
)

// These kernels add a nudge to the 16 bits below the last place, and then drop those bits.
// The nudge is zero for rounding toward zero, and random for stochastic rounding.

func truncateKernels(v isa) {
	truncateToBF16Kernel(v)
	truncateToByteKernel(v)
}

// eachNudge emits a body for each rounding that the argument d, a simd.dice, can ask for.
// The step that a body gets must be given the vectors in order.
func (v isa) eachNudge(body func(nudged func(vec) vec)) {
	d := Dereference(Param("d"))
	variants(d.Field("random"), 0, []string{"towardZero", "stochastic"}, func(random int) {
		v.alignSlots(16)
		if random == 0 {
			body(func(x vec) vec { return x })
			return
		}
		draw := v.drawer(d)
		body(func(x vec) vec { return v.do(VPADDD, draw(), x) })
	})
}

// drawer returns a step that gives the top 16 bits of soft.Key.Draw for the next vector of elements.
func (v isa) drawer(d gotypes.Component) func() vec {
	counter := v.do(VPADDD, v.literal("laneNumbers", 4, func(i int) int { return i }), v.do(VPBROADCASTD, address(d.Field("counter"))))
	salt, stride := v.register(v.constantFrom(d.Field("salt"))), v.dwords(uint32(v.bytes/4))
	first, second := v.register(v.dwords(0x7feb352d)), v.register(v.dwords(0x846ca68b))

	// Each of the two rounds runs a step ahead of its use, because a multiplication is slow to give its result.
	once, twice := v.zero(), v.zero()
	advance := func() {
		VPMULLD(second, v.xor3(salt, once, v.do(VPSRLD, U8(15), once)), twice)
		VPMULLD(first, v.xor(counter, v.do(VPSRLD, U8(16), counter)), once)
		VPADDD(stride, counter, counter)
	}
	advance()
	advance()
	return func() vec {
		defer advance()
		return v.do(VPSRLD, U8(16), twice)
	}
}

func truncateToBF16Kernel(v isa) {
	v.kernel("truncateToBF16", "func(dst, src *byte, n int, d *dice, limit float32, saturate, stream bool)",
		"rounds float32 as d says, after clamping to ±limit if saturate is set.")
	v.eachNudge(func(nudged func(vec) vec) {
		pack := v.highWordPacker()
		v.eachTidyBlock(f32, func(a, b vec) []vec { return []vec{pack(nudged(a), nudged(b))} })
	})
}

func truncateToByteKernel(v isa) {
	v.kernel("truncateToByte", "func(dst, src *byte, n int, d *dice, p *fixedPoint, e *encoding, stream bool) (done int)",
		"rounds float32 as d says, and returns how many it did. It stops before a vector that p finds doubtful.")
	v.eachNudge(func(nudged func(vec) vec) {
		p, e := Dereference(Param("p")), Dereference(Param("e"))
		fixed, withSign := v.fixedPointer(p), v.signer(e)
		certain, highest := v.constantFrom(p.Field("certain")), v.broadcast(VPBROADCASTB, address(e.Field("grid").Field("largestCode")))
		pack, order, done := v.highWordLanePacker(), v.transposition(v.lanes(), 1), GP64()
		XORQ(done, done)

		stream := v.eachBlockUnfenced(32, func(src Mem) []vec {
			var signs, words, largest [2]vec
			for half := range words {
				a, b := v.loadFloats(f32, src, 2*half), v.loadFloats(f32, src, 2*half+1)
				signs[half] = v.do(VPACKSSDW, b, a)
				a = nudged(fixed(a))
				b = nudged(fixed(b))
				largest[half] = v.do(VPMAXUW, a, b)
				words[half] = pack(a, b)
			}
			v.jumpIfAny(v.do(VPSUBUSW, certain, v.do(VPMAXUW, largest[0], largest[1])), "stop")
			ADDQ(U32(v.bytes), done)
			codes := v.do(VPMINUB, highest, v.do(VPACKUSWB, words[1], words[0]))
			return []vec{v.permute(withSign(codes, v.do(VPACKSSWB, signs[1], signs[0])), order)}
		})
		Label(scope + "stop")
		Store(done, Return("done"))
		when(stream, "fence", SFENCE)
		leave()
	})
}

// fixedPointer returns the step from floats to their magnitudes as a simd.fixedPoint describes them.
func (v isa) fixedPointer(p gotypes.Component) func(vec) vec {
	field := func(name string) Op { return v.constantFrom(p.Field(name)) }
	normal, rebias, shift := field("normal"), field("rebias"), field("shift")
	magnitudeMask := v.register(v.dwords(1<<31 - 1))
	if v == avx512 {
		half := v.dwords(math.Float32bits(0.5))
		halfNormal := v.do(VMULPS, half, normal)
		return func(x vec) vec {
			// Halfway to the smallest normal, a smaller magnitude has the bits of a subnormal. Others only shrink.
			magnitude := v.and(magnitudeMask, x)
			halfway := v.load(magnitude)
			VFMADD213PS_RZ_SAE(halfNormal, half, halfway)
			return v.do(VPSRAVD, shift, v.do(VPSUBD, rebias, v.do(VPMAXSD, halfway, magnitude)))
		}
	}
	lift := field("lift")
	return func(x vec) vec {
		magnitude := v.and(magnitudeMask, x)
		// Each reading is too small outside its own range.
		asSubnormal := v.do(VCVTTPS2DQ, v.do(VPADDD, lift, v.do(VPMINSD, normal, magnitude)))
		asNormal := v.do(VPSRAVD, shift, v.do(VPSUBD, rebias, magnitude))
		return v.do(VPMAXSD, asSubnormal, asNormal)
	}
}

// jumpIfAny goes to a label unless x is all zeros.
func (v isa) jumpIfAny(x vec, label string) {
	if v.hasMasks() {
		nonzero := K()
		VPTESTMD(x, x, nonzero)
		KORTESTW(nonzero, nonzero)
	} else {
		VPTEST(x, x)
	}
	JNZ(LabelRef(scope + label))
}
