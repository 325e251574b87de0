package simd

import "github.com/narrowfloat/narrow/internal/numeric/soft"

// A CodePacking says how the integer codes of [Groups] lie in bytes.
type CodePacking uint8

// The generators have these in the same order.
const (
	LowNibbleFirst CodePacking = iota
	HighNibbleFirst
	UnsignedBytes
	SignedBytes
)

// Size returns the bytes of n codes.
func (p CodePacking) Size(n int) int {
	if p >= UnsignedBytes {
		return n
	}
	return (n + 1) / 2
}

// Groups describes codes of which each Len share a zero point and a scale. A value is (code − zero) × scale, in float32.
type Groups struct {
	Packing CodePacking
	Levels  *[16]float32 // what each nibble stands for; nil for the numbers 0 to 15
	Len     int

	Zeros, Scales []float32 // all finite
}

// shortestGroup is the number of codes that the assembly takes at a time.
const shortestGroup = 16

// DecodeGroups fills dst, which may end inside a group. Stream is as for [Tier.Dequantize].
func (t Tier) DecodeGroups(dst []float32, src []byte, g *Groups, stream bool) {
	levels, done := g.Levels, 0
	if levels == nil {
		levels = (*[16]float32)(smallIntegers[:])
	}
	if t != Scalar && g.Len%shortestGroup == 0 {
		stream = stream && startsLine(dst)
		for whole := len(dst) - len(dst)%g.Len; done < whole; {
			end := min(whole, done+max(maxCall/g.Len, 1)*g.Len)
			codes, first, last := src[g.Packing.Size(done):g.Packing.Size(end)], done/g.Len, end/g.Len
			t.decodeGroups(&dst[done], &codes[0], end-done, g.Len, &g.Zeros[first:last][0], &g.Scales[first:last][0], &levels[0], g.Packing, stream)
			done = end
		}
	}
	for ; done < len(dst); done += g.Len {
		g.decodeOne(dst[done:min(done+g.Len, len(dst))], src, done, levels)
	}
}

// decodeOne decodes the group that starts at the given code.
func (g *Groups) decodeOne(dst []float32, src []byte, start int, levels *[16]float32) {
	zero, scale := g.Zeros[start/g.Len], g.Scales[start/g.Len]
	switch g.Packing {
	case UnsignedBytes:
		for i, code := range src[start:][:len(dst)] {
			dst[i] = (float32(code) - zero) * scale
		}
	case SignedBytes:
		for i, code := range src[start:][:len(dst)] {
			dst[i] = (smallIntegers[code] - zero) * scale
		}
	default:
		for i := range dst {
			at := uint(start + i)
			dst[i] = (levels[src[at/2]>>((at^uint(g.Packing))&1*4)&15] - zero) * scale
		}
	}
}

// AddBiases adds a finite bias to each group of x, as arithmetic in f16, bf16 or f32 would: it rounds both the value and
// the sum to that format. The groups are whole, and their length is a multiple of 16.
func (t Tier) AddBiases(x, biases []float32, groupLen int, in soft.Format) {
	for perCall := max(maxCall/groupLen, 1); len(x) > 0; {
		count := min(len(x)/groupLen, perCall)
		if part := x[:count*groupLen]; t >= AVX2 {
			t.addBiases(&part[0], len(part), groupLen, &biases[:count][0], widenessOf(in))
		} else {
			t.roundThrough(part, in)
			for i, bias := range biases[:count] {
				group := part[i*groupLen:][:groupLen]
				for j := range group {
					group[j] += bias
				}
			}
			t.roundThrough(part, in)
		}
		x, biases = x[count*groupLen:], biases[count:]
	}
}

// roundThrough rounds x to the nearest values of a format.
func (t Tier) roundThrough(x []float32, f soft.Format) {
	var room [relayLength / 2]float32
	narrowed := Operand{Format: f, Bytes: Floats(room[:]).Bytes}
	for ; f != soft.F32 && len(x) > 0; x = x[min(len(x), relayLength):] {
		n := min(len(x), relayLength)
		t.Convert(narrowed, Floats(x), n, soft.Mode{})
		t.Convert(Floats(x), narrowed, n, soft.Mode{})
	}
}
