//go:build !amd64 || purego

package simd

func (Tier) sumAligned(*AlignedSums, *Factor, *Factors16, int, uint32) { panic(noAssembly) }
