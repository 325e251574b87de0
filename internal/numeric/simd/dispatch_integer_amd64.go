//go:build !purego

package simd

func (t Tier) decodeGGML(dst *float32, src *byte, n int, kernel uint8, stream bool) bool {
	if t == AVX512 {
		return decodeGGMLAVX512(dst, src, n, kernel, stream)
	}
	return decodeGGMLAVX2(dst, src, n, kernel, stream)
}

func (t Tier) decodeGroups(dst *float32, src *byte, n, groupLen int, zeros, scales, levels, biases *float32, p CodePacking, in wideness, stream bool) {
	if t == AVX512 {
		decodeGroupsAVX512(dst, src, n, groupLen, zeros, scales, levels, biases, uint8(p), uint8(in), stream)
	} else {
		decodeGroupsAVX2(dst, src, n, groupLen, zeros, scales, levels, biases, uint8(p), uint8(in), stream)
	}
}

func (t Tier) decodeScattered(dst *float32, src *byte, n int, groupOf *int32, groups int, zeros, scales, levels *float32, p CodePacking, stream bool) {
	if t == AVX512 {
		decodeScatteredAVX512(dst, src, n, groupOf, groups, zeros, scales, levels, uint8(p), stream)
	} else {
		decodeScatteredAVX2(dst, src, n, groupOf, groups, zeros, scales, levels, uint8(p), stream)
	}
}
