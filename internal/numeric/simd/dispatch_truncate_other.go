//go:build !amd64 || purego

package simd

func (Tier) callTruncation(*step, *byte, *byte, int, *dice, bool) int { panic(noAssembly) }
