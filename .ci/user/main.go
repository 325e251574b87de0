// This program stands for a user's own module: it imports every public package, and checks a few results.
package main

import (
	"context"
	"log"
	"os"
	"slices"

	"github.com/narrowfloat/narrow"
	_ "github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/convert"
	_ "github.com/narrowfloat/narrow/kerneltest"
	_ "github.com/narrowfloat/narrow/nmath"
	_ "github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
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
	convertModel(os.Args[1], "mixed")
}

// convertModel gives a Llama attention in FP8 and MLPs in NVFP4.
func convertModel(in, out string) {
	recipe := convert.Recipe{To: "nvfp4", Set: []convert.Rule{{Match: "*.self_attn.*", To: "fp8-channel"}}}
	plan, err := convert.NewPlan(in, out, recipe, convert.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := plan.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	model, err := tensorfile.Open(out, tensorfile.OpenOptions{})
	if err != nil {
		log.Fatal(err)
	}
	counts := map[string]int{}
	for _, t := range model.Tensors() {
		counts[t.DType]++
	}
	if layers := counts["nvfp4"] / 3; layers == 0 || counts["fp8-channel"] != 4*layers {
		log.Fatalf("the output has %v", counts)
	}
}
