package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/hub"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// read returns the bytes of an input, and sets its tensor if the file has a type.
func (f *boundFile) read(cmd *cobra.Command, program *shader.Program) ([]byte, error) {
	if isBareBytes(f.path) && f.tensor.Name == "" && !hub.IsAddress(f.path) {
		return readBareBytes(f.path)
	}
	file, untyped, err := openForBytes(cmd, f.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	printWarnings(cmd, warning.Each(warning.Input, file.Warnings...))
	data, err := f.readTensor(file)
	switch {
	case err != nil:
		return nil, err
	case untyped:
		f.tensor = tensorfile.Tensor{}
	case file.Container == "text":
		return f.roundText(cmd, program, data)
	}
	return data, nil
}

func readBareBytes(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: the input is not a regular file", path)
	}
	if err := checkBufferSize(path, info.Size()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (f *boundFile) readTensor(file *model.Model) ([]byte, error) {
	all := file.Tensors
	i := slices.IndexFunc(all, func(t *model.Tensor) bool { return t.Name == f.tensor.Name || f.tensor.Name == "" && len(all) == 1 })
	if i < 0 && f.tensor.Name == "" {
		return nil, fmt.Errorf("%s: it has %d tensors; pick one, as in %s#NAME", f.path, len(all), f.path)
	} else if i < 0 {
		return nil, fmt.Errorf("%s: no tensor is named %q; narrow info lists them", f.path, f.tensor.Name)
	}
	f.tensor = tensorfile.Tensor(all[i].Header())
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

// roundText gives a table, which has been read as f64, the type that the shader sees.
func (f *boundFile) roundText(cmd *cobra.Command, program *shader.Program, doubles []byte) ([]byte, error) {
	dtype, _ := program.Holds(f.bindings[0])
	to, err := parseElement(dtype)
	if err != nil {
		return nil, fmt.Errorf("%s: the shader gives binding %v no one type for text to take; narrow convert makes a tensor of it", f.path, f.bindings[0])
	}
	if !to.IsFloat() {
		f.tensor.Format, f.tensor.DType = to.Format, to.DType
		return f.integersOf(narrow.Cast[float64](doubles))
	}
	// The digits are read again, since rounding the f64 would round twice.
	file, err := openModel(cmd, f.path, store.OpenOptions{Stored: true, Format: to.Format})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return f.readTensor(file)
}

func (f *boundFile) integersOf(values []float64) (data []byte, err error) {
	width, _ := strconv.Atoi(f.tensor.DType[1:])
	low, high := 0.0, math.Ldexp(1, width)
	if f.tensor.DType[0] == 'i' {
		low, high = -high/2, high/2
	}
	for i, x := range values {
		if x != math.Trunc(x) || x < low || x >= high || math.Abs(x) >= 1<<53 {
			return nil, fmt.Errorf("%s: binding %v holds %s, and number %d of the table, %v, is not exactly one", f.path, f.bindings[0], f.tensor.DType, i+1, x)
		}
		for shift := 0; shift < width; shift += 8 {
			data = append(data, byte(int64(x)>>shift))
		}
	}
	return data, nil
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

// checkInputType refuses an input that the shader would misread, and says how to convert it.
func (f *boundFile) checkInputType(program *shader.Program) error {
	for _, b := range f.bindings {
		mismatch, ok := errors.AsType[*shader.TypeError](program.CheckType(b, f.tensor.DType))
		switch {
		case !ok:
		case f.tensor.IsFloat() && isFloatName(mismatch.Want):
			return fmt.Errorf("%s: %w; convert it first: narrow convert %s %s.safetensors --to %s", f.path, mismatch, f.path, mismatch.Want, mismatch.Want)
		case imageAt(program, b) != nil:
			return fmt.Errorf("%s: %w; save the numbers as %s", f.path, mismatch, mismatch.Want)
		default:
			return fmt.Errorf("%s: %w; save the numbers as floats or, to bind their bits, as a .bin file", f.path, mismatch)
		}
	}
	return nil
}

func isFloatName(dtype string) bool {
	_, err := narrow.ParseFormat(dtype)
	return err == nil
}

// imageAt returns nil for a binding that is not an image.
func imageAt(program *shader.Program, b shader.Binding) *shader.Image {
	for _, r := range program.Info().Resources {
		if r.Set == b.Set && r.Binding == b.Binding && r.Image != nil {
			return r.Image
		}
	}
	return nil
}
