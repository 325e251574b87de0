package block_test

import (
	"fmt"
	"log"
	"math"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
)

func Example() {
	weights := make([]float32, 2*32)
	copy(weights, []float32{0.7, -0.26, 0.1, 0.02})
	copy(weights[32:], []float32{40, 30, -20, 10})

	m, err := block.Quantize(weights, 2, 32, block.MXFP4, block.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(m.Elements.Bytes()), "bytes, with the scales", m.Scales.At(0), "and", m.Scales.At(1))

	block.Dequantize(weights, m)
	fmt.Println(weights[:4], weights[32:36])
	// Output:
	// 32 bytes, with the scales 0.125 and 8
	// [0.75 -0.25 0.125 0] [32 32 -16 8]
}

func ExampleQuantize_notFinite() {
	weights := []float32{1, 2, float32(math.Inf(-1)), 4}
	_, err := block.Quantize(weights, 2, 2, block.FP8Channel, block.Options{})
	fmt.Println(err)
	// Output: the value at index 2 is -Inf, which no scheme can hold
}

// Layers that an inference engine fuses must share one global scale.
func ExampleAbsMax() {
	gate, up := []float32{15: 21}, []float32{15: -42}

	var options block.Options
	for _, weights := range [][]float32{gate, up} {
		absMax, err := block.AbsMax(weights)
		if err != nil {
			log.Fatal(err)
		}
		options.AbsMax = max(options.AbsMax, absMax)
	}
	for _, weights := range [][]float32{gate, up} {
		m, err := block.Quantize(weights, 1, 16, block.NVFP4, options)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(m.Elements.At(15), "×", m.Scales.At(0), "/", m.Global.Scale)
	}
	// Output:
	// 6 × 224 / 64
	// -6 × 448 / 64
}

// A checkpoint's bytes are decoded where they lie. These are NVFP4 as ModelOpt writes it.
func ExampleMatrixOf() {
	elements, scales := []byte{0x21, 0xf7, 0, 0, 0, 0, 0, 0}, []byte{0x40}
	m, err := block.MatrixOf(elements, scales, 1, 16, block.NVFP4, block.Options{})
	if err != nil {
		log.Fatal(err)
	}
	m.Global = block.Global{Op: block.GlobalMultiply, Scale: 0.25}

	values := make([]narrow.BF16, 16)
	block.Dequantize(values, m)
	fmt.Println(values[:4])
	// Output: [0.25 0.5 3 -3]
}

func ExampleMatVec() {
	m, err := block.Quantize([]float32{1, 2, 7, -14, 0, 4}, 2, 3, block.FP8Channel, block.Options{})
	if err != nil {
		log.Fatal(err)
	}
	y := make([]float32, m.Rows)
	block.MatVec(y, m, []float32{100, 10, 1})
	fmt.Println(y)
	// Output: [127 -1396]
}

// A linear layer with three inputs and two outputs takes a batch of two.
func ExampleMatMul() {
	weight, err := block.Quantize([]float32{1, 2, 7, -14, 0, 4}, 2, 3, block.FP8Channel, block.Options{})
	if err != nil {
		log.Fatal(err)
	}
	outputs := make([]float32, 2*weight.Rows)
	block.MatMul(outputs, []float32{100, 10, 1, 0, 0, 1}, weight, 0)
	fmt.Println(outputs[:2], outputs[2:])
	// Output: [127 -1396] [7 4]
}
