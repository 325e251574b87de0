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
	var c shaderRun
	check(t, c.addPush("uint8_t:1,i16:-2, u8:0x10,f32:0.5,bf16:1,u64:3,bool:true,int:-1,uint:7"))
	if want := littleEndian(t, []uint8{1, 0}, int16(-2), uint32(16), float32(0.5), uint32(0x3f80), uint64(3), []int32{1, -1, 7}); !bytes.Equal(c.dispatch.Push, want) {
		t.Errorf("the push constants are %x, want %x", c.dispatch.Push, want)
	}
}

func TestShaderRunWarnings(t *testing.T) {
	givenShaders(t)
	write(t, "x.csv", []byte("1\n2\n"))
	write(t, "wide.npy", npy(1, "<i8", "False", "(2,)", make([]byte, 16)))
	const example, features = "example.spv --push f32:0 --out 1=y.bin:u8:4 ", "features.spv --out 0=y.bin:i32:1 "
	for line, want := range map[string]string{
		example + "--in 0=x.npy":                    `^$`,
		example + "--in 0=x.npy --in 7=x.csv":       `^$`,
		example + "--in 0=x.csv":                    `^warning: x.csv holds f64, but the shader uses nothing over 32 bits in binding 0;.*\n$`,
		example + "--in 0=wide.npy":                 `wide.npy holds i64`,
		example + "--in 0=x.npy --out 0=z.npy":      `^warning: the shader never writes binding 0, so z.npy .*\n$`,
		example + "--in 0=x.npy --out 5=z.bin:u8:1": `never writes binding 5`,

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
		start + "--out 1=y.npy":                               "no --in gives binding 1 a type and shape",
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
		start + "--push 4":                                    "not TYPE:VALUE",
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
