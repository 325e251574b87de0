//go:build !purego

package simd

// laneKernels has, for each operation with assembly, its kernels for AVX2 and for AVX-512.
var laneKernels = [LaneOps][2]laneKernel{
	LaneAdd:         {laneAddAVX2, laneAddAVX512},
	LaneSub:         {laneSubAVX2, laneSubAVX512},
	LaneMul:         {laneMulAVX2, laneMulAVX512},
	LaneAnd:         {laneAndAVX2, laneAndAVX512},
	LaneOr:          {laneOrAVX2, laneOrAVX512},
	LaneXor:         {laneXorAVX2, laneXorAVX512},
	LaneShl:         {laneShlAVX2, laneShlAVX512},
	LaneShr:         {laneShrAVX2, laneShrAVX512},
	LaneSar:         {laneSarAVX2, laneSarAVX512},
	LaneMinU:        {laneMinUAVX2, laneMinUAVX512},
	LaneMaxU:        {laneMaxUAVX2, laneMaxUAVX512},
	LaneMinS:        {laneMinSAVX2, laneMinSAVX512},
	LaneMaxS:        {laneMaxSAVX2, laneMaxSAVX512},
	LaneEq:          {laneEqAVX2, laneEqAVX512},
	LaneLessU:       {laneLessUAVX2, laneLessUAVX512},
	LaneLessS:       {laneLessSAVX2, laneLessSAVX512},
	LaneSelect:      {laneSelectAVX2, laneSelectAVX512},
	LaneScale:       {laneScaleAVX2, laneScaleAVX512},
	LaneAddSat:      {laneAddSatAVX2, laneAddSatAVX512},
	LaneFAdd:        {laneFAddAVX2, laneFAddAVX512},
	LaneFSub:        {laneFSubAVX2, laneFSubAVX512},
	LaneFMul:        {laneFMulAVX2, laneFMulAVX512},
	LaneFDiv:        {laneFDivAVX2, laneFDivAVX512},
	LaneFMA:         {laneFMAAVX2, laneFMAAVX512},
	LaneFSqrt:       {laneFSqrtAVX2, laneFSqrtAVX512},
	LaneFMin:        {laneFMinAVX2, laneFMinAVX512},
	LaneFMax:        {laneFMaxAVX2, laneFMaxAVX512},
	LaneFEq:         {laneFEqAVX2, laneFEqAVX512},
	LaneFLess:       {laneFLessAVX2, laneFLessAVX512},
	LaneFLessEq:     {laneFLessEqAVX2, laneFLessEqAVX512},
	LaneFloor:       {laneFloorAVX2, laneFloorAVX512},
	LaneCeil:        {laneCeilAVX2, laneCeilAVX512},
	LaneTrunc:       {laneTruncAVX2, laneTruncAVX512},
	LaneRoundEven:   {laneRoundEvenAVX2, laneRoundEvenAVX512},
	LaneFloatOfInt:  {laneFloatOfIntAVX2, laneFloatOfIntAVX512},
	LaneFloatOfUint: {laneFloatOfUintAVX2, laneFloatOfUintAVX512},
	LaneIntOfFloat:  {laneIntOfFloatAVX2, laneIntOfFloatAVX512},
	LaneUintOfFloat: {laneUintOfFloatAVX2, laneUintOfFloatAVX512},
	LaneHalfOfFloat: {laneHalfOfFloatAVX2, laneHalfOfFloatAVX512},
	LaneFloatOfHalf: {laneFloatOfHalfAVX2, laneFloatOfHalfAVX512},
}

func (t Tier) laneKernel(op LaneOp) laneKernel {
	if t < AVX2 {
		return nil
	}
	return laneKernels[op][t-AVX2]
}

func (t Tier) laneBits(dst *uint64, lanes *uint32, n int) {
	if t == AVX512 {
		laneBitsAVX512(dst, lanes, n)
	} else {
		laneBitsAVX2(dst, lanes, n)
	}
}

func (t Tier) laneBlend(dst, src *uint32, mask *uint64, step, n int) {
	if t == AVX512 {
		laneBlendAVX512(dst, src, mask, step, n)
	} else {
		laneBlendAVX2(dst, src, mask, step, n)
	}
}

func (t Tier) laneGather(dst *uint32, memory *byte, bases, offsets *uint32, step, n, size int, limit, keep, within uint32) bool {
	if t == AVX512 {
		return laneGatherAVX512(dst, memory, bases, offsets, step, n, size, limit, keep, within)
	}
	return laneGatherAVX2(dst, memory, bases, offsets, step, n, size, limit, keep, within)
}

func (t Tier) laneRamp(dst, starts *uint32, n int, step uint32) {
	if t == AVX512 {
		laneRampAVX512(dst, starts, n, step)
	} else {
		laneRampAVX2(dst, starts, n, step)
	}
}

func (t Tier) laneStrided(dsts *[4]*uint32, memory *byte, starts *uint32, n int, stride, size, keep uint32) {
	if t == AVX512 {
		laneStridedAVX512(dsts, memory, starts, n, stride, size, keep)
	} else {
		laneStridedAVX2(dsts, memory, starts, n, stride, size, keep)
	}
}
