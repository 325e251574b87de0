//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
)

var conversions = map[string]func(output, input []byte, n int, m narrow.Mode) func(){
	"f32 f16":     conversion[float32, narrow.F16],
	"f16 f32":     conversion[narrow.F16, float32],
	"f32 bf16":    conversion[float32, narrow.BF16],
	"bf16 f32":    conversion[narrow.BF16, float32],
	"f32 e4m3fn":  conversion[float32, narrow.E4M3FN],
	"e4m3fn f32":  conversion[narrow.E4M3FN, float32],
	"f32 e5m2":    conversion[float32, narrow.E5M2],
	"e5m2 f32":    conversion[narrow.E5M2, float32],
	"bf16 e4m3fn": conversion[narrow.BF16, narrow.E4M3FN],
	"f32 e2m1":    conversion[float32, narrow.E2M1],
}

// convert takes the names of the source and destination formats, and perhaps of a rounding.
func convert(args []string, output, input []byte, n int) (func(), error) {
	var m narrow.Mode
	if len(args) == 3 {
		if err := m.Rounding.UnmarshalText([]byte(args[2])); err != nil {
			return nil, err
		}
		args = args[:2]
	}
	bind, ok := conversions[strings.Join(args, " ")]
	if !ok {
		return nil, fmt.Errorf("unknown conversion %q", args)
	}
	return bind(output, input, n, m), nil
}

func conversion[S, D narrow.Float](output, input []byte, n int, m narrow.Mode) func() {
	dst, src := narrow.Cast[D](output), narrow.Cast[S](input)[:n]
	return func() { narrow.Convert(dst, src, m) }
}
