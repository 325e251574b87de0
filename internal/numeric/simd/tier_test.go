package simd_test

import (
	"testing"

	"github.com/narrowfloat/narrow/internal/numeric/simd"
)

func TestEnvironmentCapsTheTier(t *testing.T) {
	server := []simd.Tier{simd.Scalar, simd.AVX2, simd.AVX512}
	for _, c := range []struct {
		limit     string
		available []simd.Tier
		want      simd.Tier
		bad       bool
	}{
		{"", server, simd.AVX512, false},
		{"AVX2", server, simd.AVX2, false},
		{"scalar", server, simd.Scalar, false},
		{"neon", server, simd.Scalar, false},
		{"avx512", server[:2], simd.AVX2, false},
		{"sse", server, simd.AVX512, true},
	} {
		if got, err := simd.Choose(c.limit, c.available); got != c.want || (err != nil) != c.bad {
			t.Errorf("limit %q on %v gives %v, %v; want %v", c.limit, c.available, got, err, c.want)
		}
	}
}
