// Gen writes the amd64 kernels of package simd. Each kernel is described once,
// for a vector of either width, and emitted for AVX2 and for AVX-512.
//
// Operands are in the order of Go's assembler: sources last to first, then the destination.
package main

import (
	"errors"
	"flag"
	"log"
	"os"

	. "github.com/mmcloughlin/avo/build"
)

// families maps the stem of an output file to the kernels in it.
var families = map[string]func(isa){
	"wide":       wideKernels,
	"encode":     encodeKernels,
	"truncate":   truncateKernels,
	"decode":     decodeKernels,
	"nibble":     nibbleKernels,
	"measure":    measureKernels,
	"dot":        dotKernels,
	"quantize":   quantizeKernels,
	"lookahead":  lookaheadKernels,
	"dequantize": dequantizeKernels,
	"scaleddot":  scaledDotKernels,
	"arithmetic": arithmeticKernels,
	"lanes":      laneKernels,
	"logb":       logbKernels,
	"lookup":     lookupKernels,
	"activation": activationKernels,
	"product":    productKernels,
	"ggml":       ggmlKernels,
	"aligned":    alignedKernels,
	"turn":       turnKernels,
	"sift":       siftKernels,
	"groups":     groupKernels,
	"fit":        fitKernels,
}

func main() {
	family := flag.String("family", "", "which kernels to write")
	flag.Parse()
	kernels := families[*family]
	if kernels == nil {
		log.Fatalf("unknown family %q", *family)
	}
	// Kernels read the types of package simd. Without its assembly it compiles whatever has been generated.
	if err := errors.Join(os.Chdir(".."), os.Setenv("GOFLAGS", "-tags=purego")); err != nil {
		log.Fatal(err)
	}
	Package(".")
	ConstraintExpr("!purego")
	kernels(avx2)
	kernels(avx512)
	// Setting these empties the files, so it must wait until the package is loaded.
	if err := errors.Join(flag.Set("out", *family+"_amd64.s"), flag.Set("stubs", *family+"_amd64.go"), flag.Set("pkg", "simd")); err != nil {
		log.Fatal(err)
	}
	Generate()
}
