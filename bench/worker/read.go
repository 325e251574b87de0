//go:build linux

package main

import (
	"fmt"

	"github.com/narrowfloat/narrow/tensorfile"
)

// read takes the path of a model, and decodes its first tensor. The file stays open for the turns.
func read(args []string, output, _ []byte, _ int) (func(), error) {
	if len(args) != 1 {
		return nil, fmt.Errorf("want a path, not %q", args)
	}
	f, err := tensorfile.Open(args[0], tensorfile.OpenOptions{})
	if err != nil {
		return nil, err
	}
	values, err := f.Data(f.Tensors()[0].Name)
	if err != nil {
		return nil, err
	}
	_, err = values.ReadAt(output, 0)
	return func() { _, _ = values.ReadAt(output, 0) }, err // the first call has shown whether it fails
}
