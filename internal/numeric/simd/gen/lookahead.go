package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These kernels look for the next scale while they encode under this one, so that memory is never left idle.

func lookaheadKernels(v isa) {
	for _, from := range []wideFormat{f32, f16, bf16} {
		runKernel(v, from)
	}
	mxKernel(v)
}

// mostScales is as in package simd.
const mostScales = 256

func runKernel(v isa, from wideFormat) {
	v.kernel("quantizeRuns"+from.name, "func(dst, src, next *byte, n, run, period int, c *Codec, divisors *divisor, peaks *uint32, measure, stream bool)",
		"divides each run of values by its divisor, and rounds to FP8. To measure is to raise each peak to that of a run of next.\n"+
			"// After period runs, it goes back to the first divisor and peak.")
	variants(Param("measure"), 0, []string{"plain", "measure"}, func(measure int) {
		v.alignSlots(12)
		src, divisors, run, left := pointer("src"), pointer("divisors"), address(Param("run")), GP64()
		period, index := address(Param("period")), GP64()
		MOVQ(run, left)
		XORQ(index, index)
		srcBytes := v.bytes * from.bits / 8
		look, endRun, raise := func() { prefetchFar(src, srcBytes) }, func() {}, func() {}
		if measure == 1 {
			look, endRun, raise = v.peakRaiser(from, src, index)
		}
		var divisor reg.Register
		scale := func(a, b vec) (vec, vec) { return v.divide(from, divisors.Idx(divisor, 8), a, b) }
		v.quantizeLoop(from, octets, src, scale, func() {
			divisor = GP64()
			MOVQ(index, divisor)
			look()
			SUBQ(U32(v.bytes), left)
			JNZ(LabelRef(scope + "inRun"))
			endRun()
			INCQ(index)
			CMPQ(index, period)
			CMOVQEQ(left, index) // which is zero
			MOVQ(run, left)
			Label(scope + "inRun")
		})
		raise()
		leave()
	})
}

// divide returns the quotients of two vectors by a simd.divisor.
func (v isa) divide(from wideFormat, divisor Mem, a, b vec) (vec, vec) {
	var held [2]vec
	part := func(i int) vec {
		if held[i] == nil || v == avx2 { // which has no register to keep it in
			held[i] = v.do(VBROADCASTSS, divisor.Offset(4*i))
		}
		return held[i]
	}
	quotient := func(x vec) vec {
		if from == f32 {
			return v.do(VDIVPS, part(0), x)
		}
		sum := v.do(VMULPS, part(1), x)
		VFMADD231PS(part(0), x, sum)
		return sum
	}
	return quotient(a), quotient(b)
}

// peakRaiser returns the steps that read a turn's worth of the argument next, that note what a run has held, and that at
// last raise the argument peaks. Until then each peak is a whole vector, because a run may be too short to pay for folding it.
func (v isa) peakRaiser(from wideFormat, src Mem, index reg.Register) (look, endRun, raise func()) {
	next, srcBytes, notes := pointer("next"), v.bytes*from.bits/8, v.alignedRoom(mostScales)
	maximum, magnitudes := from.magnitudeOrder()
	mask, peak := v.dwords(magnitudes), v.zero()
	note := func(index reg.Register) Mem {
		offset := GP64()
		IMUL3Q(U32(v.bytes), index, offset)
		return notes.Idx(offset, 1)
	}
	eachPeak := func(label string, body func(index reg.Register)) {
		index := Load(Param("period"), GP64())
		Label(scope + label)
		DECQ(index)
		body(index)
		TESTQ(index, index)
		JNZ(LabelRef(scope + label))
	}
	eachPeak("clear", func(index reg.Register) { VMOVUPS(peak, note(index)) })

	look = func() {
		prefetchFar(next, srcBytes)
		prefetch(src.Offset(extraDistance), srcBytes) // two bands are too large for the nearer caches
		maximum(v.largestOf(maximum, v.register(mask), next, srcBytes/v.bytes), peak, peak)
		ADDQ(U32(srcBytes), next.Base)
	}
	endRun = func() {
		at := note(index)
		VMOVUPS(v.do(maximum, at, peak), at)
		VXORPS(peak, peak, peak)
	}
	return look, endRun, func() {
		peaks := pointer("peaks")
		eachPeak("raise", func(index reg.Register) {
			largest, before := v.foldDwords(VPMAXUD, v.largerWord(from, v.load(note(index)))), XMM()
			VMOVD(peaks.Idx(index, 4), before)
			VPMAXUD(before, largest, largest)
			VMOVD(largest, peaks.Idx(index, 4))
		})
	}
}
