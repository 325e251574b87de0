package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/compare"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// compareInputs are the files of --inputs.
type compareInputs struct {
	refs    []string
	options store.OpenOptions
	files   []*tensorRef
}

func (c *compareInputs) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&c.refs, "inputs", nil, "explain mismatches from the inputs in\n`FILE`[#TENSOR]; repeatable")
	addParsedFlag(cmd, &c.options.Format, "inputs-from", "the `FORMAT` of inputs that are raw or untyped", narrow.ParseFormat, formatNames()...)
}

// open opens the inputs of the one tensor that is compared, or of several if that is nil.
func (c *compareInputs) open(cmd *cobra.Command, output *model.Tensor) (inputs []compare.InputFile, err error) {
	for _, text := range c.refs {
		file, err := openRef(cmd, text, c.options)
		if errors.Is(err, store.ErrNeedsFormat) {
			return nil, fmt.Errorf("%w; name it with --inputs-from", errors.Unwrap(err)) // less its advice to give --from
		} else if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
	}
	if err := c.shapeFactors(cmd, output); err != nil {
		return nil, err
	}
	if err := c.shapeAddend(cmd, output); err != nil {
		return nil, err
	}
	for _, file := range c.files {
		input := compare.InputFile{Model: file.Model, Label: strings.TrimSuffix(filepath.Base(file.path), filepath.Ext(file.path))}
		if file.name != "" {
			if input.Chosen, err = file.tensor(); err != nil {
				return nil, err
			}
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// shapeFactors makes the first two inputs M×K and N×K, if they are raw and their sizes suit a product of M×N.
func (c *compareInputs) shapeFactors(cmd *cobra.Command, output *model.Tensor) error {
	if len(c.files) < 2 || output == nil || len(output.Shape) != 2 || output.Len() == 0 {
		return nil
	}
	factors := c.files[:2]
	if factors[0].Container != "raw" || factors[1].Container != "raw" {
		return nil
	}
	k := factors[0].Tensors[0].Len() / output.Shape[0]
	for i, file := range factors {
		if file.Tensors[0].Len() != output.Shape[i]*k {
			return nil
		}
	}
	for i, file := range factors {
		if err := file.reshape(cmd, []int64{output.Shape[i], k}); err != nil {
			return err
		}
	}
	return nil
}

// shapeAddend gives a third input the shape of the output, if it is raw and as long.
func (c *compareInputs) shapeAddend(cmd *cobra.Command, output *model.Tensor) error {
	if len(c.files) != 3 || output == nil || c.files[2].Container != "raw" || c.files[2].Tensors[0].Len() != output.Len() {
		return nil
	}
	return c.files[2].reshape(cmd, output.Shape)
}

// reshape opens a raw file again.
func (r *tensorRef) reshape(cmd *cobra.Command, shape []int64) error {
	r.close()
	r.options.Shape = shape
	return r.open(cmd)
}

func (c *compareInputs) paths() (paths []string) {
	for _, file := range c.files {
		paths = append(paths, file.path)
	}
	return paths
}

func (c *compareInputs) close() {
	for _, file := range c.files {
		file.close()
	}
}
