package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// screenKernel keeps each test in the sign of a difference, so that it needs no masks.
// It has the arithmetic of tolerance.skim: float64, with nothing fused.
func screenKernel(v isa) {
	v.kernel("screen", "func(s *Screen, got, want *float32, n int)", "sets the lanes of s.")
	v.alignSlots(14)
	s, got, want := Dereference(Param("s")), pointer("got"), pointer("want")
	dword := func(name string) Op { return v.broadcast(VPBROADCASTD, address(s.Field(name))) }
	double := func(name string) Op { return v.broadcast(VBROADCASTSD, address(s.Field(name))) }
	normal, limit, flush, one, magnitudeMask := dword("Normal"), dword("Limit"), dword("Flush"), v.dwords(1), v.dwords(1<<31-1)
	perUnit, perCode := double("PerUnit"), double("PerCode")
	maxSteps, maxAbs, maxRel := double("Steps"), double("Abs"), double("Rel")
	worstSteps, worstAbs, worstRel := double("WorstSteps"), double("WorstAbs"), double("WorstRel")
	wideNormal := v.half()
	VPBROADCASTD(address(s.Field("Normal")), wideNormal)
	evenBelow := v.hold(v.do(VCVTPS2PD, wideNormal))
	mismatches, oddities, records := v.zero(), v.zero(), v.zero()
	// exceeds is negative where x is above the bound.
	exceeds := func(x vec, bound Op) vec { return v.do(VSUBPD, x, v.register(bound)) }
	widen := func(instruction func(...Op), x vec) [2]vec {
		low, high := v.halves(x)
		return [2]vec{v.do(instruction, low), v.do(instruction, high)}
	}

	countDown(v.bytes/4, func() {
		g, w := v.load(got), v.load(want)
		a, b := v.and(magnitudeMask, g), v.and(magnitudeMask, w)
		low, high := v.do(VPMINUD, a, b), v.do(VPMAXUD, a, b)
		pastLimit := v.do(VPSUBD, v.do(VPADDD, one, high), v.register(limit))
		flushed := v.and(flush, v.andNot(v.do(VPSUBD, one, a), v.do(VPSUBD, one, b)))
		VORPS(v.or(v.xor(g, w), v.or(pastLimit, flushed)), oddities, oddities)

		codes := widen(VCVTDQ2PD, v.do(VPSUBD, v.do(VPMAXUD, normal, low), v.do(VPMAXUD, normal, high)))
		lows, highs, sizes := widen(VCVTPS2PD, low), widen(VCVTPS2PD, high), widen(VCVTPS2PD, b)
		for i := range 2 {
			abs := v.do(VSUBPD, lows[i], highs[i])
			even := v.do(VSUBPD, v.do(VMINPD, evenBelow, lows[i]), v.do(VMINPD, evenBelow, highs[i]))
			steps := v.do(VADDPD, v.do(VMULPD, perUnit, even), v.do(VMULPD, perCode, codes[i]))
			bound := v.do(VADDPD, maxAbs, v.do(VMULPD, maxRel, sizes[i]))
			VPADDQ(v.do(VPSRLQ, U8(63), v.and(exceeds(steps, maxSteps), exceeds(abs, bound))), mismatches, mismatches)
			worse := v.or(exceeds(steps, worstSteps), exceeds(abs, worstAbs))
			VORPS(v.or(worse, exceeds(abs, v.do(VMULPD, worstRel, sizes[i]))), records, records)
		}
		ADDQ(U32(v.bytes), got.Base)
		ADDQ(U32(v.bytes), want.Base)
	})

	signs := v.do(VPSRLQ, U8(32), records)
	VMOVUPS(mismatches, address(s.Field("mismatches")))
	VMOVUPS(v.or(signs, oddities), address(s.Field("notable")))
	VZEROUPPER()
	RET()
}
