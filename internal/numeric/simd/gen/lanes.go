package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// laneBlock is simd.LaneBlock.
const laneBlock = 16

// The predicates of VCMPPS.
const (
	laneEqual     = 0
	laneLess      = 1
	laneLessEqual = 2
	laneUnordered = 3
	laneOrdered   = 7
)

// A laneBody gives the result for one vector of each operand.
type laneBody func(a, b, c Mem) vec

func laneKernels(v isa) {
	v.integerLaneOps()
	v.floatLaneOps()
	v.convertingLaneOps()
	v.laneBits()
	v.laneBlend()
	v.laneGather()
	v.laneRamp()
	v.laneStrided()
}

// laneOp emits the kernel of one simd.LaneOp. prepare makes its constants.
func (v isa) laneOp(name string, operands int, prepare func() laneBody) {
	v.kernel("lane"+name, "func(dst, a, b, c *uint32, stepA, stepB, stepC, n int)", "does Lane"+name+".")
	body, dst, n := prepare(), pointer("dst"), Load(Param("n"), GP64())
	var sources [3]Mem
	var steps [3]reg.Register
	for i := range operands {
		sources[i], steps[i] = pointer("abc"[i:i+1]), Load(Param("step"+"ABC"[i:i+1]), GP64())
	}
	v.eachLaneBlock(n, func(at int) {
		VMOVUPS(body(sources[0].Offset(at), sources[1].Offset(at), sources[2].Offset(at)), dst.Offset(at))
	}, func() {
		ADDQ(U8(4*laneBlock), dst.Base)
		for i := range operands {
			LEAQ(sources[i].Idx(steps[i], 4), sources[i].Base)
		}
	})
	VZEROUPPER()
	RET()
}

// eachLaneBlock emits a loop over n lanes: body for the vector at each offset in a block, then advance.
func (v isa) eachLaneBlock(n reg.Register, body func(at int), advance func()) {
	Label("block")
	for at := 0; at < 4*laneBlock; at += v.bytes {
		body(at)
	}
	advance()
	SUBQ(U8(laneBlock), n)
	JG(LabelRef("block"))
}

// plainLanes emits a kernel that needs no constants.
func (v isa) plainLanes(name string, operands int, body laneBody) {
	v.laneOp(name, operands, func() laneBody { return body })
}

// laneConstant is dwords in a register: a kernel that may run over one block cannot afford the stack.
func (v isa) laneConstant(x uint32) vec {
	scalar := GP32()
	MOVL(U32(x), scalar)
	return v.inEveryDword(scalar)
}

func (v isa) inEveryDword(scalar reg.Register) vec {
	low := XMM()
	VMOVD(scalar, low)
	return v.do(VPBROADCASTD, low)
}

// laneTruth emits a comparison whose result is all ones or zero in each lane.
func (v isa) laneTruth(compare func(...Op), operands ...Op) vec {
	if v == avx2 {
		return v.do(compare, operands...)
	}
	mask, result := K(), v.vec()
	compare(append(operands, mask)...)
	VPMOVM2D(mask, result)
	return result
}

// laneWhere returns then in the lanes where the predicate holds of x and y, and otherwise elsewhere.
func (v isa) laneWhere(predicate U8, x vec, y, then Op, otherwise vec) vec {
	if v == avx512 {
		mask := K()
		VCMPPS(predicate, y, x, mask)
		return v.do(VBLENDMPS, then, otherwise, mask)
	}
	result := v.vec()
	VBLENDVPS(v.do(VCMPPS, predicate, y, x), then, otherwise, result)
	return result
}

type laneInstruction struct {
	name string
	emit func(...Op)
}

func (v isa) integerLaneOps() {
	for _, op := range []laneInstruction{
		{"Add", VPADDD}, {"Sub", VPSUBD}, {"Mul", VPMULLD},
		{"MinU", VPMINUD}, {"MaxU", VPMAXUD}, {"MinS", VPMINSD}, {"MaxS", VPMAXSD},
		{"And", VANDPS}, {"Or", VORPS}, {"Xor", VXORPS},
	} {
		v.plainLanes(op.name, 2, func(a, b, _ Mem) vec { return v.do(op.emit, b, v.load(a)) })
	}
	for _, op := range []laneInstruction{{"Shl", VPSLLVD}, {"Shr", VPSRLVD}, {"Sar", VPSRAVD}} {
		v.laneOp(op.name, 2, func() laneBody {
			counts := v.laneConstant(31)
			return func(a, b, _ Mem) vec { return v.do(op.emit, v.and(b, counts), v.load(a)) }
		})
	}
	v.plainLanes("Eq", 2, func(a, b, _ Mem) vec { return v.laneTruth(VPCMPEQD, b, v.load(a)) })
	v.plainLanes("LessS", 2, func(a, b, _ Mem) vec { return v.laneTruth(VPCMPGTD, a, v.load(b)) })
	v.laneOp("LessU", 2, func() laneBody {
		sign := v.laneConstant(1 << 31)
		return func(a, b, _ Mem) vec { return v.laneTruth(VPCMPGTD, v.xor(a, sign), v.xor(b, sign)) }
	})
	v.plainLanes("Select", 3, func(a, b, c Mem) vec {
		which := v.load(a)
		return v.or(v.and(b, which), v.andNot(c, which))
	})
	v.plainLanes("Scale", 3, func(a, b, c Mem) vec { return v.do(VPMULLD, c, v.do(VPMINUD, b, v.load(a))) })
	v.laneOp("AddSat", 2, func() laneBody {
		ones := v.laneConstant(math.MaxUint32)
		return func(a, b, _ Mem) vec { return v.do(VPADDD, a, v.do(VPMINUD, b, v.xor(a, ones))) }
	})
}

// arithmeticLanes emits a kernel whose every NaN is simd.LaneNaN.
func (v isa) arithmeticLanes(name string, operands int, body laneBody) {
	v.laneOp(name, operands, func() laneBody {
		nan := v.laneConstant(0x7fc00000)
		return func(a, b, c Mem) vec {
			x := body(a, b, c)
			return v.laneWhere(laneUnordered, x, x, nan, x)
		}
	})
}

func (v isa) floatLaneOps() {
	for _, op := range []laneInstruction{{"FAdd", VADDPS}, {"FSub", VSUBPS}, {"FMul", VMULPS}, {"FDiv", VDIVPS}} {
		v.arithmeticLanes(op.name, 2, func(a, b, _ Mem) vec { return v.do(op.emit, b, v.load(a)) })
	}
	v.arithmeticLanes("FMA", 3, func(a, b, c Mem) vec {
		sum := v.load(c)
		VFMADD231PS(b, v.load(a), sum)
		return sum
	})
	v.arithmeticLanes("FSqrt", 1, func(a, _, _ Mem) vec { return v.do(VSQRTPS, a) })
	for _, op := range []laneInstruction{{"FMin", VMINPS}, {"FMax", VMAXPS}} {
		v.arithmeticLanes(op.name, 2, func(a, b, _ Mem) vec {
			x, y := v.load(a), v.load(b)
			return v.laneWhere(laneUnordered, x, x, y, v.do(op.emit, x, y))
		})
	}
	for predicate, name := range []string{laneEqual: "FEq", laneLess: "FLess", laneLessEqual: "FLessEq"} {
		v.plainLanes(name, 2, func(a, b, _ Mem) vec { return v.laneTruth(VCMPPS, U8(predicate), b, v.load(a)) })
	}
	for mode, name := range []string{"RoundEven", "Floor", "Ceil", "Trunc"} {
		v.arithmeticLanes(name, 1, func(a, _, _ Mem) vec {
			if v == avx512 {
				return v.do(VRNDSCALEPS, U8(mode), a)
			}
			result := v.vec()
			VROUNDPS(U8(mode), a, result)
			return result
		})
	}
}

func (v isa) convertingLaneOps() {
	float := func(x float32) vec { return v.laneConstant(math.Float32bits(x)) }
	v.plainLanes("FloatOfInt", 1, func(a, _, _ Mem) vec { return v.do(VCVTDQ2PS, a) })
	v.laneOp("FloatOfUint", 1, func() laneBody {
		lowHalf, weight := v.laneConstant(0xffff), float(1<<16)
		return func(a, _, _ Mem) vec {
			sum := v.do(VCVTDQ2PS, v.and(a, lowHalf))
			VFMADD231PS(weight, v.do(VCVTDQ2PS, v.do(VPSRLD, U8(16), v.load(a))), sum)
			return sum
		}
	})
	v.laneOp("IntOfFloat", 1, func() laneBody {
		top := float(1 << 31)
		return func(a, _, _ Mem) vec {
			// What is out of range converts to the least integer, whose complement is the greatest.
			x := v.load(a)
			saturated := v.xor(v.do(VCVTTPS2DQ, x), v.laneTruth(VCMPPS, U8(laneLessEqual), x, top))
			return v.and(saturated, v.laneTruth(VCMPPS, U8(laneOrdered), x, x))
		}
	})
	v.laneOp("UintOfFloat", 1, func() laneBody {
		zero, half, top := v.zero(), float(1<<31), float(1<<32)
		return func(a, _, _ Mem) vec {
			x := v.do(VMAXPS, zero, v.load(a))
			low := v.do(VCVTTPS2DQ, x)
			high := v.and(v.do(VPSRAD, U8(31), low), v.do(VCVTTPS2DQ, v.do(VSUBPS, half, x)))
			return v.or(v.or(low, high), v.laneTruth(VCMPPS, U8(laneLessEqual), x, top))
		}
	})
	v.laneOp("HalfOfFloat", 1, func() laneBody {
		bare := v.laneWithoutPayload()
		return func(a, _, _ Mem) vec {
			halves := v.half()
			VCVTPS2PH(U8(0), bare(v.load(a)), halves)
			return v.do(VPMOVZXWD, halves)
		}
	})
	v.laneOp("FloatOfHalf", 1, func() laneBody {
		lowHalf, bare := v.laneConstant(0xffff), v.laneWithoutPayload()
		return func(a, _, _ Mem) vec {
			halves := v.half()
			if v == avx512 {
				VPMOVDW(v.load(a), halves)
			} else {
				x := v.and(a, lowHalf)
				VEXTRACTI128(U8(1), x, halves)
				VPACKUSDW(halves, x.AsX(), halves)
			}
			return bare(v.do(VCVTPH2PS, halves))
		}
	})
}

// laneWithoutPayload returns a function that leaves a NaN only its sign, as every conversion does.
func (v isa) laneWithoutPayload() func(x vec) vec {
	sign, nan := v.laneConstant(1<<31), v.laneConstant(0x7fc00000)
	return func(x vec) vec {
		if v == avx2 {
			return v.laneWhere(laneUnordered, x, x, v.or(nan, v.and(sign, x)), x)
		}
		isNaN := K()
		VCMPPS(U8(laneUnordered), x, x, isNaN)
		VPTERNLOGD(U8(0xea), nan, sign, isNaN, x) // x&sign | nan
		return x
	}
}

func (v isa) laneBits() {
	v.kernel("laneBits", "func(dst *uint64, lanes *uint32, n int)", "collects the top bits of n lanes.")
	dst, lanes := pointer("dst"), pointer("lanes")
	v.eachLaneBlock(Load(Param("n"), GP64()), func(at int) {
		if v == avx512 {
			mask := K()
			VPMOVD2M(v.load(lanes), mask)
			KMOVW(mask, dst)
			return
		}
		mask := GP32()
		VMOVMSKPS(v.load(lanes.Offset(at)), mask)
		MOVB(mask.As8(), dst.Offset(at/32))
	}, func() {
		ADDQ(U8(laneBlock/8), dst.Base)
		ADDQ(U8(4*laneBlock), lanes.Base)
	})
	VZEROUPPER()
	RET()
}

func (v isa) laneBlend() {
	v.kernel("laneBlend", "func(dst, src *uint32, mask *uint64, step, n int)", "copies the lanes that mask picks.")
	dst, src, mask, step := pointer("dst"), pointer("src"), pointer("mask"), Load(Param("step"), GP64())
	var toSign Op
	if v == avx2 {
		toSign = v.literal("laneBitToSign", 4, func(i int) int { return 24 + 7 - i })
	}
	v.eachLaneBlock(Load(Param("n"), GP64()), func(at int) {
		x := v.load(dst.Offset(at))
		if v == avx512 {
			picked := K()
			KMOVW(mask, picked)
			VMOVUPS(v.do(VBLENDMPS, src, x, picked), dst)
			return
		}
		VBLENDVPS(v.do(VPSLLVD, toSign, v.do(VPBROADCASTB, mask.Offset(at/32))), src.Offset(at), x, x)
		VMOVUPS(x, dst.Offset(at))
	}, func() {
		ADDQ(U8(4*laneBlock), dst.Base)
		ADDQ(U8(laneBlock/8), mask.Base)
		LEAQ(src.Idx(step, 4), src.Base)
	})
	VZEROUPPER()
	RET()
}
