package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/container"
	"github.com/narrowfloat/narrow/internal/gpu/vm"
	"github.com/narrowfloat/narrow/internal/gpu/vm/ir"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/hub"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// shaderBuffers are the files that shader run binds.
type shaderBuffers struct {
	inputs, outputs []*boundFile
	force           bool
}

type boundFile struct {
	binding shader.Binding
	path    string
	tensor  tensorfile.Tensor // has no DType until that is known
	writer  *tensorfile.Writer
}

// addBoundFile appends BINDING=FILE to a list.
func addBoundFile(list *[]*boundFile, text string) (*boundFile, error) {
	name, path, _ := strings.Cut(text, "=")
	if path == "" {
		return nil, errors.New("want BINDING=FILE, such as 0=a.npy")
	}
	binding, err := parseBinding(name)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(*list, func(f *boundFile) bool { return f.binding == binding }) {
		return nil, fmt.Errorf("binding %v is given twice", binding)
	}
	*list = append(*list, &boundFile{binding: binding, path: path})
	return (*list)[len(*list)-1], nil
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
	switch {
	case n == 2 && filepath.Ext(parts[1]) == "":
		return errors.New("give both a type and a shape, as in 1=b.npy:f16:512x128")
	case n < 3:
		return nil
	}
	f.path = volume + strings.Join(parts[:n-2], ":")
	if f.tensor, err = parseElement(parts[n-2]); err != nil {
		return err
	}
	if f.tensor.Shape, err = parseShape(parts[n-1]); err != nil {
		return err
	}
	if _, err := container.Elements(f.tensor.Shape); err != nil {
		return err
	}
	return checkBufferSize(f.path, f.tensor.Size())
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
func (b *shaderBuffers) open(cmd *cobra.Command, sources []string) (map[shader.Binding][]byte, error) {
	buffers, typed := map[shader.Binding][]byte{}, map[shader.Binding]tensorfile.Tensor{}
	for _, f := range b.inputs {
		data, err := f.read(cmd)
		if err != nil {
			return nil, err
		}
		buffers[f.binding], typed[f.binding], sources = data, f.tensor, append(sources, f.path)
	}
	taken := map[string]bool{}
	for _, f := range b.outputs {
		full := resolved(f.path)
		err := atomicfile.CheckOutput(f.path, b.force, sources...)
		if err != nil {
			return nil, err
		}
		if taken[full] {
			return nil, fmt.Errorf("%s: two bindings cannot be saved to one file", f.path)
		}
		taken[full] = true
		initial, given := buffers[f.binding]
		if err := f.settleType(typed[f.binding], initial, given); err != nil {
			return nil, err
		}
		if f.writer, err = tensorfile.Create(f.path, []tensorfile.Tensor{f.tensor}, tensorfile.CreateOptions{NoReplace: !b.force}); err != nil {
			return nil, err
		}
		if printWarnings(cmd, warning.Each(warning.Output, f.writer.Warnings()...)); !given {
			buffers[f.binding] = make([]byte, f.tensor.Size())
		}
	}
	return buffers, nil
}

// doubts lists the bindings that are legal, but likely to give wrong values in silence.
func (b *shaderBuffers) doubts(program *shader.Program) (warnings []string) {
	for _, f := range b.inputs {
		// numpy's default types have 64 bits, and a table of text is read as f64.
		if widest, _ := vm.Of(program).Use(ir.Binding(f.binding)); widest > 0 && widest < 8 && slices.Contains([]string{"f64", "i64", "u64"}, f.tensor.DType) {
			warnings = append(warnings, fmt.Sprintf("%s holds %s, but the shader uses nothing over %d bits in binding %v; the bytes are bound unconverted",
				f.path, f.tensor.DType, 8*widest, f.binding))
		}
	}
	for _, f := range b.outputs {
		if _, writes := vm.Of(program).Use(ir.Binding(f.binding)); !writes {
			warnings = append(warnings, fmt.Sprintf("the shader never writes binding %v, so %s gets what that starts with", f.binding, f.path))
		}
	}
	return warnings
}

// settleType completes the tensor of an output from the input of its binding, if one is given.
func (f *boundFile) settleType(input tensorfile.Tensor, initial []byte, given bool) error {
	switch size := int64(len(initial)); {
	case f.tensor.DType != "" && given && f.tensor.Size() != size:
		return fmt.Errorf("%s: %s %v takes %d bytes, but the --in of binding %v has %d", f.path, f.tensor.DType, f.tensor.Shape, f.tensor.Size(), f.binding, size)
	case f.tensor.DType != "":
	case given && isBareBytes(f.path):
		f.tensor = tensorfile.Tensor{DType: "u8", Shape: []int64{size}}
	case input.DType != "":
		f.tensor = input
	default:
		return fmt.Errorf("%s: no --in gives binding %v a type and shape; add them, as in %s:f32:512x128", f.path, f.binding, f.path)
	}
	f.tensor.Name = cmp.Or(input.Name, "binding"+f.binding.String())
	return nil
}

func (f *boundFile) read(cmd *cobra.Command) ([]byte, error) {
	if isBareBytes(f.path) && f.tensor.Name == "" && !hub.IsAddress(f.path) {
		info, err := os.Stat(f.path)
		if err != nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s: the input is not a regular file", f.path)
		}
		if err := checkBufferSize(f.path, info.Size()); err != nil {
			return nil, err
		}
		return os.ReadFile(f.path)
	}
	file, untyped, err := openForBytes(cmd, f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	printWarnings(cmd, warning.Each(warning.Input, file.Warnings...))
	all := file.Tensors
	i := slices.IndexFunc(all, func(t *model.Tensor) bool { return t.Name == f.tensor.Name || f.tensor.Name == "" && len(all) == 1 })
	if i < 0 && f.tensor.Name == "" {
		return nil, fmt.Errorf("%s: it has %d tensors; pick one, as in %s#NAME", f.path, len(all), f.path)
	} else if i < 0 {
		return nil, fmt.Errorf("%s: no tensor is named %q; narrow info lists them", f.path, f.tensor.Name)
	}
	if f.tensor = tensorfile.Tensor(all[i].Header()); untyped {
		f.tensor = tensorfile.Tensor{}
	}
	section, err := all[i].Values()
	if err != nil {
		return nil, err
	}
	if err := checkBufferSize(f.path, section.Size()); err != nil {
		return nil, err
	}
	data := make([]byte, section.Size())
	_, err = io.ReadFull(section, data)
	return data, err
}

// openForBytes opens a tensor file as it is stored. For an .npy that does not name its type, any of the right size will do.
func openForBytes(cmd *cobra.Command, path string) (file *model.Model, untyped bool, err error) {
	file, err = openModel(cmd, path, store.OpenOptions{Stored: true})
	if errors.Is(err, store.ErrNeedsFormat) {
		for _, f := range []narrow.Format{narrow.FormatOf[narrow.E4M3FN](), narrow.FormatOf[narrow.BF16]()} {
			if file, err := openModel(cmd, path, store.OpenOptions{Stored: true, Format: f}); err == nil {
				return file, true, nil
			}
		}
	}
	return file, false, err
}

// save finishes no file until all are written.
func (b *shaderBuffers) save(buffers map[shader.Binding][]byte) ([]shaderOutput, error) {
	saved := []shaderOutput{}
	var writers []*tensorfile.Writer
	for _, f := range b.outputs {
		to, err := f.writer.Data(f.tensor.Name)
		if err == nil {
			_, err = to.WriteAt(buffers[f.binding], 0)
		}
		if err != nil {
			return nil, err
		}
		saved = append(saved, shaderOutput{f.binding.String(), f.path, f.tensor.DType, f.tensor.Shape})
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
