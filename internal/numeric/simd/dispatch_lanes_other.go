//go:build !amd64 || purego

package simd

func (Tier) laneKernel(LaneOp) laneKernel { return nil }

func (Tier) laneBits(*uint64, *uint32, int) { panic(noAssembly) }

func (Tier) laneBlend(_, _ *uint32, _ *uint64, _, _ int) { panic(noAssembly) }

func (Tier) laneGather(_ *uint32, _ *byte, _, _ *uint32, _, _, _ int, _, _, _ uint32) bool {
	panic(noAssembly)
}

func (Tier) laneRamp(_, _ *uint32, _ int, _ uint32) { panic(noAssembly) }

func (Tier) laneStrided(_ *[4]*uint32, _ *byte, _ *uint32, _ int, _, _, _ uint32) { panic(noAssembly) }
