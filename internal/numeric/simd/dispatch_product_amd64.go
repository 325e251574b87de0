//go:build !purego

package simd

func (t Tier) multiplyTile(p *Tile) {
	if t == AVX512 {
		multiplyTileAVX512(p)
	} else {
		multiplyTileAVX2(p)
	}
}

func (t Tier) transpose(dst *float32, dstStride int, src *float32, srcStride, n int) {
	if t == AVX512 {
		transposeAVX512(dst, dstStride, src, srcStride, n)
	} else {
		transposeAVX2(dst, dstStride, src, srcStride, n)
	}
}

func (t Tier) copyRows(dst, src *float32, srcStride, n int) {
	if t == AVX512 {
		copyRowsAVX512(dst, src, srcStride, n)
	} else {
		copyRowsAVX2(dst, src, srcStride, n)
	}
}
