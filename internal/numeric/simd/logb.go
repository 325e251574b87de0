package simd

import (
	"math"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// Logb sets each element of dst to the exponent of the one in src, for f32 and f64. Narrower formats have a [Table].
func (t Tier) Logb(f soft.Format, dst, src []byte) {
	var start, end int
	if t >= AVX2 {
		start, end = t.mapBlocks(LogbFormula, f, nil, dst, src)
		logbInGo(f, dst, src[:start])
	}
	logbInGo(f, dst[end:], src[end:])
}

func logbInGo(f soft.Format, dst, src []byte) {
	if n := len(src) / (f.Width() / 8); f == soft.F32 {
		logbOfEach(view[float32](dst, n), view[float32](src, n))
	} else {
		logbOfEach(view[float64](dst, n), view[float64](src, n))
	}
}

func logbOfEach[T float32 | float64](dst, src []T) {
	dst = dst[:len(src)]
	for i, x := range src {
		switch biased := int32(math.Float64bits(float64(x)) >> 52 & 0x7ff); {
		case biased != 0 && biased != 0x7ff:
			dst[i] = T(biased - 1023)
		case x != x:
			dst[i] = T(math.Float64frombits(f64QuietNaN))
		default:
			dst[i] = T(math.Logb(float64(x)))
		}
	}
}
