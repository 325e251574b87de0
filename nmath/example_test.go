package nmath_test

import (
	"fmt"
	"math"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/nmath"
)

func Example() {
	x := narrow.From[narrow.F16](1)
	fmt.Println(nmath.Exp(x), nmath.Atanpi(x), nmath.Log(nmath.Sub(x, x)))
	// Output: 2.71875 0.25 -Inf
}

func ExampleFMA() {
	x, one := narrow.From[narrow.BF16](1+1.0/128), narrow.From[narrow.BF16](1)
	y := nmath.Nextafter(one, narrow.BF16{}) // 1 - 1/256
	fmt.Println(nmath.Sub(nmath.Mul(x, y), one), nmath.FMA(x, y, nmath.Neg(one)))
	// Output: 0 0.0038757324
}

func ExampleLogb() {
	fmt.Println(nmath.Logb(narrow.F16{Bits: 1}), nmath.Logb(float32(1000)))

	x := narrow.From[narrow.E5M2](512)
	fmt.Println(nmath.Logb(x), nmath.Ilogb(x)) // e5m2 has no 9
	// Output:
	// -24 9
	// 8 9
}

func ExampleCompare() {
	values := make([]narrow.E5M2, 5)
	narrow.Convert(values, []float64{2, math.NaN(), 0, math.Inf(-1), math.Copysign(0, -1)}, narrow.Mode{})
	slices.SortFunc(values, nmath.Compare)
	fmt.Println(values)
	// Output: [-Inf -0 0 2 NaN]
}
