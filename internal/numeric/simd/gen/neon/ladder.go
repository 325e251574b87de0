package main

import "github.com/narrowfloat/narrow/internal/numeric/simd/gen/ggml"

// The kinds of simd.Ladder, in the order of their variants.
const (
	_ = iota
	shortLadder
	offsetLadder
	nonLinearLadder
)

// Positions on a ladder have so many bits, the sign included.
const (
	ladderBits = 13
	ladderFoot = -1 << (ladderBits - 1)
)

// A ladder points to a simd.Ladder of a known kind.
type ladder struct {
	scalar
	kind int
}

// eachLadder emits the rest of the kernel for each kind that the argument l may be of.
func eachLadder(rest func(ladder)) {
	l := argument("l")
	choose(loadScalar(1, l.field("Ladder_kind")), []choice{
		{"const_evenLadder", "even"}, {"const_shortLadder", "short"}, {"const_offsetLadder", "offset"}, {"const_nonLinearLadder", "nonLinear"},
	}, func(kind int) {
		rest(ladder{l, kind})
		leave()
	})
}

func (l ladder) each(size lanes, name string) vec { return each(size, l.field("Ladder_"+name)) }

// floatVectors is the number of vectors that the values of a group fill.
func (l ladder) floatVectors() int {
	if l.kind == shortLadder {
		return 4
	}
	return 8
}

func (l ladder) inverse(scale vec) vec {
	return FDIV(FMUL(scale, l.each(S, "unit")), larger(FMUL(scale, scale), constant(tiny)))
}

// countToLevels returns the count with which a shift drops all that lies between two levels, and some more bits.
func (l ladder) countToLevels(more uint32) vec {
	return SUB(H, all(H, 1<<16-1-more), CLZ(l.each(H, "shifter")))
}

// leveller returns the step from 16 positions to their levels.
func (l ladder) leveller() func(positions []vec) []vec {
	if l.kind == nonLinearLadder {
		codesAt, levels := nonLinearSearch(), literal(B, func(code int) int { return ggml.NonLinear[code] })
		return func(positions []vec) []vec { return SXTL(B, TBL(levels, codesAt(positions))) }
	}
	// Moved to the top of its halfword, a position saturates at the ends of the ladder.
	const headroom = 16 - ladderBits
	count := l.countToLevels(headroom)
	return func(positions []vec) []vec {
		return []vec{SSHL(H, SQSHL(H, positions[0], headroom), count), SSHL(H, SQSHL(H, positions[1], headroom), count)}
	}
}

// coder returns the step from 16 heights above the foot to their codes.
func (l ladder) coder() func(heights []vec) vec {
	if l.kind == nonLinearLadder {
		codesAt := nonLinearSearch()
		return func(heights []vec) vec { return codesAt(apply(in(H, SUB), heights, all(H, -ladderFoot))) }
	}
	count := l.countToLevels(0)
	return func(heights []vec) vec { return reduce(apply(in(H, USHL), heights, count), in(B, UZP1)) }
}

// nonLinearSearch returns the step from 16 positions to their codes. The high byte of a position picks one of 32 rows,
// and no row has more than one edge between codes. Below the first row, the tables give code 0 and no edge.
func nonLinearSearch() func(positions []vec) vec {
	var lastCodes, edges [32]int
	for code := 1; code < len(ggml.NonLinear); code++ {
		const halfUnit = 1 << (ladderBits - 8) / 2
		height := (ggml.NonLinear[code-1]+ggml.NonLinear[code])*halfUnit - ladderFoot
		edges[height/256] = height % 256
		for row := height / 256; row < len(lastCodes); row++ {
			lastCodes[row] = code
		}
	}
	codeTable, edgeTable := literalPair(func(row int) int { return lastCodes[row] }), literalPair(func(row int) int { return edges[row] })
	return func(positions []vec) vec {
		rows := ADD(B, SMIN(B, reduce(positions, in(B, UZP2)), all(B, 15)), all(B, 16))
		isBelow := CMHI(B, TBL2(edgeTable, rows), reduce(positions, in(B, UZP1)))
		return ADD(B, TBL2(codeTable, rows), isBelow)
	}
}
