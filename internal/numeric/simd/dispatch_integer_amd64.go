//go:build !purego

package simd

func (t Tier) decodeGGML(dst *float32, src *byte, n int, kernel uint8, stream bool) bool {
	if t == AVX512 {
		return decodeGGMLAVX512(dst, src, n, kernel, stream)
	}
	return decodeGGMLAVX2(dst, src, n, kernel, stream)
}

func (t Tier) decodeGroups(dst *float32, src *byte, n, groupLen int, zeros, scales, levels *float32, p CodePacking, stream bool) {
	if t == AVX512 {
		decodeGroupsAVX512(dst, src, n, groupLen, zeros, scales, levels, uint8(p), stream)
	} else {
		decodeGroupsAVX2(dst, src, n, groupLen, zeros, scales, levels, uint8(p), stream)
	}
}

func (t Tier) addBiases(x *float32, n, groupLen int, biases *float32, in wideness) {
	if t == AVX512 {
		addBiasesAVX512(x, n, groupLen, biases, uint8(in))
	} else {
		addBiasesAVX2(x, n, groupLen, biases, uint8(in))
	}
}
