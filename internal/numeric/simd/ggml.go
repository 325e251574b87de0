package simd

import (
	"encoding/binary"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/numeric/soft"
)

// A GGMLType is one of ggml's block types whose elements are integers of fewer than 8 bits.
type GGMLType struct {
	Name      string
	Len, Size int // the elements and the bytes of a block
	// Scales are where a block has its f16 scale and, in some types, a second f16 for its minimums.
	Scales []int

	kernel uint8 // its place in ggmlTypes, which is the same in gen/ggml
	twin   func(dst []float32, block []byte, d, m float32)
}

var ggmlTypes = []GGMLType{
	{"q4_0", 32, 18, []int{0}, 0, decodeQ40},
	{"q4_1", 32, 20, []int{0, 2}, 1, decodeQ41},
	{"q5_0", 32, 22, []int{0}, 2, decodeQ50},
	{"q5_1", 32, 24, []int{0, 2}, 3, decodeQ51},
	{"q2_k", 256, 84, []int{80, 82}, 4, decodeQ2K},
	{"q3_k", 256, 110, []int{108}, 5, decodeQ3K},
	{"q4_k", 256, 144, []int{0, 2}, 6, decodeQ4K},
	{"q5_k", 256, 176, []int{0, 2}, 7, decodeQ5K},
	{"q6_k", 256, 210, []int{208}, 8, decodeQ6K},
	{"iq4_nl", 32, 18, []int{0}, 9, decodeIQ4NL},
	{"iq4_xs", 256, 136, []int{0}, 10, decodeIQ4XS},
}

// GGMLTypeNamed returns the type of that name in lower case, or nil if there is no kernel for it.
func GGMLTypeNamed(name string) *GGMLType {
	for i := range ggmlTypes {
		if ggmlTypes[i].Name == name {
			return &ggmlTypes[i]
		}
	}
	return nil
}

// DecodeGGML fills dst from whole blocks, with the bits that ggml gives. It fails if one of their Scales is NaN or Inf.
// Stream is as for [Tier.Dequantize].
func (t Tier) DecodeGGML(dst []float32, src []byte, k *GGMLType, stream bool) (ok bool) {
	if t == Scalar {
		return k.decodeInGo(dst, src)
	}
	for len(dst) > 0 {
		n := min(len(dst), maxCall)
		size := n / k.Len * k.Size
		if !t.decodeGGML(&dst[0], &src[:size][0], n, k.kernel, stream && startsLine(dst)) {
			return false
		}
		dst, src = dst[n:], src[size:]
	}
	return true
}

// startsLine reports whether x is aligned as streaming stores need.
func startsLine[T any](x []T) bool { return uintptr(unsafe.Pointer(unsafe.SliceData(x)))%64 == 0 }

func (k *GGMLType) decodeInGo(dst []float32, src []byte) (ok bool) {
	const batch = 128
	var codes [2 * batch]uint16
	var scales [2 * batch]float32
	first, last := k.Scales[0], k.Scales[len(k.Scales)-1]
	for len(dst) > 0 {
		count := min(len(dst)/k.Len, batch)
		for i := range count {
			codes[2*i], codes[2*i+1] = binary.LittleEndian.Uint16(src[i*k.Size+first:]), binary.LittleEndian.Uint16(src[i*k.Size+last:])
		}
		halves := Operand{Format: soft.F16, Bytes: unsafe.Slice((*byte)(unsafe.Pointer(&codes)), 4*count)}
		const exponent = 0x7c00 // which is all ones in NaN and Inf
		if Scalar.Peak(halves.Bytes, 16, exponent) == exponent {
			return false
		}
		Scalar.Convert(Floats(scales[:]), halves, 2*count, soft.Mode{})
		for i := range count {
			k.twin(dst[:k.Len], src[:k.Size], scales[2*i], scales[2*i+1])
			dst, src = dst[k.Len:], src[k.Size:]
		}
	}
	return true
}

// In the twins, a product that is added to is exact in float32, so it does not matter whether the compiler fuses the two.
// In the types of 32 elements, byte j of the codes has element j in its low nibble, and element j+16 in its high one.

// smallIntegers has the value of each signed byte, which saves the twins a conversion for each element.
var smallIntegers = func() (values [256]float32) {
	for i := range values {
		values[i] = float32(int8(i))
	}
	return values
}()

func decodeQ40(dst []float32, block []byte, d, _ float32) {
	out := (*[32]float32)(dst)
	for j, q := range (*[16]byte)(block[2:]) {
		out[j], out[j+16] = d*smallIntegers[q&15-8], d*smallIntegers[q>>4-8]
	}
}

func decodeQ41(dst []float32, block []byte, d, m float32) {
	out := (*[32]float32)(dst)
	for j, q := range (*[16]byte)(block[4:]) {
		out[j], out[j+16] = d*smallIntegers[q&15]+m, d*smallIntegers[q>>4]+m
	}
}

// withFifthBits returns the two codes of byte j. Bit i of fifths belongs to element i.
func withFifthBits(q byte, fifths uint32, j int) (first, second byte) {
	return q&15 | byte(fifths>>j&1)<<4, q>>4 | byte(fifths>>(j+16)&1)<<4
}

func decodeQ50(dst []float32, block []byte, d, _ float32) {
	out, fifths := (*[32]float32)(dst), binary.LittleEndian.Uint32(block[2:])
	for j, q := range (*[16]byte)(block[6:]) {
		first, second := withFifthBits(q, fifths, j)
		out[j], out[j+16] = d*smallIntegers[first-16], d*smallIntegers[second-16]
	}
}

func decodeQ51(dst []float32, block []byte, d, m float32) {
	out, fifths := (*[32]float32)(dst), binary.LittleEndian.Uint32(block[4:])
	for j, q := range (*[16]byte)(block[8:]) {
		first, second := withFifthBits(q, fifths, j)
		out[j], out[j+16] = d*smallIntegers[first]+m, d*smallIntegers[second]+m
	}
}

// pairsOfBits returns the bytes that hold two bits for each element of a run of 16, and the place of those bits.
// Each 32 bytes serve 128 elements.
func pairsOfBits(plane []byte, run int) (bytes *[16]byte, shift uint) {
	return (*[16]byte)(plane[run/8*32+run%2*16:]), uint(run) & 6
}

func decodeQ2K(dst []float32, block []byte, d, m float32) {
	for run, both := range block[:16] {
		out, scale, minimum := (*[16]float32)(dst[16*run:]), d*smallIntegers[both&15], m*smallIntegers[both>>4]
		codes, shift := pairsOfBits(block[16:], run)
		for j, q := range codes {
			out[j] = scale*smallIntegers[q>>shift&3] - minimum
		}
	}
}

func decodeQ3K(dst []float32, block []byte, d, _ float32) {
	for run := range 16 {
		sixBits := block[96+run%8]>>(run/8*4)&15 | block[104+run%4]>>(run/4*2)&3<<4
		out, scale := (*[16]float32)(dst[16*run:]), d*smallIntegers[sixBits-32]
		codes, shift := pairsOfBits(block[32:], run)
		thirds, bit := (*[16]byte)(block[run%2*16:]), uint(run/2)&7
		for j, q := range codes {
			out[j] = scale * smallIntegers[(q>>shift&3|thirds[j]>>bit&1<<2)-4]
		}
	}
}

// scaleAndMinimum returns those of a group of 32 elements in Q4_K or Q5_K, which pack 16 numbers of 6 bits into 12 bytes.
func scaleAndMinimum(block []byte, group int, d, m float32) (scale, minimum float32) {
	b := block[4+group%4:]
	if group < 4 {
		return d * smallIntegers[b[0]&63], m * smallIntegers[b[4]&63]
	}
	return d * smallIntegers[b[8]&15|b[0]>>6<<4], m * smallIntegers[b[8]>>4|b[4]>>6<<4]
}

func decodeQ4K(dst []float32, block []byte, d, m float32) {
	for group := range 8 {
		scale, minimum := scaleAndMinimum(block, group, d, m)
		out, shift := (*[32]float32)(dst[32*group:]), uint(group)&1*4
		for j, q := range (*[32]byte)(block[16+group/2*32:]) {
			out[j] = scale*smallIntegers[q>>shift&15] - minimum
		}
	}
}

func decodeQ5K(dst []float32, block []byte, d, m float32) {
	fifths := (*[32]byte)(block[16:])
	for group := range 8 {
		scale, minimum := scaleAndMinimum(block, group, d, m)
		out, shift := (*[32]float32)(dst[32*group:]), uint(group)&1*4
		for j, q := range (*[32]byte)(block[48+group/2*32:]) {
			out[j] = scale*smallIntegers[q>>shift&15|fifths[j]>>group&1<<4] - minimum
		}
	}
}

func decodeQ6K(dst []float32, block []byte, d, _ float32) {
	for run, factor := range block[192:208] {
		out, scale := (*[16]float32)(dst[16*run:]), d*smallIntegers[factor]
		tops, shift := pairsOfBits(block[128:], run)
		for j, q := range (*[16]byte)(block[run/8*64+run%4*16:]) {
			out[j] = scale * smallIntegers[(q>>(run&4)&15|tops[j]>>shift&3<<4)-32]
		}
	}
}

// nonLinear has the value of each code of IQ4_NL and IQ4_XS.
var nonLinear = [16]float32{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

func decodeNonLinear(dst []float32, codes []byte, scale float32) {
	out := (*[32]float32)(dst)
	for j, q := range (*[16]byte)(codes) {
		out[j], out[j+16] = scale*nonLinear[q&15], scale*nonLinear[q>>4]
	}
}

func decodeIQ4NL(dst []float32, block []byte, d, _ float32) { decodeNonLinear(dst, block[2:], d) }

func decodeIQ4XS(dst []float32, block []byte, d, _ float32) {
	for group := range 8 {
		sixBits := block[4+group/2]>>(group%2*4)&15 | block[2+group/4]>>(group%4*2)&3<<4
		decodeNonLinear(dst[32*group:], block[8+16*group:], d*smallIntegers[sixBits-32])
	}
}
