package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/narrowfloat/narrow/internal/numeric/simd/gen/ggml"
)

// The kernels of simd.Fit. A 32-bit lane has two neighbouring values of one group, so that VPMADDWD sums within groups.
// The twins in fit.go explain the arithmetic, which these follow step by step.

// These are as in package simd.
const (
	fitGroups  = 16
	fitReach   = 32000
	tiny       = 1e-30
	ladderFoot = -4096
	ladderTop  = 4095
	steepest   = 1<<15 - 1
)

// A ladderKind is the kind of a simd.Ladder.
type ladderKind int

const (
	_ ladderKind = iota
	shortLadder
	offsetLadder
	nonLinearLadder
)

func (k ladderKind) groupLen() int {
	if k == shortLadder {
		return 16
	}
	return 32
}

// rowBytes is the size of a 32-bit number, or of a pair of values, for each group.
const rowBytes = 4 * fitGroups

// A fitter emits one variant of a kernel.
type fitter struct {
	isa
	kind   ladderKind
	ladder func(field string) Mem
}

func fitKernels(v isa) {
	each := func(name, params, doc string, body func(fitter)) {
		v.kernel(name, "func("+params+")", doc)
		v.alignSlots(24)
		l := Dereference(Param("l"))
		variants(l.Field("kind"), 0, []string{"even", "short", "offset", "nonLinear"}, func(kind int) {
			body(fitter{v, ladderKind(kind), func(field string) Mem { return address(l.Field(field)) }})
			leave()
		})
	}
	each("loadFit", "f *Fit, l *Ladder, src *float32", "is Fit.load for every group.", fitter.loadFit)
	each("bestScalings", "dst *Scalings, f *Fit, l *Ladder, trials *Trial, n int", "is Fit.best for every group.", fitter.bestScalings)
	each("chooseScalings", "dst *[16]int32, f *Fit, l *Ladder, candidates *Scalings, n int", "is Fit.choose for every group.", fitter.chooseScalings)
	each("roundGroups", "dst *uint8, src *float32, l *Ladder, s *Scalings", "is Tier.RoundGroups.", fitter.roundGroups)
}

// splat returns a float in every lane of a register.
func (v fitter) splat(x float32) vec { return v.do(VPBROADCASTD, scalarOf(math.Float32bits(x))) }

func scalarOf(bits uint32) Mem {
	name := fmt.Sprintf("dword%08x", bits)
	if _, known := literals[name]; !known {
		literals[name] = GLOBL(name, RODATA|NOPTR)
		DATA(0, U32(bits))
	}
	return literals[name]
}

func (v fitter) splatWord(x int) vec {
	return v.do(VPBROADCASTD, scalarOf(uint32(uint16(x))*0x00010001))
}

// These take their operands in the order of arithmetic.
func (v fitter) plus(a vec, b Op) vec    { return v.do(VADDPS, b, a) }
func (v fitter) minus(a vec, b Op) vec   { return v.do(VSUBPS, b, a) }
func (v fitter) times(a vec, b Op) vec   { return v.do(VMULPS, b, a) }
func (v fitter) over(a vec, b Op) vec    { return v.do(VDIVPS, b, a) }
func (v fitter) larger(a vec, b Op) vec  { return v.do(VMAXPS, b, a) }
func (v fitter) smaller(a vec, b Op) vec { return v.do(VMINPS, b, a) }

func (v fitter) inverse(scale vec) vec {
	return v.over(v.times(scale, v.do(VBROADCASTSS, v.ladder("unit"))), v.larger(v.times(scale, scale), v.splat(tiny)))
}

// eachSetOfGroups repeats body for as many groups as a vector has lanes, and moves the pointers on by that many lanes.
func (v fitter) eachSetOfGroups(pointers []Mem, body func()) {
	if v.bytes == rowBytes {
		body()
		return
	}
	left := GP64()
	MOVQ(U32(rowBytes), left)
	Label(scope + "groups")
	body()
	for _, p := range pointers {
		ADDQ(U8(v.bytes), p.Base)
	}
	SUBQ(U8(v.bytes), left)
	JG(LabelRef(scope + "groups"))
}

func fitFields() func(string) Mem {
	f := Dereference(Param("f"))
	return func(field string) Mem { return address(f.Field(field)) }
}

// columnsOf returns four neighbouring values of each group, a vector for each.
func (v fitter) columnsOf(src Mem) [4]vec {
	var rows [4]vec
	for r := range rows {
		at := func(lane int) Mem { return src.Offset((4*lane + r) * 4 * v.kind.groupLen()) }
		rows[r] = v.inEachLane(at(0))
		for lane := 1; lane < v.lanes(); lane++ {
			if v.hasMasks() {
				VINSERTF32X4(U8(lane), at(lane), rows[r], rows[r])
			} else {
				VINSERTF128(U8(lane), at(lane), rows[r], rows[r])
			}
		}
	}
	low01, low23 := v.do(VUNPCKLPS, rows[1], rows[0]), v.do(VUNPCKLPS, rows[3], rows[2])
	high01, high23 := v.do(VUNPCKHPS, rows[1], rows[0]), v.do(VUNPCKHPS, rows[3], rows[2])
	return [4]vec{v.do(VUNPCKLPD, low23, low01), v.do(VUNPCKHPD, low23, low01), v.do(VUNPCKLPD, high23, high01), v.do(VUNPCKHPD, high23, high01)}
}

// wordPairs puts the low words of two vectors side by side.
func (v fitter) wordPairs(even, odd vec) vec {
	return v.or(v.do(VPSLLD, U8(16), odd), v.and(v.do(VPBROADCASTD, scalarOf(0xffff)), even))
}

func (v fitter) loadFit() {
	f, src, n := fitFields(), pointer("src"), v.kind.groupLen()
	columns := Mem{Base: GP64()}
	MOVQ(f("columns").Base, columns.Base)
	ADDQ(U32(f("columns").Disp), columns.Base)
	v.eachSetOfGroups([]Mem{f("values")}, func() {
		var low, high vec
		for i := 0; i < n; i += 4 {
			for j, x := range v.columnsOf(src.Offset(4 * i)) {
				VMOVUPS(x, columns.Offset((i+j)*v.bytes))
				if i+j == 0 {
					low, high = x, x
				} else {
					low, high = v.smaller(x, low), v.larger(x, high)
				}
			}
		}
		ADDQ(U32(v.bytes*n), src.Base)

		center := v.zero()
		if v.kind == offsetLadder {
			low = v.smaller(low, v.do(VBROADCASTSS, v.ladder("lowestCap")))
			center = v.times(v.plus(low, high), v.splat(0.5))
		}
		spread := v.larger(v.times(v.larger(v.minus(high, center), v.minus(center, low)), v.splat(1.0/fitReach)), v.splat(tiny))
		if v.kind != offsetLadder {
			spread = v.or(spread, v.andNot(v.do(VPBROADCASTD, scalarOf(1<<31)), v.plus(low, high)))
		}
		VMOVUPS(center, f("center"))
		VMOVUPS(spread, f("spread"))

		factor, ones := v.over(v.splat(1), spread), v.splatWord(1)
		least, slope := v.do(VPBROADCASTW, v.ladder("leastWeight")), v.do(VPBROADCASTW, v.ladder("weightSlope"))
		weightSum, weightedSum := v.zero(), v.zero()
		integers := func(i int) vec {
			x := v.load(columns.Offset(i * v.bytes))
			if v.kind == offsetLadder {
				x = v.minus(x, center)
			}
			return v.do(VCVTTPS2DQ, v.times(x, factor))
		}
		for pair := range n / 2 {
			values := v.wordPairs(integers(2*pair), integers(2*pair+1))
			weights := v.do(VPADDW, least, v.do(VPMULHW, slope, v.do(VPMULHW, values, values)))
			weighted := v.do(VPMULHRSW, values, v.do(VPSLLW, U8(7), weights))
			VMOVUPS(values, f("values").Offset(pair*rowBytes))
			VMOVUPS(weights, f("weights").Offset(pair*rowBytes))
			VMOVUPS(weighted, f("weighted").Offset(pair*rowBytes))
			if v.kind == offsetLadder {
				VPADDW(weights, weightSum, weightSum)
				VPADDD(v.do(VPMADDWD, ones, weighted), weightedSum, weightedSum)
			}
		}
		VMOVUPS(v.do(VCVTDQ2PS, v.do(VPMADDWD, ones, weightSum)), f("weightSum"))
		VMOVUPS(v.do(VCVTDQ2PS, weightedSum), f("weightedSum"))
	})
}

// nonLinearSearch returns the step from positions to their codes, each in both bytes of its word. That is a binary
// search, whose state is the index for VPSHUFB of a word in a table.
func (v fitter) nonLinearSearch() func(position vec) vec {
	// The last position of the level with this code.
	edge := func(code int) int { return (ggml.NonLinear[code]+ggml.NonLinear[code+1])*16 - 1 }
	var edges [4]Op
	for depth := range edges {
		edges[depth] = v.literal(fmt.Sprint("edges", depth), 2, func(i int) int {
			return int(uint16(edge((2*(i%(1<<depth))+1)*(8>>depth) - 1)))
		})
	}
	ones, highOne := v.hold(v.splatWord(0x0101)), v.hold(v.splatWord(0x0100))
	return func(position vec) (code vec) {
		for depth, table := range edges {
			limit := v.register(table)
			if depth > 0 {
				code = v.do(VPADDW, code, code)
				limit = v.lookup(table, v.do(VPADDW, highOne, code))
			} else {
				code = v.zero()
			}
			if v.hasMasks() {
				isAbove := K()
				VPCMPGTW(limit, position, isAbove)
				VPADDW(ones, code, isAbove, code)
			} else {
				code = v.do(VPSUBB, v.do(VPCMPGTW, limit, position), code)
			}
		}
		return code
	}
}

// leveller returns the step from positions to levels.
func (v fitter) leveller() func(position vec) vec {
	if v.kind == nonLinearLadder {
		search := v.nonLinearSearch()
		levels := v.literal("nonLinearLevels", 1, func(i int) int { return int(uint8(ggml.NonLinear[i%16])) })
		return func(position vec) vec { return v.do(VPSRAW, U8(8), v.lookup(levels, search(position))) }
	}
	foot, top := v.hold(v.splatWord(ladderFoot)), v.hold(v.splatWord(ladderTop))
	// A high product shifts by a number that is not known here, in one step.
	shifter := v.hold(v.do(VPBROADCASTW, v.ladder("shifter")))
	return func(position vec) vec {
		return v.do(VPMULHW, shifter, v.do(VPMINSW, top, v.do(VPMAXSW, foot, position)))
	}
}

func (v fitter) sums(f func(string) Mem, levelOf func(vec) vec, slope, shift vec) (products, squares, levels vec) {
	products, squares, levels = v.zero(), v.zero(), v.zero()
	for pair := range v.kind.groupLen() / 2 {
		position := v.do(VPMULHW, f("values").Offset(pair*rowBytes), slope)
		if v.kind != nonLinearLadder {
			position = v.do(VPADDW, shift, position)
		}
		level := levelOf(position)
		heavy := v.do(VPMULLW, f("weights").Offset(pair*rowBytes), level)
		VPADDD(v.do(VPMADDWD, f("weighted").Offset(pair*rowBytes), level), products, products)
		VPADDD(v.do(VPMADDWD, heavy, level), squares, squares)
		if v.kind == offsetLadder {
			VPADDD(v.do(VPMADDWD, f("weights").Offset(pair*rowBytes), level), levels, levels)
		}
	}
	return v.do(VCVTDQ2PS, products), v.do(VCVTDQ2PS, squares), v.do(VCVTDQ2PS, levels)
}

// keepWhereBetter replaces best by gain where that is larger, and each of kept by its fellow in next.
func (v fitter) keepWhereBetter(best, gain vec, kept, next []vec) {
	const greater = U8(0x1e)
	kept, next = append(kept, best), append(next, gain)
	if v.hasMasks() {
		isBetter := K()
		VCMPPS(greater, best, gain, isBetter)
		for i := range kept {
			VMOVAPS(next[i], isBetter, kept[i])
		}
		return
	}
	isBetter := v.do(VCMPPS, greater, best, gain)
	for i := range kept {
		VBLENDVPS(isBetter, next[i], kept[i], kept[i])
	}
}

func (v fitter) bestScalings() {
	f, dst, levelOf := fitFields(), pointer("dst"), v.leveller()
	v.eachSetOfGroups([]Mem{f("values"), dst}, func() {
		trial, weights, values := pointer("trials"), f("weightSum"), f("weightedSum")
		bestGain, scale, bestLevels := v.zero(), v.zero(), v.zero()
		countDown(1, func() {
			products, squares, levels := v.sums(f, levelOf, v.do(VPBROADCASTW, trial), v.do(VPBROADCASTW, trial.Offset(2)))
			if v.kind == offsetLadder {
				products = v.minus(v.times(products, weights), v.times(levels, values))
				squares = v.minus(v.times(squares, weights), v.times(levels, levels))
			}
			s := v.over(products, v.larger(squares, v.splat(1)))
			v.keepWhereBetter(bestGain, v.times(s, products), []vec{scale, bestLevels}, []vec{s, levels})
			ADDQ(U8(4), trial.Base)
		})
		unit, offset := v.times(v.splat(256), f("spread")), v.zero()
		if v.kind == offsetLadder {
			offset = v.plus(v.times(v.over(v.minus(v.load(values), v.times(scale, bestLevels)), weights), unit), f("center"))
		}
		VMOVUPS(v.times(scale, unit), dst)
		VMOVUPS(offset, dst.Offset(rowBytes))
	})
}

func (v fitter) chooseScalings() {
	f, dst, first, levelOf := fitFields(), pointer("dst"), pointer("candidates"), v.leveller()
	inBothWords := func(x vec, limit float32) vec {
		x = v.do(VCVTTPS2DQ, v.smaller(v.larger(x, v.splat(-limit)), v.splat(limit)))
		return v.wordPairs(x, x)
	}
	v.eachSetOfGroups([]Mem{f("values"), dst, first}, func() {
		candidate := Mem{Base: GP64()}
		MOVQ(first.Base, candidate.Base)
		perUnit, bestGain, choice, index := v.hold(v.over(v.splat(1.0/256), f("spread"))), v.splat(-math.MaxFloat32), v.zero(), v.zero()
		countDown(1, func() {
			offsetOf := func() vec { return v.minus(v.load(candidate.Offset(rowBytes)), f("center")) }
			inverse := v.inverse(v.load(candidate))
			slope := inBothWords(v.times(v.times(v.splat(1<<16), f("spread")), inverse), steepest)
			shift := inBothWords(v.minus(v.do(VBROADCASTSS, v.ladder("bias")), v.times(offsetOf(), inverse)), steepest/2)
			products, squares, levels := v.sums(f, levelOf, slope, shift)

			s := v.times(v.load(candidate), perUnit)
			gain := v.times(s, v.minus(v.plus(products, products), v.times(s, squares)))
			if v.kind == offsetLadder {
				o, rest := v.times(offsetOf(), perUnit), v.minus(v.load(f("weightedSum")), v.times(s, levels))
				gain = v.plus(gain, v.times(o, v.minus(v.plus(rest, rest), v.times(o, f("weightSum")))))
			}
			v.keepWhereBetter(bestGain, gain, []vec{choice}, []vec{index})
			VPADDD(v.do(VPBROADCASTD, scalarOf(1)), index, index)
			ADDQ(U32(2*rowBytes), candidate.Base)
		})
		VMOVUPS(choice, dst)
	})
}

func (v fitter) roundGroups() {
	dst, src, scalings, inverses := pointer("dst"), pointer("src"), pointer("s"), Mem{Base: GP64()}
	LEAQ(AllocLocal(rowBytes), inverses.Base)
	for at := 0; at < rowBytes; at += v.bytes {
		VMOVUPS(v.inverse(v.load(scalings.Offset(at))), inverses.Offset(at))
	}
	bias, zero, top := v.minus(v.do(VBROADCASTSS, v.ladder("bias")), v.splat(ladderFoot)), v.zero(), v.splat(ladderTop-ladderFoot)
	order := v.transposition(v.lanes(), 1)
	var codeOf func(height vec) vec
	if v.kind == nonLinearLadder {
		search, foot := v.nonLinearSearch(), v.hold(v.splatWord(ladderFoot))
		codeOf = func(height vec) vec { return v.do(VPSRLW, U8(8), search(v.do(VPADDW, foot, height))) }
	} else {
		shifter := v.do(VPBROADCASTW, v.ladder("shifter"))
		codeOf = func(height vec) vec { return v.do(VPMULHW, shifter, height) }
	}

	left, groupLen := GP64(), v.kind.groupLen()
	MOVQ(U32(fitGroups*groupLen), left)
	Label(scope + "loop")
	heights := func(i int) vec {
		x, group := v.load(src.Offset(i*v.bytes)), i*v.bytes/4/groupLen
		if v.kind == offsetLadder {
			x = v.minus(x, v.do(VBROADCASTSS, scalings.Offset(rowBytes+4*group)))
		}
		x = v.plus(v.times(x, v.do(VBROADCASTSS, inverses.Offset(4*group))), bias)
		return v.do(VCVTTPS2DQ, v.smaller(v.larger(x, zero), top))
	}
	codes := func(i int) vec { return codeOf(v.do(VPACKSSDW, heights(i+1), heights(i))) }
	VMOVUPS(v.permute(v.do(VPACKUSWB, codes(2), codes(0)), order), dst)
	ADDQ(U32(4*v.bytes), src.Base)
	ADDQ(U8(v.bytes), dst.Base)
	ADDQ(U8(4*v.bytes/groupLen), scalings.Base)
	ADDQ(U8(4*v.bytes/groupLen), inverses.Base)
	SUBQ(U8(v.bytes), left)
	JG(LabelRef(scope + "loop"))
}
