package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// roundF32 converts from float32 in any mode. It does the ordinary values
// itself, and leaves to soft all whose result might be special.
func roundF32[D unsigned](dst []D, src []uint32, to soft.Format, m soft.Mode) {
	for len(src) > 0 {
		n := m.WithSameKey(len(src))
		roundF32WithOneKey(dst[:n], src[:n], to, m)
		dst, src, m.Index = dst[n:], src[n:], m.Index+uint64(n)
	}
}

func roundF32WithOneKey[D unsigned](dst []D, src []uint32, to soft.Format, m soft.Mode) {
	l := to.Layout()
	normal, dropped := uint32(127+1-l.Bias), uint32(23-l.FractionBits)
	signBit, padding := to.SignBit(), uint(to.Padding())&31
	var lowest uint64
	switch {
	case m.FlushSubnormals:
		lowest = 1 << l.FractionBits
	case l.NaN == soft.NaNNegativeZero:
		lowest = 1
	}
	highest := to.MaxCode()
	var nudges [4]uint64 // by sign and parity
	for i := range nudges {
		nudges[i] = m.Nudge(i >= 2, uint64(i&1)) >> 32
	}
	random, key, index := m.Rounding == soft.Stochastic, m.Key(), uint32(m.Index)

	dst = dst[:len(src)]
	for i, x := range src {
		magnitude, negative := x&^f32Sign, uint64(x>>31)
		binade := min(max(magnitude>>23, 1), normal)
		shift := dropped + normal - binade
		scaled := uint64(magnitude-(binade-1)<<23) << 32 >> (shift & 63) // the code, with 32 bits of fraction
		if random {
			scaled += uint64(key.Draw(index + uint32(i)))
		} else {
			scaled += nudges[(negative<<1|scaled>>32&1)&3]
		}
		code := scaled>>32 | -negative&signBit
		if scaled>>32 < lowest || scaled>>32 > highest || magnitude >= f32Inf || shift > 32 && magnitude != 0 {
			element := m
			element.Index += uint64(i)
			code, _ = to.Convert(uint64(x), soft.F32, element)
		}
		dst[i] = D(code << padding)
	}
}
