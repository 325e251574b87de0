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

	// Biases is empty, or has a finite number to add in each group, as arithmetic in BiasFormat would:
	// both the value and the sum are rounded to that, which is f16, bf16 or f32.
	Biases     []float32
	BiasFormat soft.Format
}

// shortestGroup is the number of codes that the assembly takes at a time.
const shortestGroup = 16

func (g *Groups) levels() *[16]float32 {
	if g.Levels == nil {
		return (*[16]float32)(smallIntegers[:])
	}
	return g.Levels
}

// DecodeGroups fills dst, which may end inside a group. Stream is as for [Tier.Dequantize].
func (t Tier) DecodeGroups(dst []float32, src []byte, g *Groups, stream bool) {
	levels, done, biased := g.levels(), 0, 0
	if t != Scalar && g.Len%shortestGroup == 0 {
		stream = stream && startsLine(dst)
		for whole := len(dst) - len(dst)%g.Len; done < whole; {
			end := min(whole, done+max(maxCall/g.Len, 1)*g.Len)
			codes, first, last := src[g.Packing.Size(done):g.Packing.Size(end)], done/g.Len, end/g.Len
			var biases *float32
			var format wideness
			if len(g.Biases) > 0 && t >= AVX2 {
				biases, format, biased = &g.Biases[first:last][0], widenessOf(g.BiasFormat), end
			}
			t.decodeGroups(&dst[done], &codes[0], end-done, g.Len, &g.Zeros[first:last][0], &g.Scales[first:last][0], &levels[0], biases, g.Packing, format, stream)
			done = end
		}
	}
	for ; done < len(dst); done += g.Len {
		g.decodeOne(dst[done:min(done+g.Len, len(dst))], src, done, levels)
	}
	if len(g.Biases) > 0 && biased < len(dst) {
		t.addBiases(dst[biased:], g.Biases[biased/g.Len:], g.Len, g.BiasFormat)
	}
}

// DecodeScattered is [Tier.DecodeGroups] for codes that are each in the group that groupOf names.
// It ignores Len and Biases, and every group must have a scale if it has a zero point.
func (t Tier) DecodeScattered(dst []float32, src []byte, g *Groups, groupOf []int32, stream bool) {
	// With more groups, searching them all takes longer than plain loads.
	const mostForAVX2, mostForAVX512 = 64, 256
	groups := len(g.Zeros)
	if groupOf = groupOf[:len(dst)]; t == AVX512 && groups <= mostForAVX512 || t == AVX2 && groups <= mostForAVX2 {
		var zeros, scales [mostForAVX512]float32 // the kernel reads whole vectors
		copy(zeros[:], g.Zeros)
		copy(scales[:], g.Scales[:groups])
		stream = stream && startsLine(dst)
		for n := 0; len(dst) >= shortestGroup; dst, src, groupOf = dst[n:], src[g.Packing.Size(n):], groupOf[n:] {
			n = min(len(dst)&^(shortestGroup-1), maxCall)
			t.decodeScattered(&dst[0], &src[:g.Packing.Size(n)][0], n, &groupOf[0], groups, &zeros[0], &scales[0], &g.levels()[0], g.Packing, stream)
		}
	}
	if len(dst) == 0 {
		return
	}
	t.DecodeGroups(dst, src, &Groups{Packing: g.Packing, Levels: g.Levels, Len: len(dst), Zeros: []float32{0}, Scales: []float32{1}}, false)
	for i, group := range groupOf {
		dst[i] = (dst[i] - g.Zeros[group]) * g.Scales[group]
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

func (t Tier) addBiases(x, biases []float32, groupLen int, in soft.Format) {
	t.roundThrough(x, in)
	for start := 0; start < len(x); start += groupLen {
		group, bias := x[start:min(start+groupLen, len(x))], biases[start/groupLen]
		for i := range group {
			group[i] += bias
		}
	}
	t.roundThrough(x, in)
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
