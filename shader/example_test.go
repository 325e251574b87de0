package shader_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/shader"
)

// The shader adds a push constant to each float in binding 0, and saturates the sum to FP8 in binding 1.
func Example() {
	spv, err := os.ReadFile("testdata/example.spv")
	if err != nil {
		log.Fatal(err)
	}
	program, err := shader.Load(spv, shader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	x, y := []float32{0, 2.1, 1000}, make([]narrow.E4M3FN, 3)
	err = program.Run(context.Background(), shader.Dispatch{
		Groups:  [3]int{1},
		Buffers: map[shader.Binding][]byte{{Binding: 0}: narrow.Cast[byte](x), {Binding: 1}: narrow.Cast[byte](y)},
		Push:    narrow.Cast[byte]([]float32{0.3}),
	})
	fmt.Println(y, err)
	// Output: [0.3125 2.5 448] <nil>
}

func ExampleFaults() {
	spv, _ := os.ReadFile("testdata/example.spv")
	program, _ := shader.Load(spv, shader.Options{})
	err := program.Run(context.Background(), shader.Dispatch{
		Groups:  [3]int{2},
		Buffers: map[shader.Binding][]byte{{Binding: 0}: make([]byte, 400), {Binding: 1}: make([]byte, 70)},
		Push:    make([]byte, 4),
	})
	if faults, ok := errors.AsType[shader.Faults](err); ok {
		fmt.Println(faults[0].Kind, faults[0].Binding, faults[0].Offset)
		fmt.Println(faults[0])
	}
	// Output:
	// out-of-bounds 1 70
	// example.comp:12: invocation (6,0,0) of workgroup (1,0,0): out of bounds: 1-byte write at offset 70 of binding 1 "Result", which has 70 bytes
}
