//go:build !purego

package simd

func (Tier) decodeGGML(dst *float32, src *byte, n int, kernel uint8, _ bool) bool {
	return decodeGGMLNEON(dst, src, n, kernel)
}

// decodeGroups adds no biases.
func (Tier) decodeGroups(dst *float32, src *byte, n, groupLen int, zeros, scales, levels, _ *float32, p CodePacking, _ wideness, _ bool) {
	decodeGroupsNEON(dst, src, n, groupLen, zeros, scales, levels, uint8(p))
}
