package vectors

import (
	"context"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

// A wholeSet is a set that is made in memory, a tensor at a time.
type wholeSet struct {
	Set
	data [][]byte
}

// add appends a tensor of floats, with a few words on what it holds.
func (w *wholeSet) add(name, holds string, values narrow.Array, shape ...int64) {
	w.addBytes(tensorfile.Tensor{Name: name, Format: values.Format(), DType: values.Format().String(), Shape: shape}, holds, values.Bytes())
}

func (w *wholeSet) addBytes(t tensorfile.Tensor, holds string, data []byte) {
	w.Tensors, w.Holds, w.data = append(w.Tensors, t), append(w.Holds, holds), append(w.data, data)
}

func (w *wholeSet) save(ctx context.Context, path string, force bool, metadata map[string]string) (Set, error) {
	metadata["rows"] = strings.Join(HardCases, ", ")
	return w.write(ctx, path, force, metadata, func(start, _ int) [][]byte {
		if start > 0 {
			return nil // the first chunk was everything
		}
		return w.data
	})
}
