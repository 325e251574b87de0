package shader_test

import (
	"math"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/shader"
)

// feature runs a scene of testdata/features.comp in one workgroup, and compares its results.
func feature(t *testing.T, o shader.Options, d shader.Dispatch, want ...int32) {
	t.Helper()
	for _, d.Check = range []bool{false, true} {
		got := make([]int32, len(want))
		d.Groups, d.Buffers[shader.Binding{}] = [3]int{1}, bytesOf(got...)
		must(t, butUndefined(load(t, module(t, "features"), o).Run(t.Context(), d)))
		if !slices.Equal(got, want) {
			t.Errorf("%v gives %d, want %d", o, got, want)
		}
	}
}

func scene(number, invocations int) shader.Options {
	return shader.Options{Spec: map[uint32]any{0: number, 1: invocations}}
}

func TestBufferReferences(t *testing.T) {
	a, b := shader.Binding{Binding: 7}, shader.Binding{Set: 3, Binding: 1}
	buffers := map[shader.Binding][]byte{
		a: bytesOf(b.Address()+16, 1, 0, 20, a.Address(), 300),
		b: bytesOf(0, 4000, b.Address(), 50000),
	}
	feature(t, scene(1, 3), shader.Dispatch{Buffers: buffers, Push: bytesOf(a.Address())}, 54001, 20, 54301)
}

func TestArraysOfBuffers(t *testing.T) {
	buffers := map[shader.Binding][]byte{
		{Binding: 2}:             bytesOf[int32](1, 2),
		{Binding: 2, Element: 1}: bytesOf[int32](10, 20, 30),
		{Binding: 2, Element: 2}: bytesOf[int32](7),
	}
	feature(t, scene(2, 5), shader.Dispatch{Buffers: buffers}, 211, 320, 117, 212, 330)
}

func TestSharedBlocksAlias(t *testing.T) {
	feature(t, scene(3, 4), shader.Dispatch{Buffers: bind()}, 4, 5, 6, 7)
}

func TestSpecialization(t *testing.T) {
	feature(t, scene(4, 7), shader.Dispatch{Buffers: bind()}, 0, 1, 4, 9, 16, 0, 1)
	feature(t, shader.Options{Spec: map[uint32]any{0: 4, 1: "0x4", 2: uint(3), 3: 2.5, 4: -4, 5: true}}, shader.Dispatch{Buffers: bind()}, -40, -22, -10, -40)
	feature(t, shader.Options{Spec: map[uint32]any{0: 4, 1: 2, 2: 1024}}, shader.Dispatch{Buffers: bind()}, 0, 1)
}

func TestFloatAtomicExtremes(t *testing.T) {
	// The NaN must leave both as they were. Each result is 100 times the least so far, plus the greatest.
	values := []float64{2, 2, -1, 5, math.NaN(), -3, 4, 0}
	halves, singles := make([]f16, len(values)), make([]float32, len(values))
	narrow.Convert(halves, values, narrow.Mode{})
	narrow.Convert(singles, values, narrow.Mode{})
	for number, input := range map[int][]byte{9: bytesOf(halves...), 10: bytesOf(singles...), 11: bytesOf(values...)} {
		got := make([]int32, 6)
		run(t, load(t, module(t, "features"), scene(number, len(got))), 1, nil, bytesOf(got...), input)
		if want := []int32{202, -98, -95, -95, -295, -295}; !slices.Equal(got, want) {
			t.Errorf("scene %d gives %d, want %d", number, got, want)
		}
	}
}

func TestShaderBallot(t *testing.T) {
	o := scene(12, 128)
	o.SubgroupSize = 64
	feature(t, o, shader.Dispatch{Buffers: bind()},
		0b1010, 33, 35, 0b111, 0b1010, 33, 35, 0b1111, 0b1010, 33, 35, 0b11111,
		0b1010, 97, 99, 0b111, 0b1010, 97, 99, 0b1111, 0b1010, 97, 99, 0b11111)
}

func TestQuadVotes(t *testing.T) {
	feature(t, scene(13, 14), shader.Dispatch{Buffers: bind()}, 1, 1, 1, 1, 10, 10, 10, 10, 10, 0, 10, 10, 0, 0)
}

// Where eight doubles do not fit a register, as without AVX-512, lavapipe takes ties toward zero: 63.5 to 63.
// GLSL.std.450 wants the even neighbour, so floats.comp leaves doubles out. These results are numpy.rint's.
func TestRoundEvenOfDoubles(t *testing.T) {
	values := bytesOf(63.5, 62.5, -63.5, 0.5, 63.4375, 62.5+0x1p-40, 0.5-0x1p-54)
	feature(t, scene(14, 7), shader.Dispatch{Buffers: bind(nil, values)}, 64, 62, -64, 0, 63, 63, 0)
}

func TestCooperativeMatrices(t *testing.T) {
	values, integers := make([]float32, 176), make([]int8, 176)
	for i, x := range randomBytes(4, len(values)) {
		values[i], integers[i] = float32(x%25)-12, int8(x%25)-12
	}
	var exact, saturated []int32
	for i := range 32 {
		sum := int32(3)
		for k := range 12 {
			sum += int32(values[i/4*16+k] * values[128+i%4*12+k])
		}
		exact, saturated = append(exact, sum-1), append(saturated, int32(int8(min(max(sum, -128), 127)-1)))
	}
	brains, minis := make([]bf16, len(values)), make([]e4m3, len(values))
	narrow.Convert(brains, values, narrow.Mode{})
	narrow.Convert(minis, values, narrow.Mode{})
	for _, size := range []int{1, 8, 32} {
		for number, input := range map[int][]byte{5: bytesOf(integers...), 6: bytesOf(integers...), 7: bytesOf(brains...), 8: bytesOf(minis...)} {
			o, want := scene(number, size), exact
			if o.SubgroupSize = size; number == 6 {
				want = saturated
			}
			feature(t, o, shader.Dispatch{Buffers: bind(nil, input)}, want...)
		}
	}
	// A subgroup that has more invocations than the matrix has elements.
	o := scene(5, 64)
	o.SubgroupSize = 64
	feature(t, o, shader.Dispatch{Buffers: bind(nil, bytesOf(integers...))}, exact...)
}
