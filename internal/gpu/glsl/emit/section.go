package emit

import (
	"encoding/binary"
	"slices"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// A section is instructions as the file has them. That takes a fifth of the memory of a []spirv.Instruction,
// and the garbage collector need not read it.
type section []byte

// grow makes room by doubling. The quarter that append adds would copy a long section four times over.
func (s *section) grow(bytes int) {
	if len(*s)+bytes > cap(*s) {
		*s = slices.Grow(*s, len(*s)+bytes)
	}
}

func (s *section) join(other section) {
	s.grow(len(other))
	*s = append(*s, other...)
}

// add appends an instruction to a section, and returns its result.
func (e *emitter) add(s *section, op spirv.Op, typ, result id, args ...uint32) id {
	head := append(make([]uint32, 0, 3), uint32(op), typ, result)
	head = slices.DeleteFunc(head, func(word uint32) bool { return word == 0 })
	words := len(head) + len(args)
	if e.words += words; len(args) > spirv.MaxArgs || e.bound > spirv.MaxBound || e.words > spirv.MaxBytes/4 {
		e.log.Fatalf(e.at, "the module is too large: SPIR-V allows %d operands in an instruction, and narrow %d MiB in all", spirv.MaxArgs, spirv.MaxBytes>>20)
	}
	head[0] |= uint32(words) << 16
	s.grow(4 * words)
	*s = appendWords(appendWords(*s, head), args)
	if s != &e.names && s != &e.decorations {
		e.small.note(op, typ, result, args)
	}
	return result
}

func appendWords(data []byte, words []uint32) []byte {
	for _, word := range words {
		data = binary.LittleEndian.AppendUint32(data, word)
	}
	return data
}
