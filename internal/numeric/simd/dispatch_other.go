//go:build !amd64 || purego

package simd

// No tier of this build calls the kernels that only x86 has.

const noAssembly = "simd: this build lacks the kernel"

func (Tier) difference(*lanes, *float32, *float32, int)    { panic(noAssembly) }
func (Tier) screen(*Screen, *float32, *float32, int)       { panic(noAssembly) }
func (Tier) search(*Search, *byte, *uint32, *float32, int) { panic(noAssembly) }
func (Tier) fence()                                        { panic(noAssembly) }

func (Tier) estimate(*Search, *byte, *byte, *uint32, *float32, int, float32) { panic(noAssembly) }
func (Tier) quantizeInt4(*byte, *float32, *float32, int)                     { panic(noAssembly) }
func (Tier) int4Errors(*float32, *float32, *float32, int)                    { panic(noAssembly) }
