//go:build !(amd64 || arm64) || purego

package simd

func (Tier) multiplyTile(*Tile)                          { panic(noAssembly) }
func (Tier) transpose(*float32, int, *float32, int, int) { panic(noAssembly) }
func (Tier) copyRows(_, _ *float32, _, _ int)            { panic(noAssembly) }
