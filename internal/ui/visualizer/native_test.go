package visualizer

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// The types of testdata/lookalikes.h, with the formats that their libraries document.
const lookalikes = `
f16 1 onnxruntime::MLFloat16 Ort::Float16_t c10::Half Eigen::half half::binary16::f16 __half __half_raw
f16 2 __half2 __half2_raw
bf16 1 onnxruntime::BFloat16 Ort::BFloat16_t c10::BFloat16 Eigen::bfloat16 half::bfloat::bf16
bf16 1 __nv_bfloat16 __nv_bfloat16_raw hip_bfloat16 __hip_bfloat16 __hip_bfloat16_raw
bf16 2 __nv_bfloat162 __nv_bfloat162_raw __hip_bfloat162 __hip_bfloat162_raw
e4m3fn 1 onnxruntime::Float8E4M3FN Ort::Float8E4M3FN_t c10::Float8_e4m3fn __nv_fp8_e4m3 __hip_fp8_e4m3
e4m3fn 2 __nv_fp8x2_e4m3 __hip_fp8x2_e4m3
e4m3fn 4 __nv_fp8x4_e4m3 __hip_fp8x4_e4m3
e4m3fnuz 1 onnxruntime::Float8E4M3FNUZ Ort::Float8E4M3FNUZ_t c10::Float8_e4m3fnuz __hip_fp8_e4m3_fnuz
e4m3fnuz 2 __hip_fp8x2_e4m3_fnuz
e4m3fnuz 4 __hip_fp8x4_e4m3_fnuz
e5m2 1 onnxruntime::Float8E5M2 Ort::Float8E5M2_t c10::Float8_e5m2 __nv_fp8_e5m2 __hip_fp8_e5m2
e5m2 2 __nv_fp8x2_e5m2 __hip_fp8x2_e5m2
e5m2 4 __nv_fp8x4_e5m2 __hip_fp8x4_e5m2
e5m2fnuz 1 onnxruntime::Float8E5M2FNUZ Ort::Float8E5M2FNUZ_t c10::Float8_e5m2fnuz __hip_fp8_e5m2_fnuz
e5m2fnuz 2 __hip_fp8x2_e5m2_fnuz
e5m2fnuz 4 __hip_fp8x4_e5m2_fnuz
e8m0 1 onnxruntime::Float8E8M0 c10::Float8_e8m0fnu __nv_fp8_e8m0
e8m0 2 __nv_fp8x2_e8m0
e8m0 4 __nv_fp8x4_e8m0
e2m3 1 onnxruntime::Float6E2M3 __nv_fp6_e2m3 __hip_fp6_e2m3
e2m3 2 __nv_fp6x2_e2m3 __hip_fp6x2_e2m3
e2m3 4 __nv_fp6x4_e2m3 __hip_fp6x4_e2m3
e3m2 1 onnxruntime::Float6E3M2 __nv_fp6_e3m2 __hip_fp6_e3m2
e3m2 2 __nv_fp6x2_e3m2 __hip_fp6x2_e3m2
e3m2 4 __nv_fp6x4_e3m2 __hip_fp6x4_e3m2
e2m1 1 __nv_fp4_e2m1 __hip_fp4_e2m1
e2m1 2 onnxruntime::Float4E2M1x2 c10::Float4_e2m1fn_x2 __nv_fp4x2_e2m1 __hip_fp4x2_e2m1
e2m1 4 __nv_fp4x4_e2m1 __hip_fp4x4_e2m1
f16 1 cutlass::half_t
bf16 1 cutlass::bfloat16_t ggml_bf16_t
tf32 1 cutlass::tfloat32_t
e4m3fn 1 cutlass::float_e4m3_t
e5m2 1 cutlass::float_e5m2_t
ue4m3 1 cutlass::float_ue4m3_t
e8m0 1 cutlass::float_ue8m0_t
e2m3 1 cutlass::float_e2m3_t
e3m2 1 cutlass::float_e3m2_t
e2m1 1 cutlass::float_e2m1_t
e2m1 16 own::Packed<short,4>
e4m3b11fnuz 1 own::B11
ue4m3 1 own::Scale
mxint8 1 own::Fixed
tf32 1 own::Tf32
f32 1 own::Single
e4m3ieee 1 own::Größe
e3m4 1 own::Nested`

var ownNativeTypes = []string{
	"own::Packed<short, 4>=e2m1x16", "own::B11=e4m3b11fnuz", "own::Scale=ue4m3:bits", "own::Fixed=mxint8:bits",
	"own::Tf32=tf32", "own::Single=f32", "own::Größe=e4m3ieee:maß", "own::Nested=e3m4:raw.bits",
}

func TestEveryBuiltinHasALookalike(t *testing.T) {
	for _, builtin := range nativeTypes() {
		if !slices.Contains(strings.Fields(lookalikes), builtin.Name) {
			t.Errorf("%s is not tested", builtin.Name)
		}
	}
}

// compile builds a C++ program with debugging information.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	path := save(t, "program.cpp", source)
	program := strings.TrimSuffix(path, ".cpp")
	output(t, "g++", append([]string{"-std=c++17", "-g", "-w", "-I", "testdata", "-o", program, path}, flags...)...)
	return program
}

// arraysProgram returns a program that calls stop once each subject i has its words in the array a<i>.
func arraysProgram(includes string, list []subject) string {
	var arrays, fills strings.Builder
	for i, s := range list {
		fmt.Fprintf(&arrays, "%s a%d[%d];\n", s.name, i, len(s.words))
		for j, word := range s.words {
			fmt.Fprintf(&fills, "fill(&a%d[%d], %#x, %d);\n", i, j, word, (s.count*s.stride()+7)/8)
		}
	}
	return fmt.Sprintf("#include <cstring>\n%s\n%s"+
		"void fill(void *to, unsigned long long word, int size) { std::memcpy(to, &word, size); }\n"+
		"void stop() {}\nint main() {\n%sstop();\n}\n", includes, &arrays, &fills)
}

// inGDB stops a program in the function stop, goes up to its caller and runs commands.
func inGDB(t *testing.T, program, stop string, own []string, commands ...string) string {
	t.Helper()
	script := save(t, "narrow_gdb.py", generate(t, "gdb", own...))
	start := []string{"source " + script, "source " + script, "break " + stop, "run", "up"}
	return output(t, "gdb", "-nx", "-batch", "-x", save(t, "commands", strings.Join(append(start, commands...), "\n")), program)
}

func inLLDB(t *testing.T, program, stop string, own []string, commands ...string) string {
	t.Helper()
	load := "command script import --allow-reload " + save(t, "narrow_lldb.py", generate(t, "lldb", own...))
	args := []string{"--no-lldbinit", "--batch", program}
	for _, command := range append([]string{"settings set target.disable-aslr false", load, load, "b " + stop, "run", "up"}, commands...) {
		args = append(args, "-o", command)
	}
	return output(t, "lldb", args...)
}

func checkInGDB(t *testing.T, program string, list []subject) {
	t.Helper()
	commands := []string{"set print narrow-rows on", "set print pretty on", `echo ----\n`}
	for i, s := range list {
		for j := range s.words {
			commands = append(commands, fmt.Sprintf("print a%d[%d]", i, j))
		}
	}
	out := inGDB(t, program, "stop", ownNativeTypes, append(commands, `echo ----\n`)...)
	punctuation := regexp.MustCompile(`(?m)^\$\d+ = | = \{$|,$|^\}\n|^  value = .*\n|\(0x8000000000000\)`)
	compare(t, punctuation.ReplaceAllString(out, ""), list, sameNumbers)
}

func checkInLLDB(t *testing.T, program string, list []subject) {
	t.Helper()
	out := inLLDB(t, program, "stop", ownNativeTypes, "command script import testdata/expand.py", fmt.Sprintf("script expand.arrays(lldb.target, %d)", len(list)))
	compare(t, out, list, sameNumbers)
}

func TestCodesInGDBAndLLDB(t *testing.T) {
	t.Parallel()
	list := subjects(t, lookalikes)
	program := compile(t, arraysProgram(`#include "lookalikes.h"`, list))
	t.Run("gdb", func(t *testing.T) { checkInGDB(t, program, list) })
	t.Run("lldb", func(t *testing.T) { checkInLLDB(t, program, list) })
}

// The headers are those that conda-forge installs beside the Python peers.
func TestRealHeaders(t *testing.T) {
	t.Parallel()
	all := subjects(t, lookalikes)
	prefix := filepath.Dir(filepath.Dir(testenv.Python(t)))
	var flags []string
	for _, folder := range []string{"include", "include/eigen3", "targets/x86_64-linux/include", "targets/x86_64-linux/include/cccl"} {
		flags = append(flags, "-I", filepath.Join(prefix, folder))
	}
	for names, headers := range map[string]string{
		"^c10::":        "c10/util/Half.h c10/util/BFloat16.h c10/util/Float8_e4m3fn.h c10/util/Float8_e4m3fnuz.h c10/util/Float8_e5m2.h c10/util/Float8_e5m2fnuz.h c10/util/Float8_e8m0fnu.h c10/util/Float4_e2m1fn_x2.h",
		"^Eigen::":      "Eigen/Core",
		"^__(nv_|half)": "cuda_fp16.h cuda_bf16.h cuda_fp8.h cuda_fp6.h cuda_fp4.h",
	} {
		t.Run(strings.Fields(headers)[0], func(t *testing.T) {
			includes := "#include <" + strings.ReplaceAll(headers, " ", ">\n#include <") + ">\n"
			if exec.Command(testenv.Program(t, "g++"), append(flags, "-M", save(t, "probe.cpp", includes))...).Run() != nil {
				testenv.Missing(t, "these headers are not installed: "+headers)
			}
			pattern := regexp.MustCompile(names)
			list := slices.DeleteFunc(slices.Clone(all), func(s subject) bool { return !pattern.MatchString(s.name) })
			for i := range list {
				list[i].words = list[i].words[:8]
			}
			program := compile(t, arraysProgram(includes, list), flags...)
			checkInGDB(t, program, list)
			checkInLLDB(t, program, list)
		})
	}
}

var everydayTypes = []string{"plain_half=f16", "plain_fp8=e4m3fn", "Quad=f16x4:parts", "Misspelt=f16:bist", "TooSmall=f16", "c10::BFloat16=f16:x"}

func everydayProgram(t *testing.T) string {
	t.Helper()
	references(t)
	return compile(t, `#include "everyday.h"`)
}

func TestEverydayGDB(t *testing.T) {
	t.Parallel()
	program := everydayProgram(t)
	out := inGDB(t, program, "stop", everydayTypes,
		"print one", "print alias", "print reference", "print *pointer", "print null", "print array", "print vector", "print layer",
		"print pairs", "print plain", "print integer", "print misspelt", "print small", "print replaced", "print *pointer@2",
		"print/r one", "narrow array[2]", "narrow vector", "set var one.x = 0x7bff", "print one", "backtrace",
		"print bytes", "print text", "print quad")
	hasLines(t, out, "= 1.5", "= 1.5", "= 1.5", "= 1.5", "= (c10::Half *) 0x0", "= {1.5, -inf, 5.9604645e-08, nan}",
		"= {1.5, -inf, 5.9604645e-08, nan}", "= {weights = {448, -0}, scale = 1.5}", "= {(0.5, 1), (-6, 6)}", "= {1, -2}", "= 15360",
		"= {bits = 15360}", "= {bits = 7 '\\a'}", "= 1", "= {1.5, -inf}", "= {x = 15872}",
		"5.9604645e-08", "  normal = false", "  bits = 0x0001", "  exponent = -14", "  significand = 0.0009765625",
		"= {1.5, -inf, 5.9604645e-08, nan}", "= 65504", "= {{1, 0, 2}, {448, -1, 0.5}}", `= "8@"`, "= (1, -2, 0.5, 4)")
	if !strings.Contains(out, "stop (argument=1.5)") {
		t.Errorf("no argument in the backtrace:\n%s", out)
	}

	// This is how an IDE asks.
	cmd := exec.CommandContext(t.Context(), "gdb", "-nx", "--interpreter=mi", program)
	cmd.Stdin = strings.NewReader(strings.Join([]string{
		"source " + save(t, "narrow_gdb.py", generate(t, "gdb")), "set print narrow-rows on", "-enable-pretty-printing", "break stop", "run", "up",
		"-var-create v * one", "-var-list-children --all-values v", "set var one.x = 0xc000", "-var-update --all-values v",
		"set print narrow-rows off", "-var-create brief * one", "-gdb-exit\n",
	}, "\n"))
	out = outputOf(t, cmd)
	for _, pattern := range []string{`exp="value",numchild="0",value="1.5"`, `exp="significand",numchild="0",value="1.5"`, `name="v.value",value="-2"`, `name="brief",numchild="0",value="-2"`} {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("no match for %#q in:\n%s", pattern, out[max(len(out)-2000, 0):])
		}
	}
}

func TestTypedefsRawIntegersAndBits(t *testing.T) {
	t.Parallel()
	program := everydayProgram(t)
	raw := []string{"narrow f16x2 reg", "narrow bf16 reg >> 16", "narrow e4m3x4 0x7e403830", "narrow e2m1x2 text[0]"}
	values := []string{"(1.5, -2)", "  [1].bits = 0xc000", "-2", "  bits = 0xc000", "(0.5, 1, 2, 448)", "(-0, 1.5)"}
	t.Run("gdb", func(t *testing.T) {
		out := inGDB(t, program, "stop", nil, append(raw, "print ggml", "print block", "p/x one", "p/x array", "p/x pairs", "p/x ggml", "p one",
			"python\ntry: gdb.execute('narrow f16x2 integer')\nexcept gdb.error as error: print(error)\nend")...)
		hasLines(t, out, append(values, "= 1.5", "= {d = -2, dm = (1, 2)}", "= 0x3e00", "= {0x3e00, 0xfc00, 0x0001, 0x7e00}",
			"= {(0x1, 0x2), (0xf, 0x7)}", "= 0x3e00", "= 1.5", "f16x2 needs an integer of 32 bits or more")...)
	})
	t.Run("lldb", func(t *testing.T) {
		out := inLLDB(t, program, "stop", nil, append(raw, "v ggml block", "p/x one", "v -f x array", "p/x ggml", "v one", "p one")...)
		hasLines(t, out, append(values, "ggml = 1.5", "d = -2", "dm = (1, 2)", "0x3e00 1.5", "[1] = 0xfc00 -inf", "0x3e00 1.5", "one = 1.5", "1.5")...)
	})
}

func TestRust(t *testing.T) {
	t.Parallel()
	references(t)
	program := filepath.Join(t.TempDir(), "half")
	output(t, "rustc", "-g", "-o", program, "testdata/half.rs")
	hasLines(t, inGDB(t, program, "half::stop", nil, "print one", "print array", "narrow array[1]"),
		"= 1.5", "= [1.5, -inf, 9.1835e-41]", "-inf", "  negative = true")
	hasLines(t, inLLDB(t, program, "stop", nil, "v one array", "narrow array[1]"),
		"one = 1.5", "[0] = 1.5", "[1] = -inf", "[2] = 9.1835e-41", "-inf", "  negative = true")
}

func TestEverydayLLDB(t *testing.T) {
	t.Parallel()
	out := inLLDB(t, everydayProgram(t), "stop", everydayTypes,
		"v one alias reference *pointer null array vector layer pairs plain integer misspelt small replaced",
		"expression array[1]", "v --raw one", "narrow array[2]", "narrow *(pointer + 1)", "expression one.x = 0x7bff", "v one",
		"v bytes text quad")
	hasLines(t, out, "one = 1.5", "alias = 1.5", "reference = 1.5", "*pointer = 1.5", "null = nullptr",
		"[0] = 1.5", "[1] = -inf", "[2] = 5.9604645e-08", "[3] = nan", "[0] = 1.5", "[1] = -inf", "[2] = 5.9604645e-08", "[3] = nan",
		"[0] = 448", "[1] = -0", "scale = 1.5", "[0] = (0.5, 1)", "[1] = (-6, 6)", "[0] = 1", "[1] = -2", "integer = 15360",
		"bits = 15360", "replaced = 1", "= -inf", "x = 15872",
		"5.9604645e-08", "  normal = false", "  bits = 0x0001", "  exponent = -14", "  significand = 0.0009765625", "-inf", "one = 65504",
		"[0] = 1", "[1] = 0", "[2] = 2", "[0] = 448", "[1] = -1", "[2] = 0.5", `text = "8@"`, "quad = (1, -2, 0.5, 4)")
}
