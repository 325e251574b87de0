package main

import (
	"fmt"
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// gatherPrefetch is how far ahead a lane's next reads are guessed to lie.
const gatherPrefetch = 512

// laneGather emits a kernel that avoids the gather instruction where it can. Neighbouring lanes mostly read neighbouring
// places, and then a few plain loads and a permutation fetch them in a fraction of the time.
func (v isa) laneGather() {
	v.kernel("laneGather", "func(dst *uint32, memory *byte, bases, offsets *uint32, step, n, size int, limit, keep, within uint32) bool",
		"reads a word for each lane, and reports whether no offset was over limit. memory has size bytes, and within has the low bits that an offset may have for what keep picks to lie in one aligned word.")
	dst, memory, bases, offsets := pointer("dst"), pointer("memory"), pointer("bases"), pointer("offsets")
	step, excess := Load(Param("step"), GP64()), v.zero()
	limit, keep := v.inEveryDword(Load(Param("limit"), GP32())), v.inEveryDword(Load(Param("keep"), GP32()))
	lastStart := Load(Param("size"), GP64())
	SUBQ(U32(4*v.bytes), lastStart)
	within := v.inEveryDword(Load(Param("within"), GP32()))
	outsidePair := v.xor(v.or(within, v.laneConstant(uint32(2*v.bytes-4))), v.laneConstant(1<<32-1))
	outsideFour := v.xor(outsidePair, v.laneConstant(uint32(2*v.bytes)))
	byteBits := v.laneConstant(24)
	v.eachLaneBlock(Load(Param("n"), GP64()), func(at int) {
		label := func(name string) string { return name + "_" + "01"[at/32:at/32+1] }
		wanted := v.load(offsets.Offset(at))
		allowed := v.do(VPMINUD, limit, wanted)
		VORPS(v.xor(allowed, wanted), excess, excess)
		index, words, first := v.do(VPADDD, bases.Offset(at), allowed), v.vec(), GP64()
		VMOVD(index.AsX(), first.As32())
		distance := v.do(VPSUBD, v.do(VPBROADCASTD, index.AsX()), index)
		window, word := memory.Idx(first, 1), v.do(VPSRLD, U8(2), distance)
		CMPQ(first, lastStart)
		JG(LabelRef(label("scattered")))
		v.testDwords(outsideFour, distance)
		JNE(LabelRef(label("scattered")))
		PREFETCHT0(window.Offset(gatherPrefetch))
		PREFETCHT0(window.Offset(gatherPrefetch + v.bytes))
		pair := func(at Mem) vec { return v.pickDwords([]Op{at, at.Offset(v.bytes)}, word) }
		VMOVUPS(pair(window), words)
		v.testDwords(outsidePair, distance)
		JE(LabelRef(label("align")))
		v.replaceWhereBit(bits.Len(uint(v.floats())), word, pair(window.Offset(2*v.bytes)), words)
		Label(label("align"))
		VPSRLVD(v.and(byteBits, v.do(VPSLLD, U8(3), distance)), words, words)
		JMP(LabelRef(label("done")))

		Label(label("scattered"))
		VMOVUPS(v.zero(), words)
		if v == avx512 {
			all := K()
			KXNORW(reg.K0, reg.K0, all)
			VPGATHERDD(memory.Idx(index, 1), all, words)
		} else {
			VPGATHERDD(v.do(VPCMPEQD, limit, limit), memory.Idx(index, 1), words)
		}
		Label(label("done"))
		VMOVUPS(v.and(keep, words), dst.Offset(at))
	}, func() {
		ADDQ(U8(4*laneBlock), dst.Base)
		ADDQ(U8(4*laneBlock), offsets.Base)
		LEAQ(bases.Idx(step, 4), bases.Base)
	})
	v.testDwords(excess, excess)
	inBounds := GP8()
	SETEQ(inBounds)
	Store(inBounds, ReturnIndex(0))
	VZEROUPPER()
	RET()
}

// testDwords sets the zero flag if a and b have no bit in common.
func (v isa) testDwords(a, b vec) {
	if v == avx2 {
		VPTEST(a, b)
		return
	}
	common := K()
	VPTESTMD(a, b, common)
	KORTESTW(common, common)
}

// pickDwords picks from one, two or four vectors, by the low bits of each index.
func (v isa) pickDwords(from []Op, index vec) vec {
	half := len(from) / 2
	switch {
	case len(from) == 1:
		return v.do(VPERMD, from[0], index)
	case len(from) == 2 && v == avx512:
		picked := v.load(from[0])
		VPERMT2D(from[1], index, picked)
		return picked
	}
	picked := v.pickDwords(from[:half], index)
	v.replaceWhereBit(bits.TrailingZeros(uint(half*v.floats())), index, v.pickDwords(from[half:], index), picked)
	return picked
}

// replaceWhereBit copies to dst the dwords of src for which an index has a bit set.
func (v isa) replaceWhereBit(bit int, index, src, dst vec) {
	sign := v.do(VPSLLD, U8(31-bit), index)
	if v == avx2 {
		VBLENDVPS(sign, src, dst, dst)
		return
	}
	set := K()
	VPMOVD2M(sign, set)
	VBLENDMPS(src, dst, set, dst)
}

// multiples returns 0, x, 2x and so on.
func (v isa) multiples(x reg.Register) vec {
	return v.do(VPMULLD, v.literal("laneNumbers", 4, func(i int) int { return i }), v.inEveryDword(x))
}

func (v isa) laneRamp() {
	v.kernel("laneRamp", "func(dst, starts *uint32, n int, step uint32)", "counts up from the start of each block.")
	dst, starts, step := pointer("dst"), pointer("starts"), Load(Param("step"), GP32())
	steps := []vec{v.multiples(step)}
	if v == avx2 {
		steps = append(steps, v.do(VPADDD, steps[0], v.do(VPSLLD, U8(3), v.inEveryDword(step))))
	}
	v.eachLaneBlock(Load(Param("n"), GP64()), func(at int) {
		VMOVUPS(v.do(VPADDD, steps[at/v.bytes], v.do(VPBROADCASTD, starts)), dst.Offset(at))
	}, func() {
		ADDQ(U8(4*laneBlock), dst.Base)
		ADDQ(U8(4), starts.Base)
	})
	VZEROUPPER()
	RET()
}

// laneStrided emits a loop for each number of vectors that the records of one vector of lanes can span.
func (v isa) laneStrided() {
	v.kernel("laneStrided", "func(dsts *[4]*uint32, memory *byte, starts *uint32, n int, stride, size, keep uint32)",
		"takes apart records that lie stride bytes apart from the start of each block. The first nil in dsts ends a record.")
	table, memory, starts, n := pointer("dsts"), pointer("memory"), pointer("starts"), Load(Param("n"), GP64())
	stride, done := GP64(), GP64()
	Load(Param("stride"), stride.As32())
	XORL(done.As32(), done.As32())
	var dsts [4]reg.Register
	for i := range dsts {
		dsts[i] = GP64()
		MOVQ(table.Offset(8*i), dsts[i])
	}
	// Each number's place has its dword in the low byte, and its shift within that in the high one.
	var places [4]vec
	distance, size := v.multiples(stride.As32()), v.inEveryDword(Load(Param("size"), GP32()))
	for i := range places {
		places[i] = v.or(v.do(VPSRLD, U8(2), distance), v.do(VPSRLD, U8(3), v.do(VPSLLD, U8(30), distance)))
		distance = v.do(VPADDD, size, distance)
	}
	keep := v.inEveryDword(Load(Param("keep"), GP32()))
	for _, vectors := range []int{1, 2, 4} {
		label := func(name string, at int) string { return fmt.Sprintf("%s_%d_%d", name, vectors, at) }
		CMPQ(stride, U8(4*vectors))
		JG(LabelRef(label("wider", 0)))
		Label(label("block", 0))
		first := GP64()
		MOVL(starts, first.As32())
		for line := range min(vectors, 2) {
			PREFETCHT1(memory.Idx(first, 1).Offset(gatherPrefetch + 64*line))
		}
		for at := 0; at < 4*laneBlock; at += v.bytes {
			if at > 0 {
				LEAQ(Mem{Base: first, Index: stride, Scale: 8}, first)
			}
			var window []Op
			for i := range vectors {
				window = append(window, v.load(memory.Idx(first, 1).Offset(i*v.bytes)))
			}
			for i, dst := range dsts {
				if i > 0 {
					TESTQ(dst, dst)
					JE(LabelRef(label("stored", at)))
				}
				words := v.do(VPSRLVD, v.do(VPSRLD, U8(24), places[i]), v.pickDwords(window, places[i]))
				VMOVUPS(v.and(keep, words), Mem{Base: dst, Index: done, Scale: 4, Disp: at})
			}
			Label(label("stored", at))
		}
		ADDQ(U8(4), starts.Base)
		ADDQ(U8(laneBlock), done)
		CMPQ(done, n)
		JL(LabelRef(label("block", 0)))
		VZEROUPPER()
		RET()
		Label(label("wider", 0))
	}
	VZEROUPPER()
	RET()
}
