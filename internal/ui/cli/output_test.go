package cli

import (
	"os"
	"testing"
)

func TestStandardOutputIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "a.comp", []byte("#version 450\nlayout(binding = 0) buffer B { float y; };\nvoid main() { y = 1; }\n"))
	write(t, "a.csv", []byte("1,2\n"))
	if err := os.Mkdir("model", 0o700); err != nil {
		t.Fatal(err)
	}
	run(t, 0, "convert a.csv model/model.safetensors --to f32")
	for _, command := range []string{
		"shader compile a.comp -o -",
		"shader run a.comp --groups 1 --out 0=-:f32:1",
		"convert a.csv - --to f16",
		"convert model - --to f16",
		"vectors exp e2m1 -",
	} {
		_, stderr := run(t, 2, command+" --force")
		matches(t, stderr, `cannot be standard output`)
		if _, err := os.Lstat("-"); err == nil {
			t.Fatalf("%s made a file named -", command)
		}
	}
	run(t, 0, "shader compile a.comp -o ./-")
	run(t, 0, "shader dis ./-")
}
