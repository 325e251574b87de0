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
