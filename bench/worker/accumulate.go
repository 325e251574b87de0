//go:build linux

package main

import (
	"context"
	"fmt"
	"log"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/matmul"
)

// accumulate takes a format and an accumulation. The input is two square matrices of side n, in float32.
func accumulate(args []string, output, input []byte, n int) (func(), error) {
	if len(args) != 2 {
		return nil, fmt.Errorf("want a format and an accumulation, not %q", args)
	}
	format, err := narrow.ParseFormat(args[0])
	if err != nil {
		return nil, err
	}
	both, dst := narrow.NewArray(format, 2*n*n), narrow.ArrayOf(narrow.FormatOf[float32](), output, n*n)
	narrow.Pack(both, narrow.Cast[float32](input), narrow.Mode{})
	a, b := matmul.Dense(both.Slice(0, n*n), n, n), matmul.Dense(both.Slice(n*n, 2*n*n), n, n)
	options := matmul.Options{Accumulate: matmul.Accumulation(args[1]), Threads: 1}
	return func() {
		if err := matmul.Product(context.Background(), dst, a, b, options); err != nil {
			log.Fatal(err)
		}
	}, nil
}
