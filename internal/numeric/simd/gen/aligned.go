package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const (
	// laneBytes is the size of each of the two arrays of a simd.Factors16 or a simd.AlignedSums.
	laneBytes = 64
	// factorBytes is the size of a simd.Factor, whose exponent is its second half.
	factorBytes = 8
	// leastBiasedPower is that of package simd.
	leastBiasedPower = 64
)

func alignedKernels(v isa) {
	v.kernel("sumAligned", "func(s *AlignedSums, a *Factor, b *Factors16, n int, bias uint32)",
		"is SumAligned for n products, where bias is 127 plus the bits of fraction.")
	s, low := pointer("s"), XMM()
	VMOVD(Load(Param("bias"), GP32()), low)
	bias, least := v.do(VPBROADCASTD, low), v.register(v.everyLane(32, leastBiasedPower))

	// eachProduct runs body with a and b at each product in turn.
	eachProduct := func(label string, body func(a, b Mem)) {
		a, b, n := pointer("a"), pointer("b"), Load(Param("n"), GP64())
		Label(label)
		body(a, b)
		ADDQ(U8(factorBytes), a.Base)
		ADDQ(U32(2*laneBytes), b.Base)
		DECQ(n)
		JNZ(LabelRef(label))
	}

	var largest, shifts, sums []vec
	for at := 0; at < laneBytes; at += v.bytes {
		largest = append(largest, v.load(s.Offset(at)))
	}
	eachProduct("align", func(a, b Mem) {
		exponent := v.do(VPBROADCASTD, a.Offset(factorBytes/2))
		for i := range largest {
			VPMAXSD(v.do(VPADDD, b.Offset(laneBytes+i*v.bytes), exponent), largest[i], largest[i])
		}
	})
	for i := range largest {
		VMOVUPS(largest[i], s.Offset(i*v.bytes))
		shifts, sums = append(shifts, v.do(VPSUBD, largest[i], bias)), append(sums, v.zero())
	}
	eachProduct("add", func(a, b Mem) {
		significand, exponent := v.do(VBROADCASTSS, a), v.do(VPBROADCASTD, a.Offset(factorBytes/2))
		for i := range sums {
			power := v.do(VPADDD, shifts[i], v.do(VPADDD, b.Offset(laneBytes+i*v.bytes), exponent))
			scale := v.do(VPSLLD, U8(23), v.do(VPMAXSD, least, power))
			term := v.do(VMULPS, scale, v.do(VMULPS, b.Offset(i*v.bytes), significand))
			VPADDD(v.do(VCVTTPS2DQ, term), sums[i], sums[i])
		}
	})
	for i := range sums {
		VMOVUPS(sums[i], s.Offset(laneBytes+i*v.bytes))
	}
	leave()
}
