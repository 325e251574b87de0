package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// A tensorRef is an argument of the form FILE[#TENSOR].
type tensorRef struct {
	operand
	name string
}

// openRef opens the file of an argument. The options are for a file that does not say what it holds.
func openRef(cmd *cobra.Command, text string, o store.OpenOptions) (*tensorRef, error) {
	ref := &tensorRef{operand: operand{path: text, options: o}}
	if _, err := os.Stat(text); err != nil { // a file may have # in its name
		if i := strings.LastIndex(text, "#"); i > 0 {
			ref.path, ref.name = text[:i], text[i+1:]
		}
	}
	return ref, ref.open(cmd)
}

// tensor returns the one that is named, or else the file's only one.
func (r *tensorRef) tensor() (*model.Tensor, error) {
	switch {
	case r.name == "" && len(r.Tensors) == 1:
		return r.Tensors[0], nil
	case r.name == "":
		return nil, fmt.Errorf("%s: it has %d tensors; pick one, as in %[1]s#NAME", r.path, len(r.Tensors))
	case r.Tensor(r.name) == nil:
		return nil, fmt.Errorf("%s: no tensor is named %q; narrow info lists them", r.path, r.name)
	}
	return r.Tensor(r.name), nil
}
