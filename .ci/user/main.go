// This program stands for a user's own module: it imports every public package, and checks a few results.
package main

import (
	"log"
	"slices"

	"github.com/narrowfloat/narrow"
	_ "github.com/narrowfloat/narrow/block"
	_ "github.com/narrowfloat/narrow/kerneltest"
	_ "github.com/narrowfloat/narrow/nmath"
	_ "github.com/narrowfloat/narrow/shader"
	_ "github.com/narrowfloat/narrow/tensorfile"
	"github.com/narrowfloat/narrow/vec"
)

func main() {
	fp8 := make([]narrow.E4M3FN, 3)
	narrow.Convert(fp8, []float32{1, -2.7, 1000}, narrow.Mode{Saturate: true})
	if got, want := narrow.Cast[byte](fp8), []byte{0x38, 0xc3, 0x7e}; !slices.Equal(got, want) {
		log.Fatalf("the codes are %#x, want %#x", got, want)
	}
	if got, want := vec.Sum(fp8), float32(1-2.75+448); got != want {
		log.Fatalf("their sum is %v, want %v", got, want)
	}
}
