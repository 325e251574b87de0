//go:build !amd64 || purego

package simd

func (Tier) sift(_ *Sieve, _, _ *byte, _ int) { panic(noAssembly) }
