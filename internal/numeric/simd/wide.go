package simd

import "math"

// The Go twins of the conversions among f64, f32, tf32, f16 and bf16, on bits.

const (
	f32Sign     = 1 << 31
	f32Inf      = 0x7f800000
	f32QuietNaN = 0x7fc00000
	f64Sign     = 1 << 63
	f64Inf      = 0x7ff << 52
	f64QuietNaN = 0x7ff8 << 48
)

// ceiling is the largest float32 magnitude that s lets through.
func (s *step) ceiling() uint32 {
	if s.saturate {
		return math.Float32bits(s.limit)
	}
	return f32Inf
}

// clamped returns the magnitude of x, cut to ceiling, or the quiet NaN.
func clamped(x, ceiling uint32) uint32 {
	magnitude := x &^ f32Sign
	if magnitude > f32Inf {
		return f32QuietNaN
	}
	return min(magnitude, ceiling)
}

func clampF32(dst, src []uint32, ceiling uint32) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = x&f32Sign | clamped(x, ceiling)
	}
}

func bf16FromF32(dst []uint16, src []uint32, ceiling uint32) {
	dst = dst[:len(src)]
	for i, x := range src {
		if x&^f32Sign > ceiling {
			x = x&f32Sign | clamped(x, ceiling)
		}
		dst[i] = uint16((x + 0x7fff + x>>16&1) >> 16)
	}
}

func f16FromF32(dst []uint16, src []uint32, ceiling uint32) {
	const (
		rebias    = (127 - 15) << 23
		minNormal = rebias + 1<<23
		overflow  = (127 + 16) << 23
		half      = 126 << 23
	)
	dst, ceiling = dst[:len(src)], min(ceiling, overflow)
	for i, x := range src {
		magnitude := min(x&^f32Sign, ceiling)
		code := (magnitude - rebias + 0xfff + magnitude>>13&1) >> 13
		switch {
		case x&^f32Sign > f32Inf:
			code = 0x7e00
		case magnitude < minNormal:
			// Beside 0.5 a float32 moves in the steps of a subnormal f16, so the sum rounds for us.
			code = math.Float32bits(math.Float32frombits(magnitude)+0.5) - half
		}
		dst[i] = uint16(x>>16&0x8000 | code)
	}
}

func f32FromTF32(dst, src []uint32) {
	dst = dst[:len(src)]
	for i, x := range src {
		dst[i] = x &^ (1<<13 - 1)
	}
}

func f64FromF32(dst []uint64, src []uint32, saturate bool) {
	dst = dst[:len(src)]
	for i, x := range src {
		magnitude := math.Float64bits(float64(math.Float32frombits(x &^ f32Sign)))
		switch {
		case magnitude > f64Inf:
			magnitude = f64QuietNaN
		case magnitude == f64Inf && saturate:
			magnitude--
		}
		dst[i] = uint64(x&f32Sign)<<32 | magnitude
	}
}

func f32FromF64(dst []uint32, src []uint64, ceiling uint32) {
	dst = dst[:len(src)]
	for i, x := range src {
		nearest := float32(math.Float64frombits(x))
		dst[i] = uint32(x>>32)&f32Sign | clamped(math.Float32bits(nearest), ceiling)
	}
}

func oddF32FromF64(dst []uint32, src []uint64) {
	dst = dst[:len(src)]
	for i, x := range src {
		exact := x &^ f64Sign
		nearest := float32(math.Float64frombits(exact))
		rounded := math.Float64bits(float64(nearest))
		truncated := math.Float32bits(nearest) - uint32(bit(rounded > exact))
		if exact > f64Inf {
			truncated = f32QuietNaN
		}
		dst[i] = uint32(x>>32)&f32Sign | truncated | uint32(bit(rounded != exact))
	}
}
