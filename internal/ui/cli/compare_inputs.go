package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/inspect/compare"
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

func (c *compareInputs) open(cmd *cobra.Command) (inputs []compare.InputFile, err error) {
	for _, text := range c.refs {
		file, err := openRef(cmd, text, c.options)
		if errors.Is(err, store.ErrNeedsFormat) {
			return nil, fmt.Errorf("%w; name it with --inputs-from", errors.Unwrap(err)) // less its advice to give --from
		} else if err != nil {
			return nil, err
		}
		c.files = append(c.files, file)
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
