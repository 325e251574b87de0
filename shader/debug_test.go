package shader_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/shader"
)

// withBody returns a shader of 8 invocations whose statements start on line 100. In them, one is 1 and cannot be folded.
func withBody(statements string) string {
	return `#version 450
		#extension GL_EXT_debug_printf : require
		#extension GL_EXT_shader_explicit_arithmetic_types : require
		#extension GL_EXT_shader_subgroup_extended_types_float16 : require
		#extension GL_EXT_shader_atomic_float : require
		#extension GL_EXT_float_e4m3 : require
		#extension GL_EXT_bfloat16 : require
		#extension GL_EXT_buffer_reference2 : require
		#extension GL_KHR_shader_subgroup_arithmetic : require
		#extension GL_KHR_cooperative_matrix : require
		#extension GL_KHR_memory_scope_semantics : require
		#define MATRIX(T, Use) coopmat<T, gl_ScopeSubgroup, 8, 8, gl_MatrixUse##Use>
		layout(local_size_x = 8) in;
		layout(binding = 0) buffer Y { float y[]; };
		layout(buffer_reference, buffer_reference_align = 16) buffer Far { float z; };
		layout(push_constant) uniform P { Far far; float one; };
		shared float tile[2][8];
		struct Pair { int n; vec2 v; };
		float halve(float x, out int calls) { calls = 1; return x / 2; }
		void main() { uint i = gl_GlobalInvocationID.x;
		#line 100
		` + statements + "\n}"
}

func debugged(t *testing.T, p *shader.Program, d shader.Dispatch) ([]float32, error) {
	y := make([]float32, 256)
	d.Groups[0], d.Buffers, d.Values = max(d.Groups[0], 1), bind(narrow.Cast[byte](y)), map[string]any{"one": 1, "far": shader.Binding{}}
	return y, p.Run(t.Context(), d)
}

func textsOf(log *shader.Log) (texts []string) {
	for _, line := range log.Lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func TestPrintf(t *testing.T) {
	source := withBody(`if (i == 3) {
		debugPrintfEXT("%d %i %u %5.2f|%-4d|%04x %e %g %a 100%%\n", -3, i, -1, 1.005 * one, 7, 171, 1234.5, 1234567.0, 1.5);
		debugPrintfEXT("%v3f; %1.1v2f; %lu %lx", vec3(1, 2, 3), f16vec2(one), uint64_t(1) << 40, int64_t(-1));
		debugPrintfEXT("%f %g %x %f \"%d\" %d", floate4m3_t(one * 0.3), bfloat16_t(one * 0.1), float16_t(one), -1 / (one - 1), one > 0);
		debugPrintfEXT("%c %s %lv2u %d", 65, one > 0, u64vec2(1, 2), 7);
	}`)
	want := []string{"-3 3 4294967295  1.00|7   |00ab 1.234500e+03 1.23457e+06 0x1.8p+0 100%",
		"1.000000, 2.000000, 3.000000; 1.0, 1.0; 1099511627776 ffffffffffffffff", `0.312500 0.100098 3c00 -inf "1" %d`, "A true 1, 2 7"}
	check := func(t *testing.T, p *shader.Program) {
		var log shader.Log
		_, err := debugged(t, p, shader.Dispatch{Log: &log})
		if must(t, err); !slices.Equal(textsOf(&log), want) || log.Lines[0].Invocation != [3]uint32{3} {
			t.Errorf("got %q, want %q", log.Lines, want)
		}
	}
	check(t, programOf(t, source, shader.Options{}))
	t.Run("glslang", func(t *testing.T) {
		check(t, load(t, glslang(t, tempFile(t, "k.comp", []byte(source))), shader.Options{}))
	})
}

func TestLogDoesNotDependOnWorkers(t *testing.T) {
	p := programOf(t, withBody(`if (i % 1000 == 0) { debugPrintfEXT("a%d", i); debugPrintfEXT("b%d", i); }`), shader.Options{})
	var want []string
	for i := range 25 {
		want = append(want, fmt.Sprint("a", 1000*i), fmt.Sprint("b", 1000*i))
	}
	for _, workers := range []int{1, 2, 5} {
		log := shader.Log{Limit: len(want)}
		_, err := debugged(t, p, shader.Dispatch{Groups: [3]int{20_000}, Workers: workers, Log: &log})
		if must(t, err); !slices.Equal(textsOf(&log), want) || !log.Truncated {
			t.Errorf("%d workers give %q, truncated %v", workers, textsOf(&log), log.Truncated)
		}
	}
}

func TestLimitKeepsTheFirstLines(t *testing.T) {
	p := programOf(t, withBody(`for (int k = 0; k < 3; k++) if (i % 8 == 0) debugPrintfEXT("%d.%d", i / 8, k);`), shader.Options{})
	const groups = 600
	var all []string
	for i := range 3 * groups {
		all = append(all, fmt.Sprint(i/3, ".", i%3))
	}
	for _, limit := range []int{1, 4, 700, len(all) - 1, len(all)} {
		for _, workers := range []int{1, 3} {
			log := shader.Log{Limit: limit}
			_, err := debugged(t, p, shader.Dispatch{Groups: [3]int{groups}, Workers: workers, Log: &log})
			if must(t, err); !slices.Equal(textsOf(&log), all[:limit]) || log.Truncated != (limit < len(all)) {
				t.Errorf("limit %d, %d workers: got %.200s, truncated %v", limit, workers, fmt.Sprint(textsOf(&log)), log.Truncated)
			}
		}
	}
}

func TestTrace(t *testing.T) {
	p := programOf(t, withBody(`Pair pair = Pair(1, vec2(i, 0.5));
		for (int k = 0; k < 1; k++)
			pair.v[k] = halve(pair.v.x, pair.n);
		atomicAdd(y[i], pair.v.x);`), shader.Options{})
	var log shader.Log
	_, err := debugged(t, p, shader.Dispatch{Groups: [3]int{3}, Trace: &[3]uint32{21}, Log: &log})
	must(t, err)
	want := []string{"i = 21", "pair = (n: 1, v: (21, 0.5))", "k = 0", "the condition is true", "call halve(x = 21, calls = 0)", "calls = 1", "return 10.5",
		"pair.n = 1", "pair.v[0] = 10.5", "k = 1", "the condition is false", "y[21] = 10.5"}
	if !slices.Equal(textsOf(&log), want) || log.Lines[len(want)-1].Line != 103 {
		t.Errorf("got %q", log.Lines)
	}
	_, err = debugged(t, p, shader.Dispatch{Trace: &[3]uint32{8}, Log: &log})
	failsWith(t, err, "the dispatch has 8 along x")
}

func TestTraceShowsJumps(t *testing.T) {
	source := withBody(`for (uint k = i; ; k++) {
			switch (k) {
			case 0:
				continue;
			case 1:
				break;
			default:
				y[i] = 1;
			}
			if (k >= 2)
				break;
		}
		if (one > 0)
			return;
		y[i] = 2;`)
	check := func(t *testing.T, p *shader.Program) {
		var log shader.Log
		_, err := debugged(t, p, shader.Dispatch{Trace: &[3]uint32{}, Log: &log})
		must(t, err)
		var got []string
		for _, line := range log.Lines {
			if !strings.Contains(line.Text, " ") {
				got = append(got, fmt.Sprint(line.Line, " ", line.Text))
			}
		}
		if want := []string{"103 continue", "105 break", "110 break", "113 return"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	check(t, programOf(t, source, shader.Options{}))
}

// oneFault checks that a shader has one fault, on line 100, or none if want is empty.
func oneFault(t *testing.T, statement string, d shader.Dispatch, want string) {
	t.Helper()
	_, err := debugged(t, programOf(t, withBody(statement), shader.Options{SubgroupSize: 8}), d)
	faults, _ := errors.AsType[shader.Faults](err)
	if want == "" && err == nil {
		return
	}
	if len(faults) != 1 || faults[0].Line != 100 || fmt.Sprintf("%s %d %s", faults[0].Kind, faults[0].Invocation[0], faults[0].Message) != want {
		t.Errorf("%s\n got %v\nwant %s", statement, err, want)
	}
}

func TestTraps(t *testing.T) {
	const all = shader.TrapNaN | shader.TrapInf | shader.TrapOverflow
	for _, c := range []struct {
		traps           shader.Traps
		statement, want string
	}{
		{all, "y[i] = exp(float16_t(2 * i));", "overflow 6 overflow: exp(12) gives +Inf in f16"},
		{shader.TrapInf, "y[i] = float16_t(i) * 16384.0hf;", "inf 4 Inf: 4 * 16384 gives +Inf in f16"},
		{all, "y[i] = one / (3 - int(i));", "inf 3 Inf: 1 / 0 gives +Inf in f32"},
		{shader.TrapOverflow, "y[i] = one / (3 - int(i)) + log(one - 1);", ""},
		{shader.TrapNaN, "float x = one / i; y[i] = x - x;", "nan 0 NaN: +Inf - +Inf gives NaN in f32"},
		{all, "y[i] = float(sqrt(double(2 - int(i))));", "nan 3 NaN: sqrt(-1) gives NaN in f64"},
		{shader.TrapNaN, "y[i] = floate4m3_t(100.0 * i);", "nan 5 NaN: converting f32 500 gives NaN in e4m3fn"},
		{all, "floate4m3_t q; saturatedConvertEXT(q, 112.0 * i); y[i] = q;", "overflow 5 overflow: converting f32 560 gives 448 in e4m3fn"},
		{all, "y[i] = subgroupAdd(float16_t(i * 4096));", "overflow 0 overflow: a subgroup's sum of magnitudes up to 28672 gives +Inf in f16"},
		{all, "atomicAdd(y[0], 1e38 * one);", "overflow 3 overflow: 3e+38 + 1e+38 gives +Inf in f32"},
		{all, "y[i] = coopMatMulAdd(MATRIX(float, A)(1e30), MATRIX(float, B)(1e10), MATRIX(float, Accumulator)(0))[0];",
			"overflow 0 overflow: a product of matrices with magnitudes up to 1e+30 and 1e+10, added to 0, gives +Inf in f32"},
		{all, "float big = 1e30 * one, inf = uintBitsToFloat(0x7f800000); y[i] = (i > 9 ? big * big : exp(-inf)) + inf + refract(0.1, one, 3.0);", ""},
	} {
		oneFault(t, c.statement, shader.Dispatch{Trap: c.traps}, c.want)
		oneFault(t, c.statement, shader.Dispatch{}, "")
	}
}

func TestCheckFindsWhatDiffersBetweenDevices(t *testing.T) {
	const loadMatrix = "MATRIX(float, A) a; coopMatLoad(a, y, %s, gl_CooperativeMatrixLayoutRowMajor);"
	for statement, want := range map[string]string{
		"y[i] = 7u / (i - 2);":                           "undefined 2 division by zero: 7 / 0",
		"y[i] = float(int64_t(7) % int64_t(i));":         "undefined 0 division by zero: 7 % 0",
		"y[i] = int(i << 31) / -1;":                      "undefined 1 division overflows: -2147483648 / -1",
		"y[i] = uint8_t(1) << (i + 2);":                  "undefined 6 shift past the width: u8 is shifted by 8",
		"y[i] = bitfieldExtract(i, int(i), 30);":         "undefined 3 bit field past the width: 30 bits at offset 3 of u32",
		"y[i] = int8_t(one * i * 32);":                   "undefined 4 float beyond its integer: f32 128 is converted to i8",
		"y[i] = uint(0.5 - i);":                          "undefined 2 float beyond its integer: f32 -1.5 is converted to u32",
		"y[i] = (vec4(1, 2, 3, 4) * one)[i];":            "undefined 4 index out of range: element 4 of 4",
		"y[i] = (vec4(1, 2, 3, 4) * one)[i / 2];":        "",
		"tile[0][i + 1] = 1;":                            "undefined 7 index out of range: element 8 of 8",
		"Far(uint64_t(far) + 4 * i).z = 1;":              "undefined 1 misaligned: the offset of an access by a buffer reference is 4 bytes, and must be a multiple of 16",
		fmt.Sprintf(loadMatrix, "2, 8"):                  "undefined 0 misaligned: the offset of a cooperative matrix is 8 bytes, and must be a multiple of 16",
		fmt.Sprintf(loadMatrix, "4, 9"):                  "undefined 0 misaligned: the stride of a cooperative matrix is 36 bytes, and must be a multiple of 16",
		fmt.Sprintf(loadMatrix, "4, 12"):                 "",
		"y[i] = mix(0u, 7u / i + (1u << i - 1), i > 0);": "",
	} {
		oneFault(t, statement, shader.Dispatch{Check: true}, want)
	}
}

func TestCheckSeesOneBufferUnderTwoBindings(t *testing.T) {
	p := programOf(t, `#version 450
		layout(local_size_x = 2) in;
		layout(binding = 0) buffer X { float x[]; };
		layout(binding = 1) buffer Y { float y[]; };
		void main() { y[gl_LocalInvocationIndex] = x[1 - gl_LocalInvocationIndex]; }`, shader.Options{})
	both := make([]byte, 8)
	failsWith(t, p.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(both, both), Check: true}), "data race")
}

// patched returns a shader with one more instruction, which f makes from the first that has an opcode and puts before it.
func patched(t *testing.T, source string, op spirv.Op, f func(*spirv.Module, spirv.Instruction) spirv.Instruction) []byte {
	spv, _, err := shader.Source{Text: []byte(source)}.SPIRV()
	must(t, err)
	m, err := spirv.Parse(spv)
	must(t, err)
	i := slices.IndexFunc(m.Instructions, func(in spirv.Instruction) bool { return in.Op == op })
	added := f(m, m.Instructions[i])
	m.Instructions = slices.Insert(m.Instructions, i, added)
	return m.Bytes()
}

func TestFlushingReachesEverySum(t *testing.T) {
	source := withBody(`float tiny = uintBitsToFloat(0x400000), least = uintBitsToFloat(0x800000);
		y[i] = subgroupAdd(tiny);
		y[8 + i] = subgroupInclusiveAdd(i == 0 ? 1.5 * least : -least);
		atomicAdd(y[16], tiny);
		y[24 + i] = coopMatMulAdd(MATRIX(float, A)(tiny), MATRIX(float, B)(4), MATRIX(float, Accumulator)(0))[0];
		y[32 + i] = coopMatMulAdd(MATRIX(float, A)(least), MATRIX(float, B)(0.0625), MATRIX(float, Accumulator)(0))[0];`)
	for mode, flushes := range map[spirv.ExecutionMode]bool{spirv.ExecutionModeDenormFlushToZero: true, spirv.ExecutionModeDenormPreserve: false} {
		spv := patched(t, source, spirv.OpExecutionMode, func(_ *spirv.Module, in spirv.Instruction) spirv.Instruction {
			return spirv.Instruction{Op: in.Op, Args: []uint32{in.Args[0], uint32(mode), 32}}
		})
		y, err := debugged(t, load(t, spv, shader.Options{SubgroupSize: 8}), shader.Dispatch{})
		must(t, err)
		for _, i := range []int{0, 9, 16, 24, 32} {
			if (y[i] == 0) != flushes {
				t.Errorf("under %v, y[%d] is %g", mode, i, y[i])
			}
		}
	}
}

func TestPointerStrideIsIgnoredInPlainSharedMemory(t *testing.T) {
	source := strings.Replace(withBody("tile[0][i] = i + 1; barrier(); y[i] = tile[0][2];"), "\n", "\n#pragma use_variable_pointers\n", 1)
	spv := patched(t, source, spirv.OpDecorate, func(m *spirv.Module, _ spirv.Instruction) spirv.Instruction {
		// The last chain into the tile becomes one that steps two floats on from the pointer of the first.
		var chains []*spirv.Instruction
		for i, in := range m.Instructions {
			if in.Op == spirv.OpAccessChain && spirv.StorageClass(m.Def(in.Type).Args[0]) == spirv.StorageClassWorkgroup {
				chains = append(chains, &m.Instructions[i])
			}
		}
		chains[1].Op, chains[1].Args = spirv.OpPtrAccessChain, []uint32{uint32(chains[0].Result), chains[1].Args[2]}
		return spirv.Instruction{Op: spirv.OpDecorate, Args: []uint32{uint32(chains[0].Type), uint32(spirv.DecorationArrayStride), 8}}
	})
	y, err := debugged(t, load(t, spv, shader.Options{}), shader.Dispatch{})
	if must(t, err); !slices.Equal(y[:6], []float32{3, 4, 5, 6, 7, 8}) {
		t.Errorf("got %v", y[:6])
	}
}
