package gguf

import "fmt"

// A Type is one of ggml's tensor types.
type Type uint32

// The types that the code names.
const (
	F32   Type = 0
	F16   Type = 1
	Q8_0  Type = 8
	BF16  Type = 30
	MXFP4 Type = 39
	NVFP4 Type = 40
)

// A block is the unit in which a type is stored. It never spans two rows.
type block struct {
	name        string
	length      int64 // in elements
	size        int64 // in bytes
	scalesAhead int64 // the bytes of scales that come before the elements, if the two can be parted
}

var blocks = map[Type]block{
	F32: {"f32", 1, 4, 0}, F16: {"f16", 1, 2, 0}, BF16: {"bf16", 1, 2, 0}, 28: {"f64", 1, 8, 0},
	24: {"i8", 1, 1, 0}, 25: {"i16", 1, 2, 0}, 26: {"i32", 1, 4, 0}, 27: {"i64", 1, 8, 0},

	Q8_0: {"q8_0", 32, 34, 2}, MXFP4: {"mxfp4", 32, 17, 1}, NVFP4: {"nvfp4", 64, 36, 4},

	41: {"q1_0", 128, 18, 0}, 2: {"q4_0", 32, 18, 0}, 3: {"q4_1", 32, 20, 0},
	6: {"q5_0", 32, 22, 0}, 7: {"q5_1", 32, 24, 0}, 9: {"q8_1", 32, 36, 0},
	10: {"q2_k", 256, 84, 0}, 11: {"q3_k", 256, 110, 0}, 12: {"q4_k", 256, 144, 0},
	13: {"q5_k", 256, 176, 0}, 14: {"q6_k", 256, 210, 0}, 15: {"q8_k", 256, 292, 0},
	19: {"iq1_s", 256, 50, 0}, 29: {"iq1_m", 256, 56, 0},
	16: {"iq2_xxs", 256, 66, 0}, 17: {"iq2_xs", 256, 74, 0}, 22: {"iq2_s", 256, 82, 0},
	18: {"iq3_xxs", 256, 98, 0}, 21: {"iq3_s", 256, 110, 0},
	20: {"iq4_nl", 32, 18, 0}, 23: {"iq4_xs", 256, 136, 0},
	34: {"tq1_0", 256, 54, 0}, 35: {"tq2_0", 256, 66, 0},
}

// fileTypes are llama.cpp's numbers for the types and the mixes that are written.
var fileTypes = map[string]uint32{
	"f32": 0, "f16": 1, "bf16": 32, "q8_0": 7, "mxfp4": 38, "nvfp4": 39,
	"q4_0": 2, "q5_0": 8, "q5_1": 9, "q4_k": 14, "q4_k_m": 15, "q5_k": 16, "q5_k_m": 17, "q6_k": 18, "iq4_nl": 25, "iq4_xs": 30,
}

// TypeNamed returns the type whose String is name.
func TypeNamed(name string) (Type, bool) {
	for t, b := range blocks {
		if b.name == name {
			return t, true
		}
	}
	return 0, false
}

// String returns ggml's name in lower case, or one such as "type-43".
func (t Type) String() string {
	if b, known := blocks[t]; known {
		return b.name
	}
	return fmt.Sprintf("type-%d", uint32(t))
}

// BlockLen returns the number of elements in a block: 1 for a plain type, and 0 for one that is not known.
func (t Type) BlockLen() int64 { return blocks[t].length }

// Size returns the bytes of n elements, which must fill whole blocks of a known type.
func (t Type) Size(n int64) int64 { return n / blocks[t].length * blocks[t].size }

// FileType returns the value of [FileTypeKey] for a file that is mostly of a type or a mix, if that is one that is written.
func FileType(name string) (uint32, bool) {
	n, ok := fileTypes[name]
	return n, ok
}
