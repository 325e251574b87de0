package shader_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/shader"
)

func checkLanguage(t *testing.T, spv []byte, atLeast uint32) {
	t.Helper()
	report := make([]uint32, 256)
	push := binary.LittleEndian.AppendUint64(nil, shader.Binding{Binding: 2}.Address())
	program := load(t, spv, shader.Options{Spec: map[uint32]any{0: 5}})
	run(t, program, 1, append(push, 0, 0, 0, 0), narrow.Cast[byte](report), make([]byte, 256), make([]byte, 32))
	if report[0] < atLeast || report[1] != 0 {
		t.Errorf("of %d checks, those at lines %v fail", report[0], report[2:2+report[1]])
	}
}

func TestCompileLanguage(t *testing.T) {
	const path = "testdata/selfcheck.comp"
	source := sourceAt(t, path)
	source.Lines = true
	spv := spirvOf(t, source)
	checkLanguage(t, spv, 115)
	t.Run("peers", func(t *testing.T) {
		passesValidator(t, spv, "--scalar-block-layout")
		checkLanguage(t, glslang(t, path, "-DFOR_GLSLANG"), 95)
	})
}

func TestCompiledShadersGiveLavapipesResults(t *testing.T) {
	for name, want := range lavapipeDigests {
		if got := digest(runWords(t, spirvOf(t, sourceAt(t, "testdata/"+name+".comp")), shader.Dispatch{})); got != want {
			t.Errorf("%s: the digest is %s, want %s", name, got, want)
		}
	}
}

func TestCompileAutoBind(t *testing.T) {
	program, _, err := shader.Compile(shader.Source{AutoBind: true, Text: []byte(`#version 450
		buffer A { int a; }; layout(binding = 0) buffer B { int b; }; buffer C { int c; };
		void main() { a = 10; b = 20; c = 30; }`)}, shader.Options{})
	must(t, err)
	got := make([]int32, 3)
	run(t, program, 1, nil, narrow.Cast[byte](got[:1]), narrow.Cast[byte](got[1:2]), narrow.Cast[byte](got[2:]))
	if diff := cmp.Diff([]int32{20, 10, 30}, got); diff != "" {
		t.Error(diff)
	}
}

// What the executor ignores is checked in the module.
func TestCompileKeepsHints(t *testing.T) {
	spv := spirvOf(t, shader.Source{Text: []byte(`#version 450
		#extension GL_EXT_control_flow_attributes2 : require
		#extension GL_EXT_nonuniform_qualifier : require
		#extension GL_EXT_maximal_reconvergence : require
		#pragma use_variable_pointers
		layout(binding = 0) coherent buffer B { float x; int i; } b[];
		void main() [[maximally_reconverges]] {
			precise float y = b[0].x * b[1].x + 1;
			[[dont_unroll, max_iterations(7)]] for (; y < 9; y++) [[flatten]] if (y > 2) b[nonuniformEXT(b[0].i)].x = y;
		}`)})
	var found []string
	for _, in := range parsedModule(t, spv).Instructions {
		switch in.Op {
		case spirv.OpCapability:
			found = append(found, spirv.Capability(in.Args[0]).String())
		case spirv.OpExecutionMode:
			found = append(found, spirv.ExecutionMode(in.Args[1]).String())
		case spirv.OpDecorate:
			found = append(found, spirv.Decoration(in.Args[1]).String())
		case spirv.OpMemberDecorate:
			found = append(found, spirv.Decoration(in.Args[2]).String())
		case spirv.OpLoopMerge:
			found = append(found, spirv.LoopControl(in.Args[2]).String())
		case spirv.OpSelectionMerge:
			found = append(found, spirv.SelectionControl(in.Args[1]).String())
		}
	}
	for want := range strings.FieldsSeq("VariablePointers MaximallyReconvergesKHR NoContraction NonUniform Coherent DontUnroll|MaxIterations Flatten") {
		if !slices.Contains(found, want) {
			t.Errorf("%s is not among %v", want, found)
		}
	}
	t.Run("valid", func(t *testing.T) { passesValidator(t, spv) })
}

func declaresFloat16(t *testing.T, spv []byte) bool {
	return slices.ContainsFunc(parsedModule(t, spv).Instructions, func(in spirv.Instruction) bool {
		return in.Op == spirv.OpCapability && in.Args[0] == uint32(spirv.CapabilityFloat16)
	})
}

func TestCompileNeedsArithmeticOnlyToCompute(t *testing.T) {
	for body, want := range map[string]bool{
		"f = vec2(h); h = f16vec2(f);": false, "h += h;": true, "h.x = 1.0hf;": true, "f16vec2 copy = h;": true, "f.x = int(h.x);": true,
	} {
		spv := spirvOf(t, shader.Source{Text: []byte(`#version 450
			#extension GL_EXT_shader_explicit_arithmetic_types : require
			layout(binding = 0) buffer B { f16vec2 h; vec2 f; };
			void main() {` + body + "}")})
		if got := declaresFloat16(t, spv); got != want {
			t.Errorf("%s declares Float16: %v", body, got)
		}
		t.Run("valid", func(t *testing.T) { passesValidator(t, spv) })
	}
}

// The numbers of these instructions, and the indices, are also the ids of the halves around them.
func TestCompileTellsLiteralsFromSmallValues(t *testing.T) {
	var body strings.Builder
	for i := range 20 {
		fmt.Fprintf(&body, "f += fma(floor(float(h[%d])), exp(f), v[%d]); switch (n) { case %d: f = 0; }", i, 30+i, 30+i)
	}
	spv := spirvOf(t, shader.Source{Text: []byte(`#version 450
		#extension GL_EXT_shader_16bit_storage : require
		#extension GL_EXT_long_vector : require
		layout(binding = 0) buffer B { float f; int n; vector<float, 64> v; float16_t h[]; };
		void main() {` + body.String() + "}")})
	if declaresFloat16(t, spv) {
		t.Error("a shader that only widens halves declares Float16")
	}
	t.Run("valid", func(t *testing.T) { passesValidator(t, spv) })
}

func TestCompiledFaultHasItsLine(t *testing.T) {
	program, _, err := shader.Compile(shader.Source{Name: "a.comp", Text: []byte(`#version 450
		layout(binding = 0) buffer B { int x[]; };
		void main() {
			for (int i = 0; i < 9; x[++i]++)
				x[0] = i;
		}`)}, shader.Options{})
	must(t, err)
	err = program.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(make([]byte, 8))})
	if faults, _ := errors.AsType[shader.Faults](err); len(faults) != 1 || faults[0].File != "a.comp" || faults[0].Line != 4 {
		t.Errorf("got %v, want a fault at a.comp:4", err)
	}
}

func TestDiagnostics(t *testing.T) {
	_, _, err := shader.Source{Name: "a.comp", Text: []byte("\ufeff#version 450\r\nvoid main() {\r\n\t/* 世\x1b */ x = 1 / 0;\r\n}")}.SPIRV()
	const line = "\t/* 世\x1b */ x = 1 / 0;"
	got, _ := errors.AsType[shader.Diagnostics](err)
	if diff := cmp.Diff(shader.Diagnostics{
		{File: "a.comp", Line: 3, Column: 11, Message: "x is not declared", Text: line},
		{File: "a.comp", Line: 3, Column: 17, Warning: true, Message: "an integer division by zero is undefined", Text: line},
	}, got); diff != "" {
		t.Fatal(diff)
	}
	if want := "a.comp:3:11: error: x is not declared\n\t/* 世\ufffd */ x = 1 / 0;\n\t          ^"; got[0].String() != want {
		t.Errorf("got\n%v\nwant\n%s", got[0], want)
	}
	long := strings.Split(shader.Diagnostic{Column: 5001, Text: strings.Repeat("a", 5000) + "X" + strings.Repeat("b", 5000)}.String(), "\n")
	if len(long[1]) > 210 || strings.Index(long[1], "X") != strings.Index(long[2], "^") {
		t.Errorf("a long line is shown as %q", long)
	}
}
