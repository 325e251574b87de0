//go:build !purego

package simd

func (Tier) multiplyTile(p *Tile) { multiplyTileNEON(p) }

func (Tier) transpose(dst *float32, dstStride int, src *float32, srcStride, n int) {
	transposeNEON(dst, dstStride, src, srcStride, n)
}

func (Tier) copyRows(_, _ *float32, _, _ int) { panic(noAssembly) }
