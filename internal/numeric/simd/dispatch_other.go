//go:build !amd64 || purego

package simd

// No tier of this build calls the kernels that only x86 has.

const noAssembly = "simd: this build lacks the kernel"

func (Tier) screen(*Screen, *float32, *float32, int) { panic(noAssembly) }
func (Tier) fence()                                  { panic(noAssembly) }
