//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/vec"
)

// matrixColumns is as in functions.py.
const matrixColumns = 1024

type binder func(output, input []byte, n int) func()

var functions = map[string]binder{
	"exp f16":     ofOne(vec.Exp[narrow.F16]),
	"exp bf16":    ofOne(vec.Exp[narrow.BF16]),
	"log f16":     ofOne(vec.Log[narrow.F16]),
	"log bf16":    ofOne(vec.Log[narrow.BF16]),
	"tanh f16":    ofOne(vec.Tanh[narrow.F16]),
	"tanh bf16":   ofOne(vec.Tanh[narrow.BF16]),
	"sin bf16":    ofOne(vec.Sin[narrow.BF16]),
	"add f16":     ofTwo(vec.Add[narrow.F16]),
	"add bf16":    ofTwo(vec.Add[narrow.BF16]),
	"div bf16":    ofTwo(vec.Div[narrow.BF16]),
	"mul e4m3fn":  ofTwo(vec.Mul[narrow.E4M3FN]),
	"matvec bf16": matrixTimesVector[narrow.BF16],
}

// function takes the names of a function and a format.
func function(args []string, output, input []byte, n int) (func(), error) {
	bind, ok := functions[strings.Join(args, " ")]
	if !ok {
		return nil, fmt.Errorf("unknown function %q", args)
	}
	return bind(output, input, n), nil
}

func ofOne[T narrow.Float](f func(dst, src []T)) binder {
	return func(output, input []byte, n int) func() {
		dst, src := narrow.Cast[T](output), narrow.Cast[T](input)[:n]
		return func() { f(dst, src) }
	}
}

func ofTwo[T narrow.Float](f func(dst, x, y []T)) binder {
	return func(output, input []byte, n int) func() {
		dst, both := narrow.Cast[T](output), narrow.Cast[T](input)
		return func() { f(dst, both[:n], both[n:]) }
	}
}

// matrixTimesVector takes the first row for the vector. It converts that and the product, which the peers hold as T.
func matrixTimesVector[T narrow.Float](output, input []byte, n int) func() {
	dst, w := narrow.Cast[T](output), narrow.Cast[T](input)[:n]
	x, product := make([]float32, matrixColumns), make([]float32, len(dst))
	return func() {
		narrow.Convert(x, w[:matrixColumns], narrow.Mode{})
		vec.MatVec(product, w, x)
		narrow.Convert(dst, product, narrow.Mode{})
	}
}
