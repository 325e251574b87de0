package vec_test

import (
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/vec"
)

// A softmax, in place.
func Example() {
	x := make([]narrow.F16, 3)
	narrow.Convert(x, []float32{0, -1, -2}, narrow.Mode{})

	vec.Exp(x, x)
	total := narrow.From[narrow.F16](float64(vec.Sum(x)))
	vec.Div(x, x, slices.Repeat([]narrow.F16{total}, len(x)))
	fmt.Printf("%.2f\n", x)
	// Output: [0.67 0.24 0.09]
}

func ExampleFrexp() {
	x, exponents := []float32{8, -0.75, 0}, make([]int32, 3)
	vec.Frexp(x, exponents, x)
	fmt.Println(x, exponents)
	// Output: [0.5 -0.75 0] [4 0 0]
}

func ExampleMatVec() {
	w := make([]narrow.E4M3FN, 6)
	narrow.Convert(w, []float32{1, 2, 3, 4, 5, 6}, narrow.Mode{})

	product := make([]float32, 2)
	vec.MatVec(product, w, []float32{1, 0.5, -1})
	fmt.Println(product)
	// Output: [-1 0.5]
}

// A linear layer with three inputs and two outputs takes a batch of two.
func ExampleMatMul() {
	weight := make([]narrow.BF16, 6)
	narrow.Convert(weight, []float32{1, 2, 3, 4, 5, 6}, narrow.Mode{})

	outputs := make([]float32, 4)
	vec.MatMul(outputs, []float32{1, 0.5, -1, 100, 10, 1}, weight, 3, 0)
	fmt.Println(outputs[:2], outputs[2:])
	// Output: [-1 0.5] [123 456]
}
