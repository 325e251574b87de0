package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// This file has what the kernels that compute with floats share.

// More predicates of VCMPPS. Both are false for NaN.
const (
	orderedLess     = U8(0x11)
	orderedNotEqual = U8(0x0c)
)

// floatLanes hides what float32 and float64 spell differently.
type floatLanes struct {
	wideFormat
	fractionBits, bias int

	add, sub, mul, div, sqrt, fma, min, max, shiftRight, compare func(...Op)

	getExponent, roundAndScale, blendByMask func(...Op) // AVX-512

	round func(mode, x, dst Op) // AVX2
	blend func(mask, then, otherwise, dst Op)
}

var (
	singles = floatLanes{
		f32, 23, 127, VADDPS, VSUBPS, VMULPS, VDIVPS, VSQRTPS, VFMADD213PS, VMINPS, VMAXPS, VPSRLD, VCMPPS,
		VGETEXPPS, VRNDSCALEPS, VBLENDMPS, VROUNDPS, VBLENDVPS,
	}
	doubles = floatLanes{
		wideFormat{"F64", 64}, 52, 1023, VADDPD, VSUBPD, VMULPD, VDIVPD, VSQRTPD, VFMADD213PD, VMINPD, VMAXPD, VPSRLQ, VCMPPD,
		VGETEXPPD, VRNDSCALEPD, VBLENDMPD, VROUNDPD, VBLENDVPD,
	}
)

// everyLane returns a constant in memory, with x in each element of the given width.
// Unlike dwords it costs nothing before a loop, and so may be asked for within one.
func (v isa) everyLane(bits int, x uint64) Mem {
	x *= math.MaxUint64 / (uint64(1)<<bits - 1)
	name := fmt.Sprintf("all%016x%s", x, v.name)
	if _, known := literals[name]; !known {
		literals[name] = GLOBL(name, RODATA|NOPTR)
		for offset := 0; offset < v.bytes; offset += 8 {
			DATA(offset, U64(x))
		}
	}
	return literals[name]
}

func (v isa) single(x float64) Mem { return v.everyLane(32, uint64(math.Float32bits(float32(x)))) }

func (v isa) number(l floatLanes, x float64) Mem {
	if l.bits == 32 {
		return v.single(x)
	}
	return v.everyLane(64, math.Float64bits(x))
}

func (v isa) withoutSign(bits int, x vec) vec { return v.and(v.everyLane(bits, 1<<(bits-1)-1), x) }

// whereFloats compares a with b, and returns a step that chooses between two vectors by the outcome.
func (v isa) whereFloats(l floatLanes, a vec, predicate U8, b Op) func(then Op, otherwise vec) vec {
	if v.hasMasks() {
		holds := K()
		l.compare(predicate, b, a, holds)
		return func(then Op, otherwise vec) vec { return v.do(l.blendByMask, then, otherwise, holds) }
	}
	holds := v.do(l.compare, predicate, b, a)
	return func(then Op, otherwise vec) vec {
		chosen := v.vec()
		l.blend(holds, then, otherwise, chosen)
		return chosen
	}
}

// withPlainNaNs makes each NaN of x the positive quiet one.
func (v isa) withPlainNaNs(l floatLanes, x vec) vec {
	return v.whereFloats(l, x, unordered, x)(v.number(l, math.Float64frombits(0x7ff8<<48)), x)
}

// setWordsWhereEqual overwrites the words of x at which a equals b.
func (v isa) setWordsWhereEqual(a vec, b, with Op, x vec) {
	if v.hasMasks() {
		where := K()
		VPCMPEQW(b, a, where)
		VMOVDQU16(with, where, x)
		return
	}
	VPBLENDVB(v.do(VPCMPEQW, b, a), with, x, x)
}

// infAndNaN returns the codes of +Inf and the quiet NaN, in f16 or bf16.
func (f wideFormat) infAndNaN() (inf, nan uint64) {
	if f == f16 {
		return 0x7c00, 0x7e00
	}
	return 0x7f80, 0x7fc0
}

// setWordsWhereNaN makes a word of x the quiet NaN where that of codes, taken as unsigned, is above +Inf.
func (v isa) setWordsWhereNaN(f wideFormat, codes, x vec) {
	inf, nan := f.infAndNaN()
	firstNaN := v.everyLane(16, inf+1)
	v.setWordsWhereEqual(v.do(VPMINUW, firstNaN, codes), firstNaN, v.everyLane(16, nan), x)
}

// singlesOf returns half a vector of f16 or bf16 as float32. Of f16, part 0 is the low half of the words.
// Of bf16 it is the even ones, which needs no shuffle.
func (v isa) singlesOf(f wideFormat, src Mem, part int) vec {
	switch {
	case f == f16:
		return v.loadFloats(f, src, part)
	case part == 0:
		return v.do(VPSLLD, U8(16), v.load(src))
	}
	return v.and(v.everyLane(32, 0xffff0000), v.load(src))
}

// wordsOf joins the two parts again. For bf16, round prepares each to lose its low half. The hardware rounds to f16.
func (v isa) wordsOf(f wideFormat, parts []vec, round func(vec) vec) vec {
	words := v.vec()
	switch {
	case f == bf16 && v == avx2:
		VPBLENDW(U8(0xaa), round(parts[1]), v.do(VPSRLD, U8(16), round(parts[0])), words)
	case f == bf16:
		words = v.do(VPSRLD, U8(16), round(parts[0]))
		VPTERNLOGD(U8(0xf8), v.everyLane(32, 0xffff0000), round(parts[1]), words) // words | part&mask
	case v == avx2:
		halves := v.rounder(f)(parts[0], parts[1])
		VINSERTI128(U8(1), halves[1], halves[0].AsY(), words)
	default:
		halves := v.rounder(f)(parts[0], parts[1])
		VINSERTI64X4(U8(1), halves[1], halves[0].AsZ(), words)
	}
	return words
}
