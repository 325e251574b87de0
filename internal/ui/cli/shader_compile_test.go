package cli

import (
	"bytes"
	"os"
	"testing"
)

func TestShaderCompile(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("lib", 0o700); err != nil {
		t.Fatal(err)
	}
	included := []byte("buffer B { float16_t y[2]; };\n")
	write(t, "lib/b.glsl", included)
	write(t, "a.comp", []byte(`#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#include "b.glsl"
void main() { y[0] = float16_t(F(ONE, 0.3)); y[1] = 1e5hf; }
`))
	const flags = " -I lib -DONE -D F(a,b)=a*b --auto-bind"
	_, stderr := run(t, 0, "shader compile a.comp -o a.spv"+flags)
	matches(t, stderr, `^a.comp:4:53: warning: the constant 1e5 overflows float16_t, and becomes \+Inf\nvoid main.*\n {52}\^\n$`)
	fromModule, _ := run(t, 0, "shader dis a.spv")
	if fromSource, _ := run(t, 0, "shader dis a.comp"+flags); fromSource != fromModule {
		t.Errorf("the source gives\n%s\nand its module\n%s", fromSource, fromModule)
	}
	for mode, want := range map[string][]byte{"zero": {0xcc, 0x34, 0, 0x7c}, "nearest-even": {0xcd, 0x34, 0, 0x7c}} {
		run(t, 0, "shader run a.comp --groups 1 --out 0=y.bin:f16:2 --force --round-constants "+mode+flags)
		if got := read(t, "y.bin"); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", mode, got, want)
		}
	}

	module := read(t, "a.spv")
	for args, want := range map[string]string{
		"a.comp" + flags:                       `-o is needed`,
		"a.comp -o a.spv" + flags:              `--force`,
		"a.comp -o a.comp --force" + flags:     `input`,
		"a.comp -o lib/b.glsl --force" + flags: `input`,
		"a.comp -o a.spv --force":              `a.comp:3:10: error: cannot find "b.glsl"(.*\n)+narrow: a.comp has an error`,
		"a.comp -o a.spv --force -I lib":       `b.glsl:1:8: error: .*--auto-bind(.*\n)+narrow: a.comp has 2 errors`,
		"a.comp -o b.spv --round-constants up": `want zero or nearest-even`,
		"a.comp -o b.spv -D 1X":                `<command line>:1:1: error: expected the name of a macro`,
		"a.spv -o b.spv":                       `compile takes GLSL`,
	} {
		_, stderr := run(t, 2, "shader compile "+args)
		matches(t, stderr, want)
	}
	for _, args := range []string{"dis a.spv -I lib", "run a.spv --groups 1 --out 0=z.bin:f16:2 -D ONE"} {
		_, stderr := run(t, 2, "shader "+args)
		matches(t, stderr, `a.spv is not GLSL, so --\w+ would have no effect`)
	}
	if !bytes.Equal(read(t, "a.spv"), module) || !bytes.Equal(read(t, "lib/b.glsl"), included) {
		t.Error("a failure changed a file")
	}
}
