package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
)

type shaderCompile struct {
	source shaderFlags
	output string
	force  bool
}

func newShaderCompile() *cobra.Command {
	c := &shaderCompile{}
	cmd := &cobra.Command{
		Use:   "compile IN.comp -o OUT.spv",
		Short: "Compile a GLSL compute shader to SPIR-V",
		Long: `Compile a compute shader in GLSL 4.30 to 4.60, or ES 3.1 or 3.2, to SPIR-V 1.6
for Vulkan 1.3. It may use bfloat16, FP8, the MX types, long vectors and images,
but not filtered sampling or the extensions of vendors. dis, info and run also
take GLSL, with the same flags.`,
		Example: "  narrow shader compile shader/testdata/scale.comp -o scale.spv -D FACTOR=0.5",
		Args:    arguments(1, "IN.comp"),
		RunE:    c.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&c.output, "output", "o", "", "write the module to `FILE`")
	flags.BoolVar(&c.force, "force", false, "replace FILE if it exists")
	flags.BoolVarP(&c.source.glsl.Lines, "lines", "g", false, "record lines, for run to say where a fault is")
	c.source.add(cmd)
	return cmd
}

func (c *shaderCompile) run(cmd *cobra.Command, args []string) error {
	if c.output == "" {
		return usageError(cmd, errors.New("-o is needed, to name the output"))
	}
	text, err := readShader(args[0])
	if err != nil {
		return err
	}
	if !isGLSL(args[0], text) {
		return fmt.Errorf("%s is SPIR-V or another binary file; compile takes GLSL", args[0])
	}
	spv, err := c.source.compile(cmd, args[0], text)
	if err != nil {
		return err
	}
	if err := atomicfile.CheckOutput(c.output, c.force, append(c.source.included, args[0])...); err != nil {
		return err
	}
	_, release := catchSignals(cmd.Context()) // the write is brief, and so is left to finish
	defer release()
	file, err := atomicfile.Create(c.output, int64(len(spv)), atomicfile.Options{NoReplace: !c.force})
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteAt(spv, 0); err != nil {
		return err
	}
	return file.Commit()
}
