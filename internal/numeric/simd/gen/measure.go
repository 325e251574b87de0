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
	// Only a long input is likely to be in main memory, and to go on that far.
	extra, far := GP64(), GP64()
	XORQ(extra, extra)
	MOVQ(U32(farDistance-prefetchDistance), far)
	CMPQ(address(Param("n")), U32(2*farDistance))
	CMOVQGE(far, extra)
	countDown(len(peaks)*v.bytes, func() {
		prefetch(src.Idx(extra, 1), len(peaks)*v.bytes)
		for i, peak := range peaks {
			maximum(v.and(src.Offset(i*v.bytes), mask), peak, peak)
		}
		ADDQ(U32(len(peaks)*v.bytes), src.Base)
	})

	result := GP32()
	VMOVD(v.foldDwords(maximum, v.do(maximum, peaks[0], peaks[1])), result)
	Store(result, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// foldDwords combines all the dwords of x in each of the first four. It overwrites x.
func (v isa) foldDwords(combine func(...Op), x vec) Op {
	other := YMM()
	if v == avx512 {
		VEXTRACTI64X4(U8(1), x, other)
		combine(other, x.AsY(), x.AsY())
		VEXTRACTI32X4(U8(1), x.AsY(), other.AsX())
	} else {
		VEXTRACTI128(U8(1), x, other.AsX())
	}
	combine(other.AsX(), x.AsX(), x.AsX())
	for _, swap := range []U8{0x4e, 0xb1} {
		VPSHUFD(swap, x.AsX(), other.AsX())
		combine(other.AsX(), x.AsX(), x.AsX())
	}
	return x.AsX()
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
