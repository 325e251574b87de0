//go:build !amd64 || purego

package simd

func (Tier) turn(_ *byte, _ int, _ *byte, _, _, _, _ int) { panic(noAssembly) }

func (Tier) evenWords(_, _ *byte, _ int)                                       { panic(noAssembly) }
func (Tier) multiplyEach(_, _ *float32, _ int)                                 { panic(noAssembly) }
func (Tier) scaleNibbles(*float32, *byte, *float32, int, *[16]float32, uint32) { panic(noAssembly) }
func (Tier) turnNibbles(*byte, int, *[8]*byte, int)                            { panic(noAssembly) }
