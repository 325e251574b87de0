package main

import (
	"fmt"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// These kernels choose the scales of short blocks. A turn of each does as many blocks as a vector has floats.

// eachBlockSize emits a body for each value of the argument shift.
func eachBlockSize(body func(size int)) {
	variants(Param("shift"), 4, []string{"of16", "of32"}, func(shift int) { body(1 << shift) })
}

// A blockFolder reduces consecutive vectors to one dword for each block, by combining neighbours in pairs.
type blockFolder struct {
	isa
	combine func(...Op)
	count   int // of vectors
}

// fold combines count vectors from first on into one.
func (f blockFolder) fold(source func(i int) vec, first, count int) vec {
	if count == 1 {
		return source(first)
	}
	a, b := f.fold(source, first, count/2), f.fold(source, first+count/2, count/2)
	shuffle, even, odd := VSHUFPS, U8(0x88), U8(0xdd)
	switch {
	case count <= 4: // the neighbours are dwords; after two rounds they are lanes
	case f.isa == avx512:
		shuffle = VSHUFF32X4
	default:
		shuffle, even, odd = func(ops ...Op) { VPERM2F128(ops[0], ops[1], ops[2], ops[3]) }, 0x20, 0x31
	}
	return f.do(f.combine, f.do(shuffle, even, b, a), f.do(shuffle, odd, b, a))
}

// reducer returns the step that calls source for each vector, in any order, and gives the blocks' results in theirs.
func (f blockFolder) reducer() func(source func(i int) vec) vec {
	// The first two rounds leave what was vector 4g+d in dword d of each lane of vector g. Later ones keep
	// a dword in its place within a lane, so the vectors of one block must be four apart.
	span, perBlock := min(f.count/4, f.lanes()), max(f.count/4/f.lanes(), 1)
	var blocks []int
	for l := range f.lanes() {
		for d := range 4 {
			vector, lane := l*span/f.lanes()*4+d, l*span%f.lanes()
			blocks = append(blocks, (vector*f.lanes()+lane)/span)
		}
	}
	order := f.literal(fmt.Sprintf("blocksOf%dLanes", span), 4, func(i int) int { return slices.Index(blocks, i) })
	return func(source func(int) vec) vec {
		dealt := func(i int) vec { return source((i/4/perBlock*4+i%4)*perBlock + i/4%perBlock) }
		return f.permute(f.fold(dealt, 0, f.count), order)
	}
}

func blockPeakKernel(v isa, from wideFormat) {
	v.kernel("blockPeaks"+from.name, "func(peaks *uint32, src *byte, n int, shift uint8)",
		"sets the peaks of n blocks, as blockPeaksInGo would.")
	eachBlockSize(func(size int) {
		peaks, src := pointer("peaks"), pointer("src")
		maximum, magnitudes := from.magnitudeOrder()
		mask, sign, quietNaN := v.register(v.dwords(magnitudes)), v.dwords(1<<31), v.dwords(0x7fc00000)
		blocks, blockBytes := v.bytes/4, size*from.bits/8
		// Whole vectors of one block need no shuffle.
		together := max(blockBytes/v.bytes, 1)
		reduce := blockFolder{v, maximum, blockBytes / 4 / together}.reducer()

		countDown(blocks, func() {
			peak := reduce(func(i int) vec { return v.largestOf(maximum, mask, src.Offset(i*together*v.bytes), together) })
			VMOVUPS(v.canonical(v.largerWord(from, peak), sign, quietNaN), peaks)
			ADDQ(U32(blocks*blockBytes), src.Base)
			ADDQ(U32(v.bytes), peaks.Base)
		})
		leave()
	})
}

// magnitudeOrder returns the instruction that keeps the larger of two magnitudes, and the mask that gives them in a dword.
func (f wideFormat) magnitudeOrder() (maximum func(...Op), mask uint32) {
	if f == f32 {
		return VPMAXUD, 1<<31 - 1
	}
	return VPMAXUW, 0x7fff7fff
}

// largestOf returns the maximum of count vectors at src, after masking.
func (v isa) largestOf(maximum func(...Op), mask Op, src Mem, count int) vec {
	x := v.and(src, mask)
	for i := 1; i < count; i++ {
		maximum(v.and(src.Offset(i*v.bytes), mask), x, x)
	}
	return x
}

// largerWord returns as a float32 the larger of the magnitudes in each dword.
func (v isa) largerWord(from wideFormat, x vec) vec {
	if from == f32 {
		return x
	}
	words := v.do(VPSRLD, U8(16), v.do(VPMAXUW, v.do(VPSLLD, U8(16), x), x))
	if from == bf16 {
		return v.do(VPSLLD, U8(16), words)
	}
	packed := v.half()
	if v == avx512 {
		VPMOVDW(words, packed)
	} else {
		low, high := v.halves(words)
		VPACKUSDW(high, low, packed)
	}
	return v.do(VCVTPH2PS, packed)
}

// storeLowBytes stores dwords that are below 256, a byte each.
func (v isa) storeLowBytes(x vec, to Mem) {
	if v == avx512 {
		VPMOVDB(x, to)
		return
	}
	low, high := v.halves(x)
	VPACKUSDW(high, low, high)
	VPACKUSWB(high, high, high)
	VMOVQ(high, to)
}

func exponentKernel(v isa) {
	v.kernel("exponents", "func(codes *byte, peaks *uint32, n int, r *ExponentRule)", "does as r.apply for n peaks.")
	codes, peaks, r := pointer("codes"), pointer("peaks"), Dereference(Param("r"))
	field := func(name string) Op { return v.register(v.constantFrom(r.Field(name))) }
	carry, top, highest, zero := field("Carry"), field("Top"), field("Highest"), v.zero()
	countDown(v.bytes/4, func() {
		exponent := v.do(VPSRLD, U8(23), v.do(VPADDD, peaks, carry))
		v.storeLowBytes(v.do(VPMINSD, highest, v.do(VPMAXSD, zero, v.do(VPSUBD, top, exponent))), codes)
		prefetch(codes, 1)
		ADDQ(U32(v.bytes), peaks.Base)
		ADDQ(U32(v.bytes/4), codes.Base)
	})
	leave()
}

func ratioKernel(v isa) {
	v.kernel("ratios", "func(dst, src *float32, n int, r *Ratio)", "does as r.apply for n values.")
	dst, src, r := pointer("dst"), pointer("src"), Dereference(Param("r"))
	steps := []struct {
		instruction func(...Op)
		field       string
	}{{VDIVPS, "Over"}, {VMULPS, "Times"}, {VDIVPS, "ThenOver"}, {VMAXPS, "Least"}, {VMINPS, "Most"}}
	var operands []Op
	for _, step := range steps {
		operands = append(operands, v.do(VBROADCASTSS, address(r.Field(step.field))))
	}
	countDown(v.bytes/4, func() {
		x := v.load(src)
		for i, step := range steps {
			step.instruction(operands[i], x, x)
		}
		VMOVUPS(x, dst)
		ADDQ(U32(v.bytes), src.Base)
		ADDQ(U32(v.bytes), dst.Base)
	})
	leave()
}

func searchKernel(v isa) {
	v.kernel("search", "func(codes *byte, peaks *uint32, x *float32, n int, s *Search, shift uint8, c *Codec, scales, factors *float32, divide bool)",
		"does as Search.best for n blocks. It divides the values by factors that are the scales, or multiplies by their exact reciprocals.")
	eachBlockSize(func(size int) {
		variants(Param("divide"), 0, []string{"multiply", "divide"}, func(divide int) {
			v.searchLoop(size, []func(...Op){VMULPS, VDIVPS}[divide])
		})
	})
}

func (v isa) searchLoop(size int, apply func(...Op)) {
	v.alignSlots(14)
	codes, peaks, x, scales, factors := pointer("codes"), pointer("peaks"), pointer("x"), pointer("scales"), pointer("factors")
	s := Dereference(Param("s"))
	lowest, highest := v.constantFrom(s.Field("Lowest")), v.constantFrom(s.Field("Highest"))
	largestExponent, twiceBias, infinity := v.dwords(253), v.dwords(254), v.dwords(0x7f800000)
	errorOf, reduce := v.errorFinder(apply), blockFolder{v, VADDPS, size}.reducer()
	trials, units := v.slot(), v.slot()
	blocks := v.bytes / 4

	countDown(blocks, func() {
		exponents := v.do(VPMINSD, largestExponent, v.do(VPSRLD, U8(23), v.load(peaks)))
		VMOVUPS(v.do(VPSLLD, U8(23), v.do(VPSUBD, exponents, v.register(twiceBias))), units)
		best, least := v.do(VPMOVZXBD, codes), v.load(infinity)
		offset, left := Mem{Base: Load(s.Field("Offsets").Base(), GP64())}, Load(s.Field("Offsets").Len(), GP64())

		Label(scope + "trial")
		trial := v.do(VPMINSD, highest, v.do(VPMAXSD, lowest, v.do(VPADDD, v.do(VPBROADCASTD, offset), v.do(VPMOVZXBD, codes))))
		VMOVUPS(trial, trials)
		sums := reduce(func(i int) vec {
			at, code := i*blocks/size*4, GP64()
			MOVL(trials.Offset(at), code.As32())
			return errorOf(x.Offset(i*v.bytes), scales.Idx(code, 4), factors.Idx(code, 4), units.Offset(at))
		})
		v.replaceWhereLess(sums, least, best, trials)
		VPMINSD(sums, least, least)
		ADDQ(U8(4), offset.Base)
		DECQ(left)
		JNZ(LabelRef(scope + "trial"))

		v.storeLowBytes(best, codes)
		ADDQ(U32(blocks), codes.Base)
		ADDQ(U32(v.bytes), peaks.Base)
		ADDQ(U32(size*v.bytes), x.Base)
	})
	leave()
}

// errorFinder returns the step that is grid.squaredError.
func (v isa) errorFinder(apply func(...Op)) func(x, scale, factor, unit Mem) vec {
	grid := Dereference(Param("c")).Field("grid")
	binadeOf, lift := v.binadeFinder(grid), v.constantFrom(grid.Field("lift"))
	largest, magnitudeMask := v.constantFrom(grid.Field("largest")), v.dwords(1<<31-1)
	return func(x, scale, factor, unit Mem) vec {
		magnitude := v.and(magnitudeMask, v.load(x))
		element := v.do(VPMINSD, largest, v.do(apply, v.do(VBROADCASTSS, factor), magnitude))
		binade := binadeOf(element)
		VFMADD231PS(lift, binade, element)
		VFNMADD231PS(lift, binade, element)
		miss := v.do(VMULPS, v.do(VBROADCASTSS, unit), v.do(VSUBPS, v.do(VMULPS, v.do(VBROADCASTSS, scale), element), magnitude))
		return v.do(VMULPS, miss, miss)
	}
}

// replaceWhereLess overwrites the dwords of x at which a is less than b.
func (v isa) replaceWhereLess(a, b, x vec, with Op) {
	if v.hasMasks() {
		where := K()
		VPCMPGTD(a, b, where)
		VMOVDQU32(with, where, x)
	} else {
		VPBLENDVB(v.do(VPCMPGTD, a, b), with, x, x)
	}
}
