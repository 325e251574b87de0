//go:build !amd64 || purego

package simd

func (Tier) quantizeRuns(_ wideness, _, _, _ *byte, _, _, _ int, _ *Codec, _ *divisor, _ *uint32, _ bool) {
	panic(noAssembly)
}

func (Tier) quantizeMX(*byte, *byte, *byte, int, *Codec, *wordRule, bool) bool { panic(noAssembly) }
