package spirv

import (
	"encoding/binary"
	"fmt"
)

// The limits on a module. That on ids is the specification's own.
const (
	MaxBytes = 64 << 20
	MaxBound = 4_194_303
)

func byteOrder(data []byte) binary.ByteOrder {
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) >= 4 && order.Uint32(data) == magic {
			return order
		}
	}
	return nil
}

// Parse reads a module of SPIR-V 1.0 to 1.6. Every error is an [*Error].
//
// It checks that each instruction has the operands of the grammar, that each id is defined once,
// and that each function ends. It checks neither types nor the order of instructions.
func Parse(data []byte) (*Module, error) {
	words, err := wordsOf(data)
	if err != nil {
		return nil, err
	}
	m := &Module{Version: words[1], Generator: words[2], Bound: ID(words[3])}
	if m.Version&^0xff00 != Version16&^0xff00 || m.Version > Version16 {
		return nil, &Error{1, fmt.Sprintf("the version is %#x; SPIR-V 1.0 to 1.6 can be read", m.Version)}
	}
	if m.Bound > MaxBound {
		return nil, &Error{3, fmt.Sprintf("the bound on ids is %d; the limit is %d", m.Bound, MaxBound)}
	}
	for offset := headerWords; offset < len(words); offset += int(words[offset] >> 16) {
		if err := m.add(words[offset:], offset); err != nil {
			return nil, err
		}
	}
	if err := m.checkOperands(); err != nil {
		return nil, err
	}
	return m, nil
}

func wordsOf(data []byte) ([]uint32, error) {
	order := byteOrder(data)
	switch {
	case order == nil:
		return nil, &Error{0, fmt.Sprintf("not SPIR-V: it does not start with the magic number %#08x", magic)}
	case len(data) > MaxBytes:
		return nil, &Error{MaxBytes / 4, fmt.Sprintf("the module is over the limit of %d MiB", MaxBytes>>20)}
	case len(data)%4 != 0:
		return nil, &Error{len(data) / 4, "the module ends in the middle of a word"}
	case len(data) < 4*headerWords:
		return nil, &Error{len(data) / 4, "the module ends in its header"}
	}
	words := make([]uint32, len(data)/4)
	for i := range words {
		words[i] = order.Uint32(data[4*i:])
	}
	return words, nil
}

// add appends the instruction that starts words.
func (m *Module) add(words []uint32, offset int) error {
	in, length := Instruction{Op: Op(words[0]), Offset: offset}, int(words[0]>>16)
	e := opcodes.find(uint32(in.Op))
	switch {
	case e == nil:
		return &Error{offset, fmt.Sprintf("unknown opcode %d", in.Op)}
	case length == 0:
		return in.Errorf("its count of words is 0")
	case length > len(words):
		return in.Errorf("it has %d words, but the module ends after %d", length, len(words))
	}
	in.Args = words[1:length:length]
	slots := e.slots
	for _, field := range []struct {
		kind Kind
		id   *ID
	}{{KindIdResultType, &in.Type}, {KindIdResult, &in.Result}} {
		var present bool
		if slots, present = take(slots, field.kind); !present {
			continue
		}
		if len(in.Args) == 0 {
			return in.Errorf("an operand is missing: %v", field.kind)
		}
		if *field.id, in.Args = ID(in.Args[0]), in.Args[1:]; *field.id == 0 || *field.id >= m.Bound {
			return in.Errorf("id %%%d is not between 0 and the bound, %d", *field.id, m.Bound)
		}
	}
	if first := m.Def(in.Result); first != nil {
		return in.Errorf("id %%%d is already defined, at word %d", in.Result, first.Offset)
	}
	m.Instructions = append(m.Instructions, in)
	if in.Result != 0 {
		m.defined = append(m.defined, make([]int32, max(0, int(in.Result)+1-len(m.defined)))...)
		m.defined[in.Result] = int32(len(m.Instructions))
	}
	return nil
}

func (m *Module) checkOperands() error {
	var function *Instruction
	r := operandReader{module: m}
	for i := range m.Instructions {
		in := &m.Instructions[i]
		if err := r.read(in); err != nil {
			return err
		}
		if in.Type != 0 && m.Def(in.Type) == nil {
			return in.Errorf("its type %%%d is not defined", in.Type)
		}
		for _, o := range r.operands {
			if o.Kind.Category() == CategoryID && m.Def(ID(o.Words[0])) == nil {
				return in.Errorf("id %%%d is not defined; is the module cut short?", o.Words[0])
			}
		}
		switch {
		case in.Op == OpFunction && function == nil:
			function = in
		case in.Op == OpFunction:
			return in.Errorf("the function at word %d has not ended", function.Offset)
		case in.Op == OpFunctionEnd && function == nil:
			return in.Errorf("no function has begun")
		case in.Op == OpFunctionEnd:
			function = nil
		}
	}
	if function != nil {
		return function.Errorf("the module ends before this function does")
	}
	return nil
}
