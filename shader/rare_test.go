package shader_test

import (
	"errors"
	"math"
	"path/filepath"
	"testing"

	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/shader"
)

// The results follow from the SPIR-V specification or, where that leaves them open, from the package's documentation.
func TestRareInstructions(t *testing.T) {
	bits := func(x float32) int32 { return int32(math.Float32bits(x)) }
	rows := []struct {
		name string
		want [2]int32
	}{
		{"VectorInsertDynamic", [2]int32{7, 5}},
		{"CompositeInsert", [2]int32{7, 4}},
		{"FOrdNotEqual", [2]int32{0, 1}},
		{"FUnordEqual", [2]int32{1, 0}},
		{"NClamp", [2]int32{-5, 1}},
		{"Modf", [2]int32{10, 8}},
		{"Frexp's significand", [2]int32{bits(-5.5 / 8), bits(-4.5 / 8)}},
		{"Frexp's exponent", [2]int32{3, 3}},
		{"ConvertFToS", [2]int32{0, math.MaxInt32}},
		{"ConvertFToU", [2]int32{0, -1}},
		{"SDiv", [2]int32{-1, 32}},
		{"PtrEqual", [2]int32{0, 1}},
		{"PtrNotEqual", [2]int32{1, 0}},
		{"PtrDiff", [2]int32{-1, 0}},
		{"AtomicIIncrement", [2]int32{0, 1}},
		{"a variable pointer to shared memory", [2]int32{5, 7}},
		{"AtomicIDecrement", [2]int32{2, 1}},
		{"the first swapped phi", [2]int32{7, 5}},
		{"the second swapped phi", [2]int32{5, 7}},
	}
	p := load(t, module(t, "rare"), shader.Options{})
	for _, check := range []bool{false, true} {
		got := make([]int32, 1+2*len(rows))
		must(t, butUndefined(p.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(bytesOf(got...)), Check: check})))
		for i, row := range rows {
			if pair := [2]int32(got[1+2*i:]); pair != row.want {
				t.Errorf("with check %v, %s gives %d, want %d", check, row.name, pair, row.want)
			}
		}
	}
}

func onlyFault(t *testing.T, err error) shader.Fault {
	t.Helper()
	faults, _ := errors.AsType[shader.Faults](err)
	if len(faults) != 1 {
		t.Fatalf("got %v, want one fault", err)
	}
	return faults[0]
}

func TestUnreachableCode(t *testing.T) {
	m, err := spirv.Parse(module(t, "rare"))
	must(t, err)
	m.Instructions[indexOf(m, spirv.OpSwitch)].Args[3]++ // the high word of the second invocation's case
	err = load(t, m.Bytes(), shader.Options{}).Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(make([]byte, 256))})
	if f := onlyFault(t, err); f.Kind != shader.Unreachable || f.Invocation[0] != 1 || f.Word != m.Instructions[indexOf(m, spirv.OpUnreachable)].Offset {
		t.Errorf("got %v", f)
	}
}

func TestLinesOfNonSemanticDebugInfo(t *testing.T) {
	path := filepath.Join("testdata", "example.comp")
	p := load(t, glslang(t, path, "-gV"), shader.Options{})
	err := p.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(make([]byte, 8), make([]byte, 1)), Push: make([]byte, 4)})
	if f := onlyFault(t, err); f.File != path || f.Line != 12 {
		t.Errorf("got %v", f)
	}
}

func TestAccessToNoBuffer(t *testing.T) {
	for want, address := range map[string]uint64{
		"out of bounds: 4-byte read at address 0x48, which is in no buffer": 0x40,
		"out of bounds: 4-byte read in binding 9, which has no buffer":      shader.Binding{Binding: 9}.Address(),
	} {
		p := load(t, module(t, "features"), scene(1, 1))
		err := p.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(make([]byte, 4)), Push: bytesOf(address)})
		if f := onlyFault(t, err); f.Message != want {
			t.Errorf("got %q, want %q", f.Message, want)
		}
	}
}
