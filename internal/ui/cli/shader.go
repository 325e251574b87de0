package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/gpu/spirv"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/shader"
)

func newShader() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shader",
		Short:   "Compile, inspect and run compute shaders, with no GPU",
		Example: "  narrow shader run --help",
	}
	cmd.AddCommand(newShaderCompile(), newShaderDis(), newShaderInfo(), newShaderRun())
	asGroup(cmd)
	return cmd
}

// shaderFlags are the flags of every command that reads a shader.
type shaderFlags struct {
	glsl     shader.Source
	included []string
	texts    map[string][]byte // of the GLSL files, by their paths
}

func (f *shaderFlags) add(cmd *cobra.Command) {
	f.glsl.Defines = map[string]string{}
	flags := cmd.Flags()
	flags.VarP(parsedValue(f.define), "define", "D", "define a GLSL macro: `NAME`[=TEXT], by default as 1")
	flags.StringArrayVarP(&f.glsl.IncludeDirs, "include", "I", nil, "look in `DIR` for the files of #include")
	flags.BoolVar(&f.glsl.AutoBind, "auto-bind", false, "give each block with no binding a free one")
	addParsedFlag(cmd, &f.glsl.RoundConstants, "round-constants",
		"`MODE` for constants under 32 bits: zero (default,\nas glslang does) or nearest-even", parseConstantRounding, "zero", "nearest-even")
}

func (f *shaderFlags) define(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		value = "1"
	}
	if name == "" {
		return errors.New("want NAME or NAME=TEXT")
	}
	f.glsl.Defines[name] = value
	return nil
}

func parseConstantRounding(name string) (nearest bool, err error) {
	if name = strings.ToLower(name); name != "zero" && name != "nearest-even" {
		return false, errors.New("want zero or nearest-even")
	}
	return name == "nearest-even", nil
}

// read returns the shader at path as SPIR-V. A file that is not text is left for Load to refuse.
func (f *shaderFlags) read(cmd *cobra.Command, path string) ([]byte, error) {
	data, err := readShader(path)
	if err != nil {
		return nil, err
	}
	if isGLSL(path, data) {
		return f.compile(cmd, path, data)
	}
	for _, name := range []string{"define", "include", "auto-bind", "round-constants"} {
		if cmd.Flags().Changed(name) {
			return nil, fmt.Errorf("%s is not GLSL, so --%s would have no effect", path, name)
		}
	}
	return data, nil
}

// isGLSL goes by the name or else takes a zero byte as the mark of a binary file, unless the file starts as UTF-16 does.
func isGLSL(path string, data []byte) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".spv":
		return false
	case ".comp", ".glsl":
		return true
	}
	utf16 := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	return utf16 || !bytes.Contains(data, []byte{0})
}

func readShader(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, spirv.MaxBytes+1))
}

// compile prints the diagnostics. Its error only counts them.
func (f *shaderFlags) compile(cmd *cobra.Command, path string, text []byte) ([]byte, error) {
	f.glsl.Name, f.glsl.Text = path, text
	f.texts = map[string][]byte{path: text}
	f.glsl.ReadFile = func(path string) ([]byte, error) {
		f.included = append(f.included, path)
		text, err := readShader(path)
		f.texts[path] = text
		return text, err
	}
	spv, diagnostics, err := f.glsl.SPIRV()
	errors.As(err, &diagnostics)
	count := 0
	for _, d := range diagnostics {
		d.File = report.Escape(d.File)
		fmt.Fprintln(cmd.ErrOrStderr(), d)
		if d.Warning {
			noteWarnings(cmd, warning.Each(warning.Shader, fmt.Sprint(d)))
		} else {
			count++
		}
	}
	switch count {
	case 0:
		return spv, nil
	case 1:
		return nil, fmt.Errorf("%s has an error", path)
	}
	return nil, fmt.Errorf("%s has %d errors", path, count)
}
