// Package spirv reads and writes SPIR-V modules. It is all that the compiler and the executor share.
package spirv

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// magic is the first word of a module.
const magic = 0x07230203

// Version16 is how a header spells version 1.6, the latest that is read.
const Version16 = 0x010600

const headerWords = 5

// An ID names the result of an instruction. Zero is none.
type ID uint32

// An Instruction has its type and result, where its opcode has them, apart from its other operands.
type Instruction struct {
	Op           Op
	Type, Result ID
	Args         []uint32
	Offset       int // in words from the start of the file, if the instruction was parsed
}

// A Module is a header and instructions.
type Module struct {
	Version, Generator uint32
	Bound              ID // above every id
	Instructions       []Instruction

	defined []int32 // for each id, one more than the index of its instruction
}

// Def returns the instruction whose result is id, or nil. It needs a module from [Parse].
func (m *Module) Def(id ID) *Instruction {
	if uint64(id) >= uint64(len(m.defined)) || m.defined[id] == 0 {
		return nil
	}
	return &m.Instructions[m.defined[id]-1]
}

// MaxArgs is the most words that fit in an instruction beside its opcode, type and result.
const MaxArgs = 0xffff - 3

// Bytes returns the module as a little-endian file. No instruction may have over [MaxArgs] arguments.
func (m *Module) Bytes() []byte {
	words := []uint32{magic, m.Version, m.Generator, uint32(m.Bound), 0}
	for _, in := range m.Instructions {
		start := len(words)
		words = append(words, uint32(in.Op))
		for _, id := range []ID{in.Type, in.Result} {
			if id != 0 {
				words = append(words, uint32(id))
			}
		}
		words = append(words, in.Args...)
		words[start] |= uint32(len(words)-start) << 16
	}
	return bytesOf(words)
}

func bytesOf(words []uint32) []byte {
	data := make([]byte, 0, 4*len(words))
	for _, w := range words {
		data = binary.LittleEndian.AppendUint32(data, w)
	}
	return data
}

// Words returns the literal for a string.
func Words(s string) []uint32 {
	words := make([]uint32, len(s)/4+1)
	for i := range len(s) {
		words[i/4] |= uint32(s[i]) << (i % 4 * 8)
	}
	return words
}

// String returns the string that starts words, and the words after it.
func String(words []uint32) (s string, rest []uint32) {
	n := min(stringWords(words), len(words))
	text := bytesOf(words[:n])
	if end := slices.Index(text, 0); end >= 0 {
		text = text[:end]
	}
	return string(text), words[n:]
}

// stringWords returns the length of the string that starts words, which is more than theirs if it has no end.
func stringWords(words []uint32) int {
	for i, w := range words {
		if w&0xff == 0 || w&0xff00 == 0 || w&0xff0000 == 0 || w&0xff000000 == 0 {
			return i + 1
		}
	}
	return len(words) + 1
}

// An Error is a fault at a place in a module.
type Error struct {
	Offset  int // in words
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("word %d: %s", e.Offset, e.Message) }

// Errorf returns an [*Error] at in, whose message starts with the opcode.
func (in *Instruction) Errorf(format string, args ...any) error {
	return &Error{in.Offset, in.Op.String() + ": " + fmt.Sprintf(format, args...)}
}
