package cli

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"
)

// givenShaders moves to an empty folder with some modules of package shader's tests, and three floats in x.npy.
func givenShaders(t *testing.T) {
	modules := map[string][]byte{}
	for _, name := range []string{"example.spv", "example.comp", "faults.spv", "features.spv"} {
		modules[name] = read(t, "../../../shader/testdata/"+name)
	}
	t.Chdir(t.TempDir())
	for name, data := range modules {
		write(t, name, data)
	}
	write(t, "x.npy", npy(1, "<f4", "False", "(3,)", littleEndian(t, []float32{0, 2.1, 1000})))
}

func littleEndian(t *testing.T, values ...any) (data []byte) {
	for _, v := range values {
		var err error
		data, err = binary.Append(data, binary.LittleEndian, v)
		check(t, err)
	}
	return data
}

func TestShaderRunFiles(t *testing.T) {
	givenShaders(t)
	write(t, "x.bin", littleEndian(t, []float32{0, 2.1, 1000}))
	write(t, "two.safetensors", safetensors(filled("other", "F32", shape(1), 9), filled("x", "F32", shape(3), 0, 2.1, 1000)))
	want := []byte{0x2a, 0x42, 0x7e} // 0.3125, 2.5 and 448
	for _, input := range []string{"x.npy", "x.bin", "two.safetensors#x"} {
		stdout, _ := run(t, 0, "shader run example.spv --groups 1 --push f32:0.3 --force --out 0.1=y.safetensors:e4m3:1x3 --in 0="+input)
		matches(t, stdout, `wrote binding 1 to y.safetensors: e4m3fn \[1 3\]`)
		holds(t, "y.safetensors", coded("binding1", "F8_E4M3", shape(1, 3), want...))
	}

	// An output starts as the input of its binding, and takes its name, type and shape.
	write(t, "old.safetensors", safetensors(coded("y", "F8_E4M3", shape(2, 2), 7)))
	run(t, 0, "shader run example.spv --groups 1 --push f32:0.3 --in 0=x.npy --in 1=old.safetensors --out 1=new.safetensors --out 0=same.bin")
	holds(t, "new.safetensors", coded("y", "F8_E4M3", shape(2, 2), append(want, 7)...))
	if !bytes.Equal(read(t, "same.bin"), read(t, "x.bin")) {
		t.Error("same.bin is not the input's bytes")
	}
}

func TestShaderRunConstants(t *testing.T) {
	givenShaders(t)
	write(t, "node.bin", littleEndian(t, uint64(0), int64(42)))
	for flags, want := range map[string][]int32{
		"--spec 0=4,1=2 --spec 3=2.5 --spec 4=-4 --spec 5=true":                       {-40, -22},
		"--spec 0=1 --push address:2.9 --in 2.9=node.bin --entry main":                {42, 0},
		"--spec 0=2,1=2 --in 2=node.bin --in 2[1]=node.bin --subgroup-size 2 --check": {400, 400},
	} {
		run(t, 0, "shader run features.spv --groups 1 --force --out 0=r.bin:i32:2 "+flags)
		if got := read(t, "r.bin"); !bytes.Equal(got, littleEndian(t, want)) {
			t.Errorf("%s gives %x, want %d", flags, got, want)
		}
	}
}

func TestShaderRunWarnings(t *testing.T) {
	givenShaders(t)
	write(t, "x.csv", []byte("1\n2\n"))
	write(t, "wide.npy", npy(1, "<i8", "False", "(2,)", make([]byte, 16)))
	write(t, "ints.npy", npy(1, "<i8", "False", "(1,)", make([]byte, 8)))
	const example, features = "example.spv --push f32:0 --out 1=y.bin:u8:4 ", "features.spv --out 0=y.bin:i32:2 "
	for line, want := range map[string]string{
		example + "--in 0=x.npy":                              `^$`,
		example + "--in 0=x.npy --in 7=wide.npy":              `^$`,
		example + "--in 0=x.csv":                              `^$`,
		features + "--spec 0=14 --in 1=x.csv --in 0=ints.npy": `^warning: ints.npy holds i64, but the shader uses nothing over 32 bits in binding 0;.*\n$`,
		example + "--in 0=x.npy --out 0=z.npy":                `^warning: the shader never writes binding 0, so z.npy .*\n$`,
		example + "--in 0=x.npy --out 5=z.bin:u8:1":           `never writes binding 5`,

		features + "--spec 0=14 --in 1=x.csv":                    `^$`,
		features + "--spec 0=1 --push address:9 --in 9=wide.npy": `^$`,
	} {
		_, stderr := run(t, 0, "shader run --groups 1 --force "+line)
		matches(t, stderr, want)
	}
}

func TestShaderRunSource(t *testing.T) {
	givenShaders(t)
	_, stderr := run(t, 1, "shader run example.comp --groups 1 --in 0=x.npy --out 1=y.bin:u8:3")
	matches(t, stderr, `^narrow: example.comp:12: invocation .* the block of push constants, which has 0 bytes`)

	write(t, "table.csv", []byte("1, 2\n"))
	write(t, "table.comp", []byte(`#version 450
		layout(binding = 0) buffer Result { int y[2]; };
		void main() { y = int[](
		#include "table.csv"
		); }`))
	same := unchanged(t)
	_, stderr = run(t, 2, "shader run table.comp --groups 1 --out 0=table.csv:i32:2 --force")
	matches(t, stderr, "same file as the input")
	same()
}

func TestShaderRunFaults(t *testing.T) {
	givenShaders(t)
	const start = "shader run faults.spv --groups 2 --out 1.2=data.npy:u32:128 "
	for flags, want := range map[string]string{
		"--spec 0=2":                `faults.comp:14: invocation \(0,0,0\) of workgroup \(1,0,0\): out of bounds: 4-byte write at offset 512 of binding 1.2`,
		"--spec 0=10 --check":       `faults.comp:22: .* data race`,
		"--spec 0=7 --timeout 20ms": `stopped in workgroup \(0,0,0\) at faults.comp:19: the shader ran out of time`,
	} {
		same := unchanged(t)
		_, stderr := run(t, 1, start+flags)
		matches(t, stderr, want)
		same()
	}
	stdout, _ := run(t, 1, start+"--spec 0=2 --json")
	if r := decode[shaderResult](t, stdout); r.OK || len(r.Faults) != 1 || r.Faults[0].Binding != "1.2" || r.Faults[0].Offset != 512 {
		t.Errorf("got %s", stdout)
	}
	run(t, 0, start+"--spec 0=2 --robust -j 1")
	_, err := os.Stat("data.npy")
	check(t, err)
}

func TestShaderRunRefusals(t *testing.T) {
	givenShaders(t)
	write(t, "two.safetensors", safetensors(filled("a", "F32", shape(1), 1), filled("b", "F32", shape(1), 1)))
	write(t, "cut.spv", read(t, "example.spv")[:1000])
	const start = "example.spv --groups 1 "
	for line, want := range map[string]string{
		"example.spv":                  "--groups is needed",
		"example.spv --groups 1,0":     "from 1 to",
		"example.spv --groups 1,2,3,4": "one to three counts",
		"cut.spv --groups 1":           `cut.spv: word \d+`,
		"x.npy --groups 1":             "not SPIR-V",

		start + "--in 0=x.npy":                                "binding 1 .* has no buffer",
		start + "--in x.npy":                                  "want BINDING=FILE",
		start + "--in a=x.npy":                                "not a binding",
		start + "--in 0=x.npy --in 0.0=x.npy":                 "given twice",
		start + "--in 0=none.npy":                             "none.npy",
		start + "--in 0=two.safetensors":                      "it has 2 tensors; pick one",
		start + "--in 0=two.safetensors#c":                    `no tensor is named "c"`,
		start + "--out 1=y.npy":                               "no --in gives binding 1 a shape",
		start + "--out 1=y.npy:f16":                           "both a type and a shape",
		start + "--out 1=y.npy:f17:4":                         "unknown format .*the integers are i8 to i64",
		start + "--out 1=y.npy:f32:99999x99999":               "under 2 GiB",
		start + "--out 0=y.npy:u8:1 --out 1=./y.npy:u8:1":     "two bindings",
		start + "--in 0=x.npy --out 0=y.npy:f32:4":            "takes 16 bytes, but the --in of binding 0 has 12",
		start + "--in 0=x.npy --out 0=x.npy --force":          "same file as the input",
		start + "--in 0=x.npy --out 1=two.safetensors:e4m3:3": "--force replaces it",
		start + "--push u8:256":                               "not a value of type u8",
		start + "--push f16:70000":                            "not a value of type f16",
		start + "--push address:4096":                         "binding 4096 is over the limit",
		start + "--push e2m1:1":                               "does not fill whole bytes",
		start + "--push =4":                                   "not NAME=VALUE",
		start + "--spec 4":                                    "want ID=VALUE",
		start + "--spec 4=1":                                  "no specialization constant has the id 4",
		start + "--subgroup-size 3":                           "power of two",
	} {
		same := unchanged(t)
		_, stderr := run(t, 2, "shader run "+line)
		matches(t, stderr, want)
		same()
	}
}

const namedShader = `#version 450
	layout(local_size_x_id = 3) in;
	layout(constant_id = 7) const int bias = 0;
	layout(binding = 0) readonly buffer Source { float x[]; };
	layout(binding = 1) buffer Result { float y[]; };
	layout(binding = 2) buffer Counts { int counts[2]; };
	layout(binding = 3) uniform Shape { vec3 unread; float step; } shape;
	layout(push_constant) uniform P { uint n; vec4 scale; };
	void main() {
		uint i = gl_LocalInvocationIndex;
		y[i] = scale[i] * x[i] + n + bias + shape.step;
		counts[i] += 1;
	}`

func TestShaderRunByName(t *testing.T) {
	givenShaders(t)
	write(t, "k.comp", []byte(namedShader))
	write(t, "x.csv", []byte("1.5\n2.5\n"))
	write(t, "counts.txt", []byte("-4 7\n"))
	write(t, "half.safetensors", safetensors(filled("x", "F16", shape(2), 1.5, 2.5)))
	write(t, "ints.npy", npy(1, "<i4", "False", "(2,)", make([]byte, 8)))
	const start = "shader run k.comp --groups 1 --force --spec local_size_x=2,bias=100 --push shape.step=0.25 "
	for _, flags := range []string{
		"--in x=x.csv --out Result=y.safetensors:2 --push n=1,scale=10,20,30,40",
		"--in Source=x.csv --out y=y.safetensors:2 --push u32:1,f32:10,f32:20,f32:30,f32:40",
		"--in 0=x.csv --out 1=y.safetensors:f32:2 --push 1,10,0,0,0 --push scale.y=20",
	} {
		run(t, 0, start+"--in counts=counts.txt --out counts=counts.bin "+flags)
		holds(t, "y.safetensors", filled("binding1", "F32", shape(2), 116.25, 151.25))
		if got := read(t, "counts.bin"); !bytes.Equal(got, littleEndian(t, []int32{-3, 8})) {
			t.Errorf("the counts are %x", got)
		}
	}

	// One buffer is both x and y, and the other takes its type and size from the shader.
	_, stderr := run(t, 0, start+"--in x,y=x.csv --out x=y.bin --out counts=c.npy --push 0,2,2,2,2")
	if got := read(t, "y.bin"); stderr != "" || !bytes.Equal(got, littleEndian(t, []float32{103.25, 105.25})) {
		t.Errorf("in place, y is %x, with %q", got, stderr)
	}
	matches(t, string(read(t, "c.npy")[10:70]), `<i4.*\(2,\)`)

	for flags, want := range map[string]string{
		"--push f32:1":                   `push constant "n": it has type u32, not f32`,
		"--push 1,u32:2":                 `"scale\[0\]": it has type f32, not u32`,
		"--push 1,0,0,0,10,20,30,40":     "one value too many",
		"--push n=1.5":                   "not a value of type u32",
		"--push n=1":                     `reads "scale" in its push block, but that has no value`,
		"--push scale=1,2":               `too few values: "scale\[2\]"`,
		"--push n=1,2":                   "too many",
		"--push m=1":                     `named "m"; the shader has n, scale, unread, step`,
		"--spec size=1":                  `named "size"; the module has bias, local_size_x`,
		"--spec 7=1":                     "set twice",
		"--in x=half.safetensors":        "holds f32, not f16; convert it first: narrow convert half.safetensors f32.safetensors --to f32",
		"--in x=ints.npy":                "holds f32, not i32",
		"--in counts=x.csv":              "number 1 of the table, 1.5, is not",
		"--out y=y2.npy:f16:4":           "holds f32, not f16",
		"--in z=x.csv":                   "the shader has Source, Result, Counts, shape",
		"--in x=x.csv --in Source=x.csv": "given twice",
	} {
		same := unchanged(t)
		_, stderr := run(t, 2, start+flags)
		matches(t, stderr, want)
		same()
	}
}

func TestShaderInfo(t *testing.T) {
	givenShaders(t)
	write(t, "k.comp", []byte(namedShader))
	stdout, _ := run(t, 0, "shader info k.comp --spec 3=8")
	for _, want := range []string{`main +8x1x1`, `0 +Source +readonly storage\n +x +f32\[\] +0 +4\n`, `3 +Shape shape +uniform\n`,
		`step +f32 +12\n`, `scale +f32\[4\] +16 +4\n`, `3 +local_size_x +u32 +8\n7 +bias +i32 +0\n`} {
		matches(t, stdout, want)
	}
	stdout, _ = run(t, 0, "shader info features.spv --json")
	if info := decode[shaderInfo](t, stdout); len(info.Resources) != 8 || info.Push[0].Type != "address" || info.Resources[7].Count != 0 {
		t.Errorf("got %s", stdout)
	}
}

func TestShaderRunLogs(t *testing.T) {
	givenShaders(t)
	write(t, "k.comp", []byte("#version 450\r\n#extension GL_EXT_debug_printf : require\r\nlayout(local_size_x = 3) in;\r\nvoid main() {\r\n"+
		"\tfloat x = 1.0 / (2 - int(gl_LocalInvocationIndex));\r\n\tdebugPrintfEXT(\"x \\x1b %g\\n\", x);\r\n}\r\n"))
	const start = "shader run k.comp --groups 1 "
	stdout, stderr := run(t, 0, start+"--trace 1 --max-lines 3")
	matches(t, stdout, `^k.comp:5: float x = 1.0 / .*;\n    x = 1\nk.comp:6 \(0,0,0\): x \\x1b 0.5\nk.comp:6 \(1,0,0\): x \\x1b 1\nran in`)
	matches(t, stderr, "only the first 3 lines")
	stdout, _ = run(t, 1, start+"--trap nan,inf --trace 2 --json")
	if r := decode[shaderResult](t, stdout); len(r.Faults) != 1 || r.Faults[0].Kind != "inf" || r.Faults[0].Line != 5 || len(r.Log) != 0 {
		t.Errorf("got %s", stdout)
	}
	for flags, want := range map[string]string{"--trap zero": "not a trap", "--trace 3": "has 3 along x", "--trace 1,2,3,4": "one to three", "--max-lines 0": "at least 1"} {
		_, stderr := run(t, 2, start+flags)
		matches(t, stderr, want)
	}
}

func TestShaderRunImages(t *testing.T) {
	givenShaders(t)
	write(t, "k.comp", []byte(`#version 450
		layout(binding = 0) uniform sampler1D from;
		layout(binding = 1, rg16f) uniform writeonly image2D to;
		void main() { int i = int(gl_WorkGroupID.x); imageStore(to, ivec2(0, i), texelFetch(from, i + 1, 0).xwxx); }`))
	stdout, _ := run(t, 0, "shader info k.comp")
	matches(t, stdout, `from +texture1D of f32\n1 +to +writeonly image2D of rg16f\n`)
	run(t, 0, "shader run k.comp --groups 2 --in from=x.npy --out to=y.safetensors:2x1x2")
	holds(t, "y.safetensors", filled("binding1", "F16", shape(2, 1, 2), 2.099609375, 1, 1000, 1))

	write(t, "bytes.comp", []byte(`#version 450
		layout(binding = 0, r8) uniform image1D to;
		void main() { imageStore(to, 0, vec4(1)); }`))
	for flags, want := range map[string]string{"--in to=x.npy": "holds u8, not f32; save the numbers as u8", "--out to=z.npy": "ends in its channels"} {
		_, stderr := run(t, 2, "shader run bytes.comp --groups 1 "+flags)
		matches(t, stderr, want)
	}
}
