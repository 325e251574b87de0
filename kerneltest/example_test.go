package kerneltest_test

import (
	"fmt"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/kerneltest"
)

// t stands for the argument of a test function.
var t *testing.T

func ExampleCheck() {
	widen := func(dst []float32, src []narrow.BF16) { narrow.Convert(dst, src, narrow.Mode{}) }
	oneByOne := func(dst []float32, src []narrow.BF16) {
		for i, x := range src {
			dst[i] = x.Float32()
		}
	}
	kerneltest.Check(t, kerneltest.Unary(widen, oneByOne))
}

// A kernel of any other signature is described in full. This one is a dot product.
func ExampleKernel() {
	adapt := func(dot func(a, b []float32) float32) func(*kerneltest.Array, []*kerneltest.Array) {
		return func(out *kerneltest.Array, in []*kerneltest.Array) {
			kerneltest.Slice[float32](out)[0] = dot(kerneltest.Slice[float32](in[0]), kerneltest.Slice[float32](in[1]))
		}
	}
	inSingle := func(a, b []float32) (sum float32) {
		for i := range a {
			sum += a[i] * b[i]
		}
		return sum
	}
	inDouble := func(a, b []float32) float32 {
		sum := 0.0
		for i := range a {
			sum += float64(a[i]) * float64(b[i])
		}
		return float32(sum)
	}

	f32 := kerneltest.TypeOf[float32]()
	positive := kerneltest.Operand{Type: f32, Fill: kerneltest.Uniform(0, 1)}
	kerneltest.Check(t, kerneltest.Kernel{
		Func:      adapt(inSingle),
		Reference: adapt(inDouble),
		Out:       kerneltest.Operand{Type: f32, Shape: kerneltest.Fixed(1)},
		In:        []kerneltest.Operand{positive, positive},
		Tolerance: kerneltest.Tolerance{Rel: 1e-4},
	})
}

func ExampleWatch() {
	image := kerneltest.NewArray(kerneltest.TypeOf[uint16](), kerneltest.Layout{Name: "image", Rows: 3, Cols: 4, Stride: 32})
	pixels := kerneltest.Slice[uint16](image)

	fmt.Println(kerneltest.Watch(func() { clear(pixels[16 : 16+5]) }, image))
	// Output: wrote 2 bytes after row 1 of image, at offsets +0 to +1: 00 00
}

func ExampleCompare() {
	got := kerneltest.FromSlice([]narrow.F16{{Bits: 0x3c00}, {Bits: 0x2e68}, {Bits: 0x0000}})
	want := kerneltest.FromSlice([]float32{1, 0.1, 1e-5})

	fmt.Println(kerneltest.Compare(got, want, kerneltest.Tolerance{Steps: 1, Flush: true}).Err())
	// Output:
	// wrong values: 1 of 3
	//   [1]: got 0.100097656 (0x2e68), want 0.1 (0x3dcccccd): off by 1.599976 steps
	//   worst: 1.599976 steps at [1]; absolute 9.77e-05 at [1]; relative 0.000977 at [1]
	//   allowed: flushed subnormal ×1
}
