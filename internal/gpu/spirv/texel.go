package spirv

import (
	"fmt"
	"slices"
	"sync"
)

// A Texel says how an image keeps one of its elements.
type Texel struct {
	Name   string // as GLSL's layout qualifier spells it
	Format ImageFormat
	Class  TexelClass
	Bits   []int // of each channel, the first lowest
}

// A TexelClass says what the bits of a channel mean.
type TexelClass uint8

// The classes. A shader reads the first three as floats.
const (
	TexelFloat TexelClass = iota
	TexelUnorm
	TexelSnorm
	TexelInt
	TexelUint
)

// Packed reports whether the channels share one 32-bit word.
func (t Texel) Packed() bool { return t.Bits[0]%8 != 0 }

// DType returns the type of the elements of a tensor that holds such texels.
func (t Texel) DType() string {
	if t.Packed() {
		return "u32"
	}
	return fmt.Sprintf("%c%d", "fuiiu"[t.Class], t.Bits[0])
}

// Sampled returns the type that a shader reads from a channel.
func (t Texel) Sampled() string { return [...]string{"f32", "f32", "f32", "i32", "u32"}[t.Class] }

// Texels lists the formats of storage images, but for those of 64 bits.
var Texels = sync.OnceValue(func() []Texel {
	all := []Texel{
		{"r11f_g11f_b10f", ImageFormatR11fG11fB10f, TexelFloat, []int{11, 11, 10}},
		{"rgb10_a2", ImageFormatRgb10A2, TexelUnorm, []int{10, 10, 10, 2}},
		{"rgb10_a2ui", ImageFormatRgb10a2ui, TexelUint, []int{10, 10, 10, 2}},
	}
	for _, family := range []struct {
		class   TexelClass
		bits    int
		formats [3]ImageFormat // of one, two and four channels
	}{
		{TexelFloat, 32, [3]ImageFormat{ImageFormatR32f, ImageFormatRg32f, ImageFormatRgba32f}},
		{TexelFloat, 16, [3]ImageFormat{ImageFormatR16f, ImageFormatRg16f, ImageFormatRgba16f}},
		{TexelUnorm, 16, [3]ImageFormat{ImageFormatR16, ImageFormatRg16, ImageFormatRgba16}},
		{TexelUnorm, 8, [3]ImageFormat{ImageFormatR8, ImageFormatRg8, ImageFormatRgba8}},
		{TexelSnorm, 16, [3]ImageFormat{ImageFormatR16Snorm, ImageFormatRg16Snorm, ImageFormatRgba16Snorm}},
		{TexelSnorm, 8, [3]ImageFormat{ImageFormatR8Snorm, ImageFormatRg8Snorm, ImageFormatRgba8Snorm}},
		{TexelInt, 32, [3]ImageFormat{ImageFormatR32i, ImageFormatRg32i, ImageFormatRgba32i}},
		{TexelInt, 16, [3]ImageFormat{ImageFormatR16i, ImageFormatRg16i, ImageFormatRgba16i}},
		{TexelInt, 8, [3]ImageFormat{ImageFormatR8i, ImageFormatRg8i, ImageFormatRgba8i}},
		{TexelUint, 32, [3]ImageFormat{ImageFormatR32ui, ImageFormatRg32ui, ImageFormatRgba32ui}},
		{TexelUint, 16, [3]ImageFormat{ImageFormatR16ui, ImageFormatRg16ui, ImageFormatRgba16ui}},
		{TexelUint, 8, [3]ImageFormat{ImageFormatR8ui, ImageFormatRg8ui, ImageFormatRgba8ui}},
	} {
		for i, channels := range []string{"r", "rg", "rgba"} {
			name := fmt.Sprint(channels, family.bits, [...]string{"f", "", "_snorm", "i", "ui"}[family.class])
			all = append(all, Texel{name, family.formats[i], family.class, slices.Repeat([]int{family.bits}, len(channels))})
		}
	}
	return all
})

// FindTexel returns the first of [Texels] that matches.
func FindTexel(matches func(Texel) bool) (Texel, bool) {
	if i := slices.IndexFunc(Texels(), matches); i >= 0 {
		return Texels()[i], true
	}
	return Texel{}, false
}
