//go:build !(amd64 || arm64) || purego

package simd

func (Tier) callActivation(_ activation, _, _ []float32, _, _ float32) float32 { panic(noAssembly) }
func (Tier) largest([]float32) float32                                         { panic(noAssembly) }
