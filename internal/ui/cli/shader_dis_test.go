package cli

import (
	"bytes"
	"testing"
)

func TestShaderDis(t *testing.T) {
	module := read(t, "../../gpu/spirv/dis/testdata/sample.spv")
	t.Chdir(t.TempDir())
	write(t, "a.spv", module)
	stdout, _ := run(t, 0, "shader dis a.spv")
	matches(t, stdout, `\n {15}OpCapability Shader\n`, `OpName %\d+ "bias"\n`)
	stdout, _ = run(t, 0, "shader dis a.spv --style glslang")
	matches(t, stdout, `\n {30}Capability Shader\n`, `Decorate \d+\(bias\) SpecId 1\n`)
	_, stderr := run(t, 2, "shader dis a.spv --style fancy")
	matches(t, stderr, `want spirv-dis or glslang`)

	write(t, "escape.spv", bytes.Replace(module, []byte("bias"), []byte("\x1b\r\t\n"), 1))
	stdout, _ = run(t, 0, "shader dis escape.spv")
	matches(t, stdout, `OpName %\d+ "\\x1b\\r\t\n"\n`)

	write(t, "cut.spv", module[:len(module)-4])
	_, stderr = run(t, 2, "shader dis cut.spv")
	matches(t, stderr, `cut.spv: word \d+: OpFunction: the module ends before`)
}
