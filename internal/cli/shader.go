package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/spirv"
)

func newShader() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shader",
		Short:   "Disassemble and run compute shaders, with no GPU",
		Example: "  narrow shader run --help",
	}
	cmd.AddCommand(newShaderDis(), newShaderRun())
	asGroup(cmd)
	return cmd
}

// shaderFlags are the flags of every command that reads a shader.
type shaderFlags struct{}

func (f *shaderFlags) add(*cobra.Command) {}

// read returns the shader at path as SPIR-V.
func (f *shaderFlags) read(_ *cobra.Command, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, spirv.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}
