package builtin

import (
	"github.com/narrowfloat/narrow/internal/gpu/glsl/types"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

var subgroupCapabilities = map[string]spirv.Capability{
	"basic":            spirv.CapabilityGroupNonUniform,
	"vote":             spirv.CapabilityGroupNonUniformVote,
	"arithmetic":       spirv.CapabilityGroupNonUniformArithmetic,
	"ballot":           spirv.CapabilityGroupNonUniformBallot,
	"shuffle":          spirv.CapabilityGroupNonUniformShuffle,
	"shuffle_relative": spirv.CapabilityGroupNonUniformShuffleRelative,
	"clustered":        spirv.CapabilityGroupNonUniformClustered,
	"quad":             spirv.CapabilityGroupNonUniformQuad,
	"rotate":           spirv.CapabilityGroupNonUniformRotateKHR,
}

func group(feature, name, signatures string, over []*types.Type, op spirv.Op, operands ...uint32) Function {
	f := core("subgroup"+name, signatures, over, op).as(Subgroup).needs(subgroup+feature, subgroupCapabilities[feature])
	f.Operands = operands
	return f
}

func subgroupFunctions() []Function {
	const (
		byLane    = "T*(T*, uint)"
		count     = "uint(uint:4)"
		reduce    = uint32(spirv.GroupOperationReduce)
		inclusive = uint32(spirv.GroupOperationInclusiveScan)
		exclusive = uint32(spirv.GroupOperationExclusiveScan)
		clustered = uint32(spirv.GroupOperationClusteredReduce)
	)
	list := []Function{
		group("basic", "Elect", "bool()", nil, spirv.OpGroupNonUniformElect),
		group("vote", "All", "bool(bool)", nil, spirv.OpGroupNonUniformAll),
		group("vote", "Any", "bool(bool)", nil, spirv.OpGroupNonUniformAny),
		group("vote", "AllEqual", "bool(T*)", ordinary, spirv.OpGroupNonUniformAllEqual),
		group("ballot", "Broadcast", byLane, ordinary, spirv.OpGroupNonUniformBroadcast),
		group("ballot", "BroadcastFirst", unary, ordinary, spirv.OpGroupNonUniformBroadcastFirst),
		group("ballot", "Ballot", "uint:4(bool)", nil, spirv.OpGroupNonUniformBallot),
		group("ballot", "InverseBallot", "bool(uint:4)", nil, spirv.OpGroupNonUniformInverseBallot),
		group("ballot", "BallotBitExtract", "bool(uint:4, uint)", nil, spirv.OpGroupNonUniformBallotBitExtract),
		group("ballot", "BallotBitCount", count, nil, spirv.OpGroupNonUniformBallotBitCount, reduce),
		group("ballot", "BallotInclusiveBitCount", count, nil, spirv.OpGroupNonUniformBallotBitCount, inclusive),
		group("ballot", "BallotExclusiveBitCount", count, nil, spirv.OpGroupNonUniformBallotBitCount, exclusive),
		group("ballot", "BallotFindLSB", count, nil, spirv.OpGroupNonUniformBallotFindLSB),
		group("ballot", "BallotFindMSB", count, nil, spirv.OpGroupNonUniformBallotFindMSB),
		group("shuffle", "Shuffle", byLane, ordinary, spirv.OpGroupNonUniformShuffle),
		group("shuffle", "ShuffleXor", byLane, ordinary, spirv.OpGroupNonUniformShuffleXor),
		group("shuffle_relative", "ShuffleUp", byLane, ordinary, spirv.OpGroupNonUniformShuffleUp),
		group("shuffle_relative", "ShuffleDown", byLane, ordinary, spirv.OpGroupNonUniformShuffleDown),
		group("rotate", "Rotate", byLane, ordinary, spirv.OpGroupNonUniformRotateKHR),
		group("rotate", "ClusteredRotate", "T*(T*, uint, cluster uint)", ordinary, spirv.OpGroupNonUniformRotateKHR),
		group("quad", "QuadBroadcast", byLane, ordinary, spirv.OpGroupNonUniformQuadBroadcast),
		group("quad", "QuadSwapHorizontal", unary, ordinary, spirv.OpGroupNonUniformQuadSwap, 0).as(QuadSwap),
		group("quad", "QuadSwapVertical", unary, ordinary, spirv.OpGroupNonUniformQuadSwap, 1).as(QuadSwap),
		group("quad", "QuadSwapDiagonal", unary, ordinary, spirv.OpGroupNonUniformQuadSwap, 2).as(QuadSwap),

		core("anyInvocation anyInvocationARB", "bool(bool)", nil, spirv.OpSubgroupAnyKHR).needs("", spirv.CapabilitySubgroupVoteKHR),
		core("allInvocations allInvocationsARB", "bool(bool)", nil, spirv.OpSubgroupAllKHR).needs("", spirv.CapabilitySubgroupVoteKHR),
		core("allInvocationsEqual allInvocationsEqualARB", "bool(bool)", nil, spirv.OpSubgroupAllEqualKHR).needs("", spirv.CapabilitySubgroupVoteKHR),

		Function{Name: "coopMatLoad", Form: CoopLoad}.needs(CoopMatrix, 0),
		Function{Name: "coopMatStore", Form: CoopStore}.needs(CoopMatrix, 0),
		Function{Name: "coopMatMulAdd", Form: CoopMulAdd}.needs(CoopMatrix, 0),
	}
	for _, r := range []struct {
		name string
		over []*types.Type
		code Code
	}{
		{"Add", numbers, ByKind(spirv.OpGroupNonUniformFAdd, spirv.OpGroupNonUniformIAdd, spirv.OpGroupNonUniformIAdd, 0)},
		{"Mul", numbers, ByKind(spirv.OpGroupNonUniformFMul, spirv.OpGroupNonUniformIMul, spirv.OpGroupNonUniformIMul, 0)},
		{"Min", numbers, ByKind(spirv.OpGroupNonUniformFMin, spirv.OpGroupNonUniformSMin, spirv.OpGroupNonUniformUMin, 0)},
		{"Max", numbers, ByKind(spirv.OpGroupNonUniformFMax, spirv.OpGroupNonUniformSMax, spirv.OpGroupNonUniformUMax, 0)},
		{"And", bitwise, bitsOrBool(spirv.OpGroupNonUniformBitwiseAnd, spirv.OpGroupNonUniformLogicalAnd)},
		{"Or", bitwise, bitsOrBool(spirv.OpGroupNonUniformBitwiseOr, spirv.OpGroupNonUniformLogicalOr)},
		{"Xor", bitwise, bitsOrBool(spirv.OpGroupNonUniformBitwiseXor, spirv.OpGroupNonUniformLogicalXor)},
	} {
		list = append(list,
			group("arithmetic", r.name, unary, r.over, 0, reduce).coded(r.code),
			group("arithmetic", "Inclusive"+r.name, unary, r.over, 0, inclusive).coded(r.code),
			group("arithmetic", "Exclusive"+r.name, unary, r.over, 0, exclusive).coded(r.code),
			group("clustered", "Clustered"+r.name, "T*(T*, cluster uint)", r.over, 0, clustered).coded(r.code))
	}
	return list
}

func bitsOrBool(bits, boolean spirv.Op) Code { return ByKind(0, bits, bits, boolean) }
