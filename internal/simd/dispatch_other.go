//go:build !amd64 || purego

package simd

// This build has only the Scalar tier, which calls none of these.

const noAssembly = "simd: this build has no assembly"

func (Tier) call(*step, *byte, *byte, int, bool)        { panic(noAssembly) }
func (Tier) peakWords(*byte, int, uint32) uint32        { panic(noAssembly) }
func (Tier) peakDwords(*byte, int, uint32) uint32       { panic(noAssembly) }
func (Tier) difference(*lanes, *float32, *float32, int) { panic(noAssembly) }
func (Tier) screen(*Screen, *float32, *float32, int)    { panic(noAssembly) }
