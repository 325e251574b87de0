//go:build !amd64 || purego

package simd

func (Tier) addBiases(*float32, int, int, *float32, wideness) { panic(noAssembly) }
