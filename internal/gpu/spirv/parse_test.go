package spirv_test

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
)

// The words of these tests are numbers from the specification, not constants from the tables.
func module(order binary.AppendByteOrder, words ...uint32) (data []byte) {
	for _, w := range words {
		data = order.AppendUint32(data, w)
	}
	return data
}

var (
	header  = []uint32{0x07230203, 0x00010300, 0, 10, 0}
	uint64T = []uint32{4<<16 | 21, 1, 64, 0} // %1 = OpTypeInt 64 0
	// %2 = OpExtInstImport "GLSL.std.450"
	glsl = []uint32{6<<16 | 11, 2, 0x4c534c47, 0x6474732e, 0x3035342e, 0}
)

func TestParse(t *testing.T) {
	words := slices.Concat(header, uint64T, glsl, []uint32{5<<16 | 43, 1, 3, 7, 9})
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		m, err := spirv.Parse(module(order, words...))
		if err != nil {
			t.Fatal(err)
		}
		want := &spirv.Instruction{Op: spirv.OpConstant, Type: 1, Result: 3, Args: []uint32{7, 9}, Offset: 15}
		if diff := cmp.Diff(want, m.Def(3)); diff != "" || m.Def(4) != nil {
			t.Error(order, diff, m.Def(4))
		}
		if name, rest := spirv.String(m.Def(2).Args); name != "GLSL.std.450" || len(rest) > 0 || !slices.Equal(spirv.Words(name), glsl[2:]) {
			t.Errorf("%v: the name is %q, before %v", order, name, rest)
		}
		if !slices.Equal(m.Bytes(), module(binary.LittleEndian, words...)) {
			t.Errorf("%v: written as % x", order, m.Bytes())
		}
	}
}

func TestMalformedModules(t *testing.T) {
	file := func(words ...uint32) []byte { return module(binary.LittleEndian, words...) }
	body := func(words ...uint32) []byte { return file(slices.Concat(header, uint64T, glsl, words)...) }
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "word 0: not SPIR-V"},
		{[]byte("#version 450\n"), "word 0: not SPIR-V"},
		{file(header[:3]...), "word 3: the module ends in its header"},
		{append(file(header...), 0), "word 5: the module ends in the middle of a word"},
		{file(header[0], 0x00010700, 0, 1, 0), "word 1: the version is 0x10700"},
		{file(header[0], 0x00000100, 0, 1, 0), "word 1: the version is 0x100"},
		{file(header[0], header[1], 0, 1<<31, 0), "word 3: the bound on ids is 2147483648"},
		{body(1<<16 | 9), "word 15: unknown opcode 9"},
		{body(17), "word 15: OpCapability: its count of words is 0"},
		{body(9<<16|17, 1), "word 15: OpCapability: it has 9 words, but the module ends after 2"},
		{body(1<<16 | 17), "word 15: OpCapability: an operand is missing: Capability"},
		{body(3<<16|17, 1, 1), "word 15: OpCapability: 1 of its words are left over"},
		{body(2<<16|17, 999), "word 15: OpCapability: unknown Capability 999"},
		{body(1<<16 | 19), "word 15: OpTypeVoid: an operand is missing: IdResult"},
		{body(2<<16|19, 10), "word 15: OpTypeVoid: id %10 is not between 0 and the bound"},
		{body(2<<16|19, 1), "word 15: OpTypeVoid: id %1 is already defined, at word 5"},
		{body(3<<16|1, 5, 3), "word 15: OpUndef: its type %5 is not defined"},
		{body(3<<16|5, 7, 0), "word 15: OpName: id %7 is not defined"},
		{body(3<<16|5, 1, 0x41414141), "word 15: OpName: it ends in the middle of an operand: LiteralString"},
		{body(4<<16|43, 1, 3, 7), "word 15: OpConstant: it ends in the middle of an operand"},
		{body(4<<16|43, 2, 3, 7), "word 15: OpConstant: the type of its literal, %2, is not a number"},
		{body(3<<16|71, 1, 6), "word 15: OpDecorate: an operand is missing: LiteralInteger"},
		{body(6<<16|12, 1, 3, 1, 4, 1), "word 15: OpExtInst: %1 is not an imported set"},
		{body(6<<16|12, 1, 3, 2, 99, 1), "word 15: OpExtInst: GLSL.std.450 has no instruction 99"},
		{body(6<<16|12, 1, 3, 2, 26, 1), "word 15: OpExtInst: Pow takes 2 operands, not 1"},
		{body(5<<16|52, 1, 3, 52, 128), "word 15: OpSpecConstantOp: opcode 52 is not an operation on constants"},
		{body(1<<16 | 56), "word 15: OpFunctionEnd: no function has begun"},
		{body(5<<16|54, 1, 3, 0, 1), "word 15: OpFunction: the module ends before this function does"},
		{body(5<<16|54, 1, 3, 0, 1, 5<<16|54, 1, 4, 0, 1), "word 20: OpFunction: the function at word 15 has not ended"},
	} {
		_, err := spirv.Parse(c.data)
		if _, ok := errors.AsType[*spirv.Error](err); !ok || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
