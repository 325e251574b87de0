//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/x448/float16"

	"github.com/narrowfloat/narrow"
)

// x448 takes the name of the destination format, f16 or f32, and converts from the other with the Go peer.
func x448(args []string, output, input []byte, n int) (func(), error) {
	switch strings.Join(args, " ") {
	case "f16":
		dst, src := narrow.Cast[float16.Float16](output)[:n], narrow.Cast[float32](input)[:n]
		return func() {
			for i, x := range src {
				dst[i] = float16.Fromfloat32(x)
			}
		}, nil
	case "f32":
		dst, src := narrow.Cast[float32](output)[:n], narrow.Cast[float16.Float16](input)[:n]
		return func() {
			for i, x := range src {
				dst[i] = x.Float32()
			}
		}, nil
	}
	return nil, fmt.Errorf("x448 does not convert to %q", args)
}
