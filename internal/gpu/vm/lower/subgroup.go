package lower

import (
	"math"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

// ballotWords is the length of a set of places in a subgroup.
const ballotWords = maxSubgroupSize / 32

func (l *lowerer) subgroupSize() ir.Reg { return l.Const(uint32(l.SubgroupSize)) }

func (l *lowerer) placeInSubgroup() ir.Reg {
	return l.Lane(simd.LaneRemU, ir.LocalIndex, l.subgroupSize())
}

func (l *lowerer) nextPlace() ir.Reg { return l.Lane(simd.LaneAdd, l.placeInSubgroup(), l.Const(1)) }

// places returns the set of places from first up to, but not including, end.
func (l *lowerer) places(first, end ir.Reg) []ir.Reg {
	words := make([]ir.Reg, ballotWords)
	for w := range words {
		below := func(place ir.Reg) ir.Reg {
			n := l.Lane(simd.LaneMaxS, l.Lane(simd.LaneSub, place, l.Const(uint32(32*w))), l.Const(0))
			return l.Lane(simd.LaneOr, l.Lane(simd.LaneLessU, l.Const(31), n), l.not(u32, l.Lane(simd.LaneShl, l.truth(true), n)))
		}
		if words[w] = l.Const(0); 32*w < l.SubgroupSize {
			words[w] = l.Lane(simd.LaneXor, below(first), below(end))
		}
	}
	return words
}

// across returns the result of an instruction that works across a subgroup.
func (l *lowerer) across(in ir.Instr) ir.Reg { return l.Compute(in, l.Values[in.A].Wide) }

func (l *lowerer) scan(op simd.LaneOp, t *typ, r ir.Reg, span int) ir.Reg {
	return l.across(ir.Instr{Op: ir.Scan, A: r, Func: l.scalarFunc(op, t), Detail: &ir.Detail{Span: span}})
}

// vote returns whether an operand is true in all, or else in any, of each span of invocations.
func (l *lowerer) vote(all bool, operand, span int) value {
	return l.scalarResult(boolType, l.scan(ifElse(all, simd.LaneAnd, simd.LaneOr), boolType, l.components(operand, boolean, 1).regs[0], span))
}

func (l *lowerer) firstActive() ir.Reg {
	return l.scan(simd.LaneMinU, u32, l.placeInSubgroup(), l.SubgroupSize)
}

// shuffled returns an operand as the invocation at some place has it.
func (l *lowerer) shuffled(operand int, place ir.Reg) value {
	regs := l.argOf(operand, l.result())
	return l.each(l.result(), func(i int) ir.Reg { return l.across(ir.Instr{Op: ir.Shuffle, A: regs[i], B: place}) })
}

// subgroupOp lowers the instructions of SPIR-V 1.3, whose first operand is a scope, and their forerunners.
func (l *lowerer) subgroupOp() (v value, ok bool) {
	op, first := l.in.Op, 1
	if op == spirv.OpGroupNonUniformQuadAllKHR || op == spirv.OpGroupNonUniformQuadAnyKHR {
		return l.vote(op == spirv.OpGroupNonUniformQuadAllKHR, 0, min(4, l.SubgroupSize)), true
	}
	if modern, ok := forerunners[op]; ok {
		op, first = modern, 0
	} else if op < spirv.OpGroupNonUniformElect || op > spirv.OpGroupNonUniformQuadSwap && op != spirv.OpGroupNonUniformRotateKHR {
		return v, false
	} else {
		l.need(l.constant(0) == uint64(spirv.ScopeSubgroup), "its scope must be Subgroup")
	}
	if combine, ok := combiners[op]; ok {
		return l.arithmetic(combine), true
	}
	switch op {
	case spirv.OpGroupNonUniformElect:
		return l.scalarResult(boolType, l.Lane(simd.LaneEq, l.placeInSubgroup(), l.firstActive())), true
	case spirv.OpGroupNonUniformAll, spirv.OpGroupNonUniformAny:
		return l.vote(op == spirv.OpGroupNonUniformAll, first, l.SubgroupSize), true
	case spirv.OpGroupNonUniformAllEqual:
		return l.allEqual(l.arg(first)), true
	case spirv.OpGroupNonUniformBallot:
		vote := l.components(first, boolean, 1).regs[0]
		return l.gridResult(u32, ballotWords, 1, func(w, _ int) ir.Reg {
			if 32*w >= l.SubgroupSize {
				return l.Const(0)
			}
			return l.across(ir.Instr{Op: ir.Ballot, A: vote, Offset: uint32(w)})
		}), true
	case spirv.OpGroupNonUniformInverseBallot, spirv.OpGroupNonUniformBallotBitExtract, spirv.OpGroupNonUniformBallotBitCount,
		spirv.OpGroupNonUniformBallotFindLSB, spirv.OpGroupNonUniformBallotFindMSB:
		return l.readBallot(), true
	}
	return l.shuffled(first, l.source(op, first+1)), true
}

var forerunners = map[spirv.Op]spirv.Op{
	spirv.OpSubgroupAllKHR:             spirv.OpGroupNonUniformAll,
	spirv.OpSubgroupAnyKHR:             spirv.OpGroupNonUniformAny,
	spirv.OpSubgroupAllEqualKHR:        spirv.OpGroupNonUniformAllEqual,
	spirv.OpSubgroupBallotKHR:          spirv.OpGroupNonUniformBallot,
	spirv.OpSubgroupFirstInvocationKHR: spirv.OpGroupNonUniformBroadcastFirst,
	spirv.OpSubgroupReadInvocationKHR:  spirv.OpGroupNonUniformBroadcast,
}

// source returns the place that a broadcast, shuffle or rotation reads from, given which operand says so.
func (l *lowerer) source(op spirv.Op, operand int) ir.Reg {
	if op == spirv.OpGroupNonUniformBroadcastFirst {
		return l.firstActive()
	}
	own, by := l.placeInSubgroup(), l.index(operand)
	inCluster := func(size, place ir.Reg) ir.Reg {
		return l.Lane(simd.LaneSelect, l.Lane(simd.LaneSub, size, l.Const(1)), place, own)
	}
	switch op {
	case spirv.OpGroupNonUniformShuffleXor:
		return l.Lane(simd.LaneXor, own, by)
	case spirv.OpGroupNonUniformShuffleUp:
		return l.Lane(simd.LaneSub, own, by)
	case spirv.OpGroupNonUniformShuffleDown:
		return l.Lane(simd.LaneAddSat, own, by)
	case spirv.OpGroupNonUniformQuadBroadcast:
		return inCluster(l.Const(4), by)
	case spirv.OpGroupNonUniformQuadSwap:
		return l.Lane(simd.LaneXor, own, l.Lane(simd.LaneAdd, by, l.Const(1)))
	case spirv.OpGroupNonUniformRotateKHR:
		return inCluster(l.Const(uint32(l.cluster(operand+1))), l.Lane(simd.LaneAdd, own, by))
	}
	return by
}

// cluster returns the size of a cluster, which is the whole subgroup if the operand is absent or larger.
func (l *lowerer) cluster(operand int) int {
	if operand >= len(l.in.Args) {
		return l.SubgroupSize
	}
	n := l.constant(operand)
	l.need(n > 0 && n&(n-1) == 0, "the cluster size is %d; it must be a power of two", n)
	return int(min(n, uint64(l.SubgroupSize)))
}

func (l *lowerer) allEqual(v value) value {
	t, leader, equal := v.t.scalar(), l.firstActive(), l.truth(true)
	l.need(t.isScalar(), "%v cannot be compared", v.t)
	for _, r := range v.regs {
		theirs := l.across(ir.Instr{Op: ir.Shuffle, A: r, B: leader})
		equal = l.Lane(simd.LaneAnd, equal, l.scalarOp(ifElse(t.kind == float, simd.LaneFEq, simd.LaneEq), t, r, theirs))
	}
	return l.scalarResult(boolType, l.scan(simd.LaneAnd, boolType, equal, l.SubgroupSize))
}

// readBallot lowers the instructions that look into a set of places.
func (l *lowerer) readBallot() value {
	op, operand, first, end := l.in.Op, 1, l.Const(0), l.subgroupSize()
	switch op {
	case spirv.OpGroupNonUniformInverseBallot:
		first, end = l.placeInSubgroup(), l.nextPlace()
	case spirv.OpGroupNonUniformBallotBitExtract:
		first = l.index(2)
		end = l.Lane(simd.LaneAdd, first, l.Const(1))
	case spirv.OpGroupNonUniformBallotBitCount:
		if operand = 2; spirv.GroupOperation(l.word(1)) == spirv.GroupOperationInclusiveScan {
			end = l.nextPlace()
		} else if spirv.GroupOperation(l.word(1)) == spirv.GroupOperationExclusiveScan {
			end = l.placeInSubgroup()
		}
	}
	ballot, words := l.components(operand, integer, ballotWords), l.places(first, end)
	l.need(ballot.t.scalar().width == 32, "it has %v where it needs 32-bit components", ballot.t)
	for w := range words {
		words[w] = l.Lane(simd.LaneAnd, words[w], ballot.regs[w])
	}
	switch op {
	case spirv.OpGroupNonUniformInverseBallot, spirv.OpGroupNonUniformBallotBitExtract:
		return l.scalarResult(boolType, l.Lane(simd.LaneLessU, l.Const(0), l.reduce(simd.LaneOr, u32, words)))
	case spirv.OpGroupNonUniformBallotBitCount:
		for w := range words {
			words[w] = l.Call(countOnes, false, words[w])
		}
		return l.unsignedResult(l.reduce(simd.LaneAdd, u32, words))
	}
	// An empty word gives -1, which is the greatest unsigned position and the least signed one.
	lowest := op == spirv.OpGroupNonUniformBallotFindLSB
	for w := range words {
		words[w] = l.Lane(simd.LaneOr, l.Call(ifElse(lowest, lowestBit, highestBit), false, words[w]), l.Const(uint32(32*w)))
	}
	return l.unsignedResult(l.reduce(ifElse(lowest, simd.LaneMinU, simd.LaneMaxS), u32, words))
}

var combiners = map[spirv.Op]simd.LaneOp{
	spirv.OpGroupNonUniformIAdd: simd.LaneAdd, spirv.OpGroupNonUniformFAdd: simd.LaneFAdd,
	spirv.OpGroupNonUniformIMul: simd.LaneMul, spirv.OpGroupNonUniformFMul: simd.LaneFMul,
	spirv.OpGroupNonUniformSMin: simd.LaneMinS, spirv.OpGroupNonUniformSMax: simd.LaneMaxS,
	spirv.OpGroupNonUniformUMin: simd.LaneMinU, spirv.OpGroupNonUniformUMax: simd.LaneMaxU,
	spirv.OpGroupNonUniformFMin: simd.LaneFMin, spirv.OpGroupNonUniformFMax: simd.LaneFMax,
	spirv.OpGroupNonUniformBitwiseAnd: simd.LaneAnd, spirv.OpGroupNonUniformLogicalAnd: simd.LaneAnd,
	spirv.OpGroupNonUniformBitwiseOr: simd.LaneOr, spirv.OpGroupNonUniformLogicalOr: simd.LaneOr,
	spirv.OpGroupNonUniformBitwiseXor: simd.LaneXor, spirv.OpGroupNonUniformLogicalXor: simd.LaneXor,
}

func identity(op simd.LaneOp, t *typ) uint64 {
	switch op {
	case simd.LaneMul:
		return 1
	case simd.LaneMinU, simd.LaneAnd:
		return t.ones()
	case simd.LaneMinS:
		return t.signBit() - 1
	case simd.LaneMaxS:
		return t.signBit()
	case simd.LaneFMul:
		return encode(t.format, 1)
	case simd.LaneFMin:
		return encode(t.format, math.Inf(1))
	case simd.LaneFMax:
		return encode(t.format, math.Inf(-1))
	}
	return 0
}

func (l *lowerer) arithmetic(op simd.LaneOp) value {
	t, how := l.result(), spirv.GroupOperation(l.word(1))
	l.need(t.scalar().isScalar(), "its type is %v; it needs a scalar or vector", t)
	l.need(how <= spirv.GroupOperationClusteredReduce, "%v is not supported", how)
	f, regs := l.flushingFunc(op, t.scalar()), l.argOf(2, t)
	detail := &ir.Detail{Span: l.cluster(3), Identity: identity(op, t.scalar()),
		Inclusive: how == spirv.GroupOperationInclusiveScan, Exclusive: how == spirv.GroupOperationExclusiveScan}
	return l.each(t, func(i int) ir.Reg {
		total := l.across(ir.Instr{Op: ir.Scan, A: l.flushed(t.scalar(), regs[i]), Func: f, Detail: detail})
		return l.watchScan(op, t.scalar(), detail, total, regs[i])
	})
}
