package shader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/shader"
)

func ExampleCompile() {
	const text = `#version 450
#extension GL_EXT_float_e4m3 : require
layout(local_size_x = 4) in;
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) writeonly buffer Out { floate4m3_t y[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    saturatedConvertEXT(y[i], x[i] * FACTOR);
}`
	source := shader.Source{Name: "scale.comp", Text: []byte(text), Defines: map[string]string{"FACTOR": "2"}}
	program, _, err := shader.Compile(source, shader.Options{})
	if err != nil {
		log.Fatal(err)
	}
	x, y := []float32{0.6, 3, -100, 1000}, make([]narrow.E4M3FN, 4)
	err = program.Run(context.Background(), shader.Dispatch{
		Groups:  [3]int{1},
		Buffers: map[shader.Binding][]byte{{Binding: 0}: narrow.Cast[byte](x), {Binding: 1}: narrow.Cast[byte](y)},
	})
	fmt.Println(y, err)
	// Output: [1.25 6 -192 448] <nil>
}

func ExampleDiagnostics() {
	_, _, err := shader.Source{Name: "sum.comp", Text: []byte(`#version 450
#extension GL_EXT_bfloat16 : require
bfloat16_t twice(bfloat16_t x) { return x + x; }
void main() {}`)}.SPIRV()
	fmt.Println(err)
	// Output:
	// sum.comp:3:43: error: bfloat16_t has no arithmetic or comparison; convert it first
	// bfloat16_t twice(bfloat16_t x) { return x + x; }
	//                                           ^
}
