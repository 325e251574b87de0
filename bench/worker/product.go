//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/vec"
)

// product takes the type or scheme of B, the rows of A, the columns of both, and a number of threads.
// The input is A and then B, in float32.
func product(args []string, output, input []byte, _ int) (func(), error) {
	var weights string
	var rows, cols, threads int
	if _, err := fmt.Sscan(strings.Join(args, " "), &weights, &rows, &cols, &threads); err != nil {
		return nil, fmt.Errorf("want a type, rows, columns and threads, not %q: %w", args, err)
	}
	c, floats := narrow.Cast[float32](output), narrow.Cast[float32](input)
	a, b := floats[:rows*cols], floats[rows*cols:]
	if err := quantized.allocate(2 * len(b)); err != nil {
		return nil, err
	}
	switch weights {
	case "f32":
		return func() { vec.MatMul(c, a, b, cols, threads) }, nil
	case "bf16":
		halves := narrow.Cast[narrow.BF16](quantized.bytes)
		narrow.Convert(halves, b, narrow.Mode{})
		return func() { vec.MatMul(c, a, halves, cols, threads) }, nil
	}
	scheme, err := block.ParseScheme(weights)
	if err != nil {
		return nil, err
	}
	m, err := block.MatrixOf(quantized.bytes[:len(b)], quantized.bytes[len(b):], len(b)/cols, cols, scheme, block.Options{})
	if err != nil {
		return nil, err
	}
	return func() { block.MatMul(c, a, m, threads) }, block.QuantizeInto(m, b, block.Options{})
}
