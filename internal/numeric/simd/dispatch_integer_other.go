//go:build !amd64 || purego

package simd

func (Tier) decodeScattered(_ *float32, _ *byte, _ int, _ *int32, _ int, _, _, _ *float32, _ CodePacking, _ bool) {
	panic(noAssembly)
}
