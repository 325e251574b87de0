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
for Vulkan 1.3. Filtered sampling, cubes and multisampled images are errors
where main can reach them.

dis, info and run also take GLSL, with the same flags. To them a .comp or .glsl
file is GLSL, a .spv file is SPIR-V, and any other is GLSL if it is text.

#include "FILE" needs no extension. It looks beside the including files, and
then in the folders of -I. -D 'F(x)=x*x' defines a macro with a parameter.

These extensions are supported. Any other is an error under require and a
warning under enable.

  GL_EXT_  bfloat16, float_{e4m3,e5m2,e2m1,e2m3,e3m2,ue8m0,mxint8}, long_vector,
           shader_explicit_arithmetic_types*, shader_{8,16}bit_storage,
           shader_subgroup_extended_types_*, shader_atomic_{int64,float,float2},
           scalar_block_layout, buffer_reference{,2,_uvec2}, null_initializer,
           shared_memory_block, nonuniform_qualifier, expect_assume,
           control_flow_attributes{,2}, subgroup_uniform_control_flow,
           maximal_reconvergence, shader_image_load_formatted, texture_buffer,
           samplerless_texture_functions, debug_printf, integer_dot_product,
           spec_constant_composites, device_group
  GL_KHR_  cooperative_matrix, memory_scope_semantics, shader_subgroup_{basic,
           vote,arithmetic,ballot,shuffle,shuffle_relative,clustered,quad,
           rotate}
  GL_ARB_  gpu_shader_int64, shader_group_vote
  GL_AMD_  gpu_shader_half_float, gpu_shader_int16
  GL_OES_  shader_image_atomic`,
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
