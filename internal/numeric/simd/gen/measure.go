package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// sumLanes is the length of the arrays in simd.lanes.
const sumLanes = 16

func measureKernels(v isa) {
	peakKernel(v, "peakWord", VPMAXUW)
	peakKernel(v, "peakDword", VPMAXUD)
	differenceKernel(v)
	screenKernel(v)
}

func peakKernel(v isa, name string, maximum func(...Op)) {
	v.kernel(name, "func(src *byte, n int, mask uint32) uint32",
		"returns the lane-wise maximum of each 32 bits among n bytes, after masking.")
	src, low := pointer("src"), XMM()
	VMOVD(Load(Param("mask"), GP32()), low)
	mask := v.do(VPBROADCASTD, low)
	peaks := []vec{v.zero(), v.zero()}
	countDown(len(peaks)*v.bytes, func() {
		prefetch(src, len(peaks)*v.bytes)
		for i, peak := range peaks {
			maximum(v.and(src.Offset(i*v.bytes), mask), peak, peak)
		}
		ADDQ(U32(len(peaks)*v.bytes), src.Base)
	})

	peak, other := v.do(maximum, peaks[0], peaks[1]), YMM()
	if v == avx512 {
		VEXTRACTI64X4(U8(1), peak, other)
		maximum(other, peak.AsY(), peak.AsY())
	}
	VEXTRACTI128(U8(1), peak.AsY(), other.AsX())
	maximum(other.AsX(), peak.AsX(), peak.AsX())
	for _, swap := range []U8{0x4e, 0xb1} {
		VPSHUFD(swap, peak.AsX(), other.AsX())
		maximum(other.AsX(), peak.AsX(), peak.AsX())
	}
	result := GP32()
	VMOVD(peak.AsX(), result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// differenceKernel may fuse its multiplies and adds: the square of a float32 is exact in float64.
func differenceKernel(v isa) {
	v.kernel("difference", "func(l *lanes, x, y *float32, n int)", "sets l, which is zero, as lanes.add would.")
	v.alignSlots(3)
	l, x, y := Dereference(Param("l")), pointer("x"), pointer("y")
	vectors := 4 * sumLanes / v.bytes
	var signal, noise []vec
	for range 2 * vectors {
		signal, noise = append(signal, v.zero()), append(noise, v.zero())
	}
	worst, lost, magnitudeMask := v.zero(), v.zero(), v.dwords(1<<31-1)
	addSquares := func(sum vec, floats Op) {
		wide := v.do(VCVTPS2PD, floats)
		VFMADD231PD(wide, wide, sum)
	}
	countLost := v.lossCounter(lost)

	countDown(sumLanes, func() {
		for i := range vectors {
			at := i * v.bytes
			before, after := v.load(x.Offset(at)), v.load(y.Offset(at))
			distance := v.and(magnitudeMask, v.do(VSUBPS, after, before))
			VPMAXUD(distance, worst, worst)
			countLost(before, after)
			addSquares(signal[2*i], x.Offset(at))
			addSquares(signal[2*i+1], x.Offset(at+v.bytes/2))
			low, high := v.halves(distance)
			addSquares(noise[2*i], low)
			addSquares(noise[2*i+1], high)
		}
		ADDQ(U32(4*sumLanes), x.Base)
		ADDQ(U32(4*sumLanes), y.Base)
	})

	for i := range signal {
		VMOVUPS(signal[i], address(l.Field("signal")).Offset(i*v.bytes))
		VMOVUPS(noise[i], address(l.Field("noise")).Offset(i*v.bytes))
	}
	VMOVUPS(worst, address(l.Field("worst")))
	VMOVUPS(lost, address(l.Field("lost")))
	VZEROUPPER()
	RET()
}

// lossCounter returns a step that counts the lanes where a nonzero value became zero.
func (v isa) lossCounter(count vec) func(before, after vec) {
	zero, one := v.hold(v.zero()), v.dwords(1)
	return func(before, after vec) {
		if !v.hasMasks() {
			VPSUBD(v.and(v.do(VCMPPS, notEqual, zero, before), v.do(VCMPPS, equal, zero, after)), count, count)
			return
		}
		isZero, isLost := K(), K()
		VCMPPS(equal, zero, after, isZero)
		VCMPPS(notEqual, zero, before, isZero, isLost)
		VPADDD(one, count, isLost, count)
	}
}
