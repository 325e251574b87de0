//go:build linux

package main

import (
	"errors"
	"fmt"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/vec"
)

// matrixCols is as in blocks.py.
const matrixCols = 4096

// quantized holds the matrix that a call of scaled reads or writes.
var quantized buffer

// scaled takes an action, a scheme and a scale rule, or "given" for the default rule with the largest magnitude given.
// The input is a matrix in bf16, whose first row also serves as a vector.
func scaled(args []string, output, input []byte, n int) (func(), error) {
	if len(args) != 3 {
		return nil, fmt.Errorf("want an action, a scheme and a scale rule, not %q", args)
	}
	action, src, floats := args[0], narrow.Cast[narrow.BF16](input)[:n], narrow.Cast[float32](output)
	x := make([]float32, matrixCols)
	narrow.Convert(x, src[:matrixCols], narrow.Mode{})
	if action == "matvec" && args[1] == "bf16" {
		return func() { vec.MatVec(floats, src, x) }, nil
	}

	var scheme block.Scheme
	o, err := optionsOf(args[2], src)
	if err := errors.Join(err, scheme.UnmarshalText([]byte(args[1])), quantized.allocate(2*n)); err != nil {
		return nil, err
	}
	m, err := block.MatrixOf(quantized.bytes[:n], quantized.bytes[n:], n/matrixCols, matrixCols, scheme, o)
	if err != nil {
		return nil, err
	}
	if err := block.QuantizeInto(m, src, o); err != nil {
		return nil, err
	}
	switch action {
	case "quantize":
		return func() { _ = block.QuantizeInto(m, src, o) }, nil // it has just succeeded
	case "decode":
		return func() { block.Dequantize(floats, m) }, nil
	case "matvec":
		return func() { block.MatVec(floats, m, x) }, nil
	}
	return nil, fmt.Errorf("unknown action %q", action)
}

func optionsOf(rule string, src []narrow.BF16) (o block.Options, err error) {
	if rule == "given" {
		o.AbsMax, err = block.AbsMax(src)
	} else {
		err = o.ScaleRule.UnmarshalText([]byte(rule))
	}
	return o, err
}
