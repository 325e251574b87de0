package shader_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/shader"
)

func programOf(t testing.TB, text string, o shader.Options) *shader.Program {
	t.Helper()
	p, _, err := shader.Compile(shader.Source{Name: "k.comp", Text: []byte(text)}, o)
	must(t, err)
	return p
}

func TestAnIndexedArrayHasNoHoles(t *testing.T) {
	p := programOf(t, `#version 450
		layout(binding = 0) buffer Y { float y[]; };
		layout(push_constant) uniform P { float w[3]; float gain; };
		void main() { y[gl_WorkGroupID.x] = gain * w[gl_WorkGroupID.x]; }`, shader.Options{})
	d := shader.Dispatch{Groups: [3]int{3}, Buffers: bind(make([]byte, 12)), Values: map[string]any{"w[0]": 1, "w[2]": 3, "gain": 2}}
	failsWith(t, p.Run(t.Context(), d), `"w[1]" has no value`)
	d.Values["w[1]"] = 2
	must(t, p.Run(t.Context(), d))
	d.Values["P.gain"] = 5
	failsWith(t, p.Run(t.Context(), d), "set twice")
}

func TestNamesFollowTheLayout(t *testing.T) {
	p := programOf(t, `#version 450
		#extension GL_EXT_buffer_reference : require
		struct Light { float power; vec3 colour; };
		layout(buffer_reference) buffer Far { float z; };
		layout(constant_id = 4) const float gain = 1;
		layout(binding = 0) buffer Y { float y[]; };
		layout(binding = 1, row_major) uniform Scene { bool on; Light lights[2]; mat2 turn; } scene;
		layout(push_constant) uniform P { float first; Far far; } p;
		void main() { y[0] = gain * p.first; y[1] = scene.lights[1].colour.z; y[2] = scene.turn[0][1]; y[3] = scene.on ? p.far.z : 0; }`,
		shader.Options{SpecByName: map[string]any{"gain": 3}})
	y := make([]float32, 4)
	d := shader.Dispatch{Groups: [3]int{1},
		Tensors: map[string]shader.Tensor{"y": {DType: "f32", Data: narrow.Cast[byte](y)}, "9": {Data: bytesOf[float32](8)}},
		Values: map[string]any{"p.first": 0.5, "far": shader.Binding{Binding: 9}, "Scene.on": true,
			"lights[1].colour": []float32{4, 5, 6}, "turn": [][]int{{1, 2}, {3, 4}}}}
	must(t, p.Run(t.Context(), d))
	if want := []float32{1.5, 6, 2, 8}; !slices.Equal(y, want) {
		t.Errorf("got %v, want %v", y, want)
	}
	d.Tensors["y"] = shader.Tensor{DType: "bf16", Data: make([]byte, 16)}
	if e, ok := errors.AsType[*shader.TypeError](p.Run(t.Context(), d)); !ok || e.Want != "f32" {
		t.Errorf("a bf16 tensor gives %v", e)
	}
}

func TestNumbersDoNotLandInPadding(t *testing.T) {
	for _, c := range []struct {
		block, read string
		shape       []int64
		want        string
	}{
		{"buffer X { vec3 x[]; }", "x[1].x", []int64{4, 3}, "rows of 3 numbers, but the shader's are 4 apart"},
		{"buffer X { vec3 x[]; }", "x[1].x", []int64{3, 4}, ""},
		{"buffer X { vec3 x[]; }", "x[1].x", []int64{12, 1}, ""},
		{"buffer X { vec2 x[]; }", "x[1].x", []int64{4, 2}, ""},
		{"uniform X { float x[8]; }", "x[1]", []int64{8, 1}, "has 8 numbers, but with its padding"},
		{"uniform X { float x[8]; }", "x[1]", []int64{8, 4}, ""},
		{"uniform X { float x[1]; }", "x[0]", []int64{1, 1}, ""},
		{"uniform X { float a; vec4 x; }", "x.x", []int64{1, 5}, "has 5 numbers, but with its padding the block takes 8"},
	} {
		p := programOf(t, "#version 450\nlayout(binding = 0) buffer Y { float y; }; layout(binding = 1) "+c.block+"; void main() { y = "+c.read+"; }", shader.Options{})
		x := shader.Tensor{DType: "f32", Shape: c.shape, Data: make([]byte, 4*c.shape[0]*c.shape[1])}
		err := p.Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Buffers: bind(make([]byte, 4)), Tensors: map[string]shader.Tensor{"X": x}})
		if c.want == "" {
			must(t, err)
		} else {
			failsWith(t, err, c.want)
		}
	}
}
