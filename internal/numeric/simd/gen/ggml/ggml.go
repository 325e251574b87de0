// Package ggml describes where ggml's integer block types keep their bits, for the generators of both architectures.
package ggml

// RunLen is the number of elements whose codes lie in neighbouring bytes, at one place in each.
const RunLen = 16

// Bits are some bits of the byte at an offset in the block. For a run of codes, that is the first of RunLen bytes.
type Bits struct{ Offset, Shift, Width int }

// A Number is made of several Bits, the lowest first, less a constant. One of 8 bits is signed.
type Number struct {
	Pieces []Bits
	Less   int
}

func number(less int, pieces ...Bits) Number { return Number{pieces, less} }

// A Type is decoded as D × Scale × Code, plus M or minus M × Minimum, where D and M are f16.
type Type struct {
	Name      string
	Len, Size int
	D, M      int // their offsets; M is 0 if there is none

	Code func(run int) Number
	// Fifths, unless it is 0, is the offset of 32 bits that add 16 to the codes, one bit for each.
	Fifths int
	// IsNonLinear is set if a code is an index into NonLinear.
	IsNonLinear bool

	GroupLen       int // elements under one Scale
	Scale, Minimum func(group int) Number
}

// Halves returns the offsets of D, and of M if there is one.
func (t *Type) Halves() []int {
	if t.M == 0 {
		return []int{t.D}
	}
	return []int{t.D, t.M}
}

// Adding one to the Exponent of an f16 sets the Carry bit only if that is NaN or Inf.
const (
	Exponent = 0x7c00
	Carry    = 0x8000
)

// NonLinear has the value of each code of IQ4_NL and IQ4_XS.
var NonLinear = [16]int{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

// Types are in the order of package simd's.
var Types = []Type{
	{Name: "q4_0", Len: 32, Size: 18, GroupLen: 32, Code: nibbles(2, 8)},
	{Name: "q4_1", Len: 32, Size: 20, GroupLen: 32, M: 2, Code: nibbles(4, 0)},
	{Name: "q5_0", Len: 32, Size: 22, GroupLen: 32, Fifths: 2, Code: nibbles(6, 16)},
	{Name: "q5_1", Len: 32, Size: 24, GroupLen: 32, M: 2, Fifths: 4, Code: nibbles(8, 0)},
	{
		Name: "q2_k", Len: 256, Size: 84, GroupLen: 16, D: 80, M: 82,
		Code:    func(run int) Number { return number(0, plane(16, 32, 2, run)) },
		Scale:   func(group int) Number { return number(0, Bits{group, 0, 4}) },
		Minimum: func(group int) Number { return number(0, Bits{group, 4, 4}) },
	},
	{
		Name: "q3_k", Len: 256, Size: 110, GroupLen: 16, D: 108,
		Code: func(run int) Number { return number(4, plane(32, 32, 2, run), plane(0, 32, 1, run)) },
		Scale: func(group int) Number {
			return number(32, Bits{96 + group%8, group / 8 * 4, 4}, Bits{104 + group%4, group / 4 * 2, 2})
		},
	},
	{
		Name: "q4_k", Len: 256, Size: 144, GroupLen: 32, M: 2, Scale: sixBits(4, 0), Minimum: sixBits(8, 4),
		Code: func(run int) Number { return number(0, plane(16, 32, 4, run)) },
	},
	{
		Name: "q5_k", Len: 256, Size: 176, GroupLen: 32, M: 2, Scale: sixBits(4, 0), Minimum: sixBits(8, 4),
		Code: func(run int) Number { return number(0, plane(48, 32, 4, run), plane(16, 32, 1, run)) },
	},
	{
		Name: "q6_k", Len: 256, Size: 210, GroupLen: 16, D: 208,
		Code:  func(run int) Number { return number(32, plane(0, 64, 4, run), plane(128, 32, 2, run)) },
		Scale: func(group int) Number { return number(0, Bits{192 + group, 0, 8}) },
	},
	{Name: "iq4_nl", Len: 32, Size: 18, GroupLen: 32, IsNonLinear: true, Code: nibbles(2, 0)},
	{
		Name: "iq4_xs", Len: 256, Size: 136, GroupLen: 32, IsNonLinear: true, Code: nibbles(8, 0),
		Scale: func(group int) Number {
			return number(32, Bits{4 + group/2, group % 2 * 4, 4}, Bits{2 + group/4, group % 4 * 2, 2})
		},
	},
}

// Names returns those of the Types.
func Names() (names []string) {
	for _, t := range Types {
		names = append(names, t.Name)
	}
	return names
}

// plane finds a run among bytes that are filled a stretch at a time: first its lowest bits, then the next, and so on.
func plane(start, stretch, width, run int) Bits {
	element, perStretch := run*RunLen, stretch*8/width
	return Bits{start + element/perStretch*stretch + element%stretch, element % perStretch / stretch * width, width}
}

func nibbles(start, less int) func(int) Number {
	return func(run int) Number { return number(less, plane(start, RunLen, 4, run)) }
}

// sixBits finds the scales or the minimums of Q4_K and Q5_K. Four have a byte each, whose spare bits complete the nibbles of the other four.
func sixBits(start, nibbleShift int) func(int) Number {
	return func(group int) Number {
		if group < 4 {
			return number(0, Bits{start + group, 0, 6})
		}
		return number(0, Bits{8 + group, nibbleShift, 4}, Bits{start + group - 4, 6, 2})
	}
}
