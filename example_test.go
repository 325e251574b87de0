package narrow_test

import (
	"fmt"
	"log"

	"github.com/narrowfloat/narrow"
)

func ExampleConvert() {
	weights := []float32{0.1, -2.7, 464, 1000}
	fp8 := make([]narrow.E4M3FN, len(weights))

	narrow.Convert(fp8, weights, narrow.Mode{})
	fmt.Println(fp8)
	narrow.Convert(fp8, weights, narrow.Mode{Saturate: true})
	fmt.Println(fp8)
	// Output:
	// [0.1015625 -2.75 448 NaN]
	// [0.1015625 -2.75 448 448]
}

func ExampleRound() {
	fmt.Println(narrow.Round[narrow.F16](0.5, narrow.Mode{}))
	fmt.Println(narrow.Round[narrow.F16](1e6, narrow.Mode{}))
	fmt.Println(narrow.Round[narrow.F16](1e6, narrow.Mode{Rounding: narrow.ToZero}))
	// Output:
	// 0.5 exact
	// +Inf inexact|overflow
	// 65504 inexact|overflow
}

// A bf16 has eight bits of precision, so a running sum of ones stalls at 256.
func ExampleFrom() {
	var sum narrow.BF16
	for range 1000 {
		sum = narrow.From[narrow.BF16](sum.Float64() + 1)
	}
	fmt.Println(sum)
	// Output: 256
}

func ExampleCast() {
	fromFile := []uint16{0x3c00, 0xc000, 0x7bff}
	fmt.Println(narrow.Cast[narrow.F16](fromFile))
	// Output: [1 -2 65504]
}

func ExampleInspect() {
	f := narrow.Inspect(narrow.F16{Bits: 0x0200})
	fmt.Printf("%v: %g × 2^%d\n", f.Class, f.Significand, f.Exponent)
	// Output: subnormal: 0.5 × 2^-14
}

func ExampleArray() {
	fp4 := narrow.NewArray(narrow.FormatOf[narrow.E2M1](), 4)
	narrow.Pack(fp4, []float32{0.4, 1.6, -3, 9}, narrow.Mode{})
	fmt.Printf("% x\n", fp4.Bytes())
	fmt.Println(fp4)
	// Output:
	// 31 7d
	// [0.5 1.5 -3 6]
}

// IEEE P3109's 8-bit signed format with precision 3 and infinities.
func ExampleNewFormat() {
	f, err := narrow.NewFormat(narrow.Layout{
		Name: "binary8p3se", ExponentBits: 5, FractionBits: 2, Bias: 16, NaN: narrow.NaNNegativeZero,
	})
	if err != nil {
		log.Fatal(err)
	}
	bits, _ := f.Encode(3.14, narrow.Mode{})
	fmt.Printf("%#x is %g; the largest value is %g\n", bits, f.Decode(bits), f.Max())
	// Output: 0x46 is 3; the largest value is 49152
}

func ExampleParse() {
	// This lies just above a tie of f16. As a float64 it would be the tie, and go down to 1.
	x, _ := narrow.Parse[narrow.F16]("1.00048828125000000000001")
	fmt.Println(x)

	_, err := narrow.Parse[narrow.E4M3FN]("500")
	fmt.Println(err)
	// Output:
	// 1.0009766
	// narrow: parsing "500" as e4m3fn: value out of range
}

func ExampleFormat() {
	f, _ := narrow.ParseFormat("torch.float8_e5m2")
	bits, flags := f.Encode(3.1, narrow.Mode{Rounding: narrow.ToPositiveInf})
	fmt.Println(f, f.Max())
	fmt.Printf("%#x is %v, %v\n", bits, f.Decode(bits), flags)
	// Output:
	// e5m2 57344
	// 0x43 is 3.5, inexact
}
