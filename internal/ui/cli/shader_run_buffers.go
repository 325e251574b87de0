package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// shaderBuffers are the files that shader run binds.
type shaderBuffers struct {
	inputs, outputs []*boundFile
	force           bool
}

type boundFile struct {
	names    []string
	bindings []shader.Binding // of the names, once the shader is loaded
	path     string
	tensor   tensorfile.Tensor // has no DType until that is known
	hasShape bool              // an output's flag gives one
	data     []byte
	writer   *tensorfile.Writer
}

// addBoundFile appends BINDING=FILE to a list.
func addBoundFile(list *[]*boundFile, text string) (*boundFile, error) {
	names, path, _ := strings.Cut(text, "=")
	if path == "" {
		return nil, errors.New("want BINDING=FILE, such as 0=a.npy")
	}
	*list = append(*list, &boundFile{names: strings.Split(names, ","), path: path})
	return (*list)[len(*list)-1], nil
}

// lookUp finds the bindings of some files, and returns the file of each.
func lookUp(program *shader.Program, files []*boundFile) (map[shader.Binding]*boundFile, error) {
	found := map[shader.Binding]*boundFile{}
	for _, f := range files {
		for _, name := range f.names {
			b, err := program.Lookup(strings.TrimSpace(name))
			if err != nil {
				return nil, err
			}
			if found[b] != nil {
				return nil, fmt.Errorf("binding %v is given twice", b)
			}
			found[b], f.bindings = f, append(f.bindings, b)
		}
	}
	return found, nil
}

func (b *shaderBuffers) addInput(text string) error {
	f, err := addBoundFile(&b.inputs, text)
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.path); err != nil {
		if i := strings.LastIndex(f.path, "#"); i > 0 {
			f.path, f.tensor.Name = f.path[:i], f.path[i+1:]
		}
	}
	return nil
}

func (b *shaderBuffers) addOutput(text string) error {
	f, err := addBoundFile(&b.outputs, text)
	if err != nil {
		return err
	}
	volume := filepath.VolumeName(f.path)
	parts := strings.Split(f.path[len(volume):], ":")
	n := len(parts)
	if n == 1 || n == 2 && filepath.Ext(parts[1]) != "" { // the colon is part of the name
		return nil
	}
	f.path = volume + parts[0]
	if n > 2 {
		f.path = volume + strings.Join(parts[:n-2], ":")
		if f.tensor, err = parseElement(parts[n-2]); err != nil {
			return err
		}
	}
	if f.tensor.Shape, err = parseShape(parts[n-1]); err != nil {
		return fmt.Errorf("%w; give a shape, or both a type and a shape, as in 1=b.npy:f16:512x128", err)
	}
	f.hasShape = true
	_, err = container.Elements(f.tensor.Shape)
	return err
}

func checkBufferSize(path string, size int64) error {
	if size > vm.MaxBufferBytes {
		return fmt.Errorf("%s: the buffer has %d bytes; it must be under 2 GiB", path, size)
	}
	return nil
}

func isBareBytes(path string) bool { return strings.EqualFold(filepath.Ext(path), ".bin") }

// open reads the inputs and starts the outputs, so that a bad name is found before the shader runs.
// No output may be an input, or one of the sources.
func (b *shaderBuffers) open(cmd *cobra.Command, program *shader.Program, sources []string) (map[string]shader.Tensor, error) {
	bound, err := lookUp(program, b.inputs)
	if err != nil {
		return nil, err
	}
	if _, err := lookUp(program, b.outputs); err != nil {
		return nil, err
	}
	for _, f := range b.inputs {
		if f.data, err = f.read(cmd, program); err != nil {
			return nil, err
		}
		if err := f.checkInputType(program); err != nil {
			return nil, err
		}
		sources = append(sources, f.path)
	}
	taken := map[string]bool{}
	for _, f := range b.outputs {
		if err := atomicfile.CheckOutput(f.path, b.force, sources...); err != nil {
			return nil, err
		}
		if taken[resolved(f.path)] {
			return nil, fmt.Errorf("%s: two bindings cannot be saved to one file", f.path)
		}
		taken[resolved(f.path)] = true
		if err := f.start(program, bound); err != nil {
			return nil, err
		}
		if f.writer, err = tensorfile.Create(f.path, []tensorfile.Tensor{f.tensor}, tensorfile.CreateOptions{NoReplace: !b.force}); err != nil {
			return nil, err
		}
		printWarnings(cmd, warning.Each(warning.Output, f.writer.Warnings()...))
	}
	tensors := map[string]shader.Tensor{}
	for binding, f := range bound {
		t := shader.Tensor{DType: f.tensor.DType, Shape: f.tensor.Shape, Data: f.data}
		if isBareBytes(f.path) && program.CheckType(binding, t.DType) != nil { // the type only gave its size
			t.DType = ""
		}
		tensors[binding.String()] = t
	}
	return tensors, nil
}

// start gives an output its buffer: that of the input of its bindings, or else a new one, which it adds to bound.
func (f *boundFile) start(program *shader.Program, bound map[shader.Binding]*boundFile) error {
	var input *boundFile
	for _, b := range f.bindings {
		if other := bound[b]; other != nil && input != nil && other != input {
			return fmt.Errorf("%s: its bindings have different inputs, so they cannot share a buffer", f.path)
		}
		input = cmp.Or(input, bound[b])
	}
	if err := f.settleType(program, input); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	if err := checkBufferSize(f.path, f.tensor.Size()); err != nil {
		return err
	}
	if f.tensor.Name = "binding" + f.bindings[0].String(); input != nil {
		f.data, f.tensor.Name = input.data, cmp.Or(input.tensor.Name, f.tensor.Name)
	} else {
		f.data = make([]byte, f.tensor.Size())
	}
	for _, b := range f.bindings {
		if err := program.CheckType(b, f.tensor.DType); err != nil && !isBareBytes(f.path) {
			return fmt.Errorf("%s: %w; leave the type out, and convert the output afterwards", f.path, err)
		}
		bound[b] = cmp.Or(input, f)
	}
	return nil
}

// settleType completes the tensor of an output from the input of its binding, which may be nil, or from the shader.
func (f *boundFile) settleType(program *shader.Program, input *boundFile) error {
	b := f.bindings[0]
	dtype, size := program.Holds(b)
	if input != nil {
		dtype, size = cmp.Or(input.tensor.DType, dtype), int64(len(input.data))
	}
	switch {
	case f.hasShape:
	case isBareBytes(f.path) && (input != nil || size > 0):
		f.tensor = tensorfile.Tensor{DType: "u8", Shape: []int64{size}}
	case input != nil && input.tensor.DType != "":
		f.tensor = input.tensor
	case input == nil && imageAt(program, b) != nil:
		return fmt.Errorf("no --in gives image %v a shape; add one that ends in its channels, as in %s:64x64x4", b, f.path)
	case input == nil && size == 0:
		return fmt.Errorf("no --in gives binding %v a shape; add one, as in %s:512x128", b, f.path)
	}
	if f.tensor.DType == "" {
		scalar, err := parseElement(dtype)
		if err != nil {
			return fmt.Errorf("the shader gives binding %v no one type; add one and a shape, as in %s:u8:512x128", b, f.path)
		}
		if f.tensor.DType, f.tensor.Format = scalar.DType, scalar.Format; !f.hasShape {
			f.tensor.Shape = []int64{size / scalar.Size()}
		}
	}
	if input != nil && f.tensor.Size() != size {
		return fmt.Errorf("%s %v takes %d bytes, but the --in of binding %v has %d", f.tensor.DType, f.tensor.Shape, f.tensor.Size(), b, size)
	}
	return nil
}

// doubts lists the bindings that are legal, but likely to give wrong values in silence.
func (b *shaderBuffers) doubts(program *shader.Program) (warnings []string) {
	for _, f := range b.inputs {
		// numpy's default types have 64 bits.
		if widest, _ := vm.Of(program).Use(ir.Binding(f.bindings[0])); widest > 0 && widest < 8 && slices.Contains([]string{"f64", "i64", "u64"}, f.tensor.DType) {
			warnings = append(warnings, fmt.Sprintf("%s holds %s, but the shader uses nothing over %d bits in binding %v; the bytes are bound unconverted",
				f.path, f.tensor.DType, 8*widest, f.bindings[0]))
		}
	}
	for _, f := range b.outputs {
		sharers := f.bindings
		for _, input := range b.inputs {
			if slices.ContainsFunc(input.bindings, func(b shader.Binding) bool { return slices.Contains(f.bindings, b) }) {
				sharers = slices.Concat(sharers, input.bindings)
			}
		}
		if !slices.ContainsFunc(sharers, func(b shader.Binding) bool {
			_, writes := vm.Of(program).Use(ir.Binding(b))
			return writes
		}) {
			warnings = append(warnings, fmt.Sprintf("the shader never writes binding %v, so %s gets what that starts with", f.bindings[0], f.path))
		}
	}
	return warnings
}

// save finishes no file until all are written.
func (b *shaderBuffers) save() ([]shaderOutput, error) {
	saved := []shaderOutput{}
	var writers []*tensorfile.Writer
	for _, f := range b.outputs {
		to, err := f.writer.Data(f.tensor.Name)
		if err == nil {
			_, err = to.WriteAt(f.data, 0)
		}
		if err != nil {
			return nil, err
		}
		saved = append(saved, shaderOutput{f.bindings[0].String(), f.path, f.tensor.DType, f.tensor.Shape})
		writers = append(writers, f.writer)
	}
	return saved, tensorfile.CommitAll(writers...)
}

func (b *shaderBuffers) discard() {
	for _, f := range b.outputs {
		if f.writer != nil {
			f.writer.Close()
		}
	}
}
