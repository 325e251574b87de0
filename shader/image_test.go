package shader_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/shader"
)

type imageFormat struct {
	name     string
	vk       int // its VkFormat
	dtype    string
	channels int64
}

func imageFormats() []imageFormat {
	all := []imageFormat{{"r11f_g11f_b10f", 122, "u32", 1}, {"rgb10_a2", 64, "u32", 1}, {"rgb10_a2ui", 68, "u32", 1}}
	for _, f := range []struct {
		suffix, dtype string
		vk            [3]int
	}{
		{"8", "u8", [3]int{9, 16, 37}}, {"8_snorm", "i8", [3]int{10, 17, 38}}, {"8ui", "u8", [3]int{13, 20, 41}}, {"8i", "i8", [3]int{14, 21, 42}},
		{"16", "u16", [3]int{70, 77, 91}}, {"16_snorm", "i16", [3]int{71, 78, 92}}, {"16ui", "u16", [3]int{74, 81, 95}}, {"16i", "i16", [3]int{75, 82, 96}},
		{"16f", "f16", [3]int{76, 83, 97}}, {"32ui", "u32", [3]int{98, 101, 107}}, {"32i", "i32", [3]int{99, 102, 108}}, {"32f", "f32", [3]int{100, 103, 109}},
	} {
		for i, channels := range []string{"r", "rg", "rgba"} {
			all = append(all, imageFormat{channels + f.suffix, f.vk[i], f.dtype, int64(len(channels))})
		}
	}
	return all
}

// prefix returns what starts the names of GLSL's types for the format.
func (f imageFormat) prefix() string {
	switch {
	case strings.HasSuffix(f.name, "ui"):
		return "u"
	case strings.HasSuffix(f.name, "i"):
		return "i"
	}
	return ""
}

// Each shape has 24 texels.
const texels = 24

var imageShapes = []struct {
	name, place string
	vk          string // the view's type, width, height, depth and layers
	shape       []int64
}{
	{"1D", "i", "0:24:1:1:1", []int64{24}},
	{"2D", "ivec2(i % 6, i / 6)", "1:6:4:1:1", []int64{4, 6}},
	{"3D", "ivec3(i % 4, i / 4 % 3, i / 12)", "2:4:3:2:1", []int64{2, 3, 4}},
	{"1DArray", "ivec2(i % 8, i / 8)", "4:8:1:1:3", []int64{3, 8}},
	{"2DArray", "ivec3(i % 2, i / 2 % 4, i / 8)", "5:2:4:1:3", []int64{3, 4, 2}},
}

// An imageScene has three images for each format: one to load from, one to fetch from, and one to store to.
// Buffer 0 has what is stored, and buffer 1 gets what is loaded and fetched.
type imageScene struct {
	source  string
	tensors []shader.Tensor
	kinds   []string // for lavapipe's host
}

func newImageScene(formats []imageFormat, firstShape int) (s imageScene) {
	random := rand.New(rand.NewPCG(1, uint64(firstShape)))
	var stored []uint32
	var declarations, body strings.Builder
	s.tensors, s.kinds = make([]shader.Tensor, 2), make([]string, 2)
	for n, f := range formats {
		shape, p := imageShapes[(firstShape+n)%len(imageShapes)], f.prefix()
		size := map[byte]int{'8': 1, '6': 2, '2': 4}[f.dtype[len(f.dtype)-1]] * int(f.channels) * texels
		for i, kind := range []string{"image", "texture", "image"} {
			t := shader.Tensor{DType: f.dtype, Shape: append(slices.Clone(shape.shape), f.channels), Data: randomBytes(uint64(f.vk+i), size)}
			s.tensors, s.kinds = append(s.tensors, t), append(s.kinds, fmt.Sprintf("%s:%d:%s:", kind, f.vk, shape.vk))
		}
		for range 4 * texels {
			switch x := math.Float32bits(float32(random.NormFloat64())); {
			case strings.HasSuffix(f.name, "16f"): // Vulkan leaves the rounding open, and lavapipe truncates, so these are exact
				stored = append(stored, x&^(1<<13-1))
			case strings.HasSuffix(f.name, "10f"):
				stored = append(stored, x&^(1<<18-1))
			case p == "":
				stored = append(stored, x)
			default: // every channel holds these, and Vulkan does not say what becomes of others
				stored = append(stored, random.Uint32N(4)-map[string]uint32{"i": 2}[p])
			}
		}
		fetched := map[bool]string{true: "image", false: "sampler"}[f.vk == 122 || f.vk == 64 || f.vk == 68]
		if fetched == "image" { // a texture has no format to say that it is packed
			s.kinds[len(s.kinds)-2] = s.kinds[len(s.kinds)-1]
		}
		r := strings.NewReplacer("#", fmt.Sprint(n), "FORMAT", f.name, "IMAGE", p+"image"+shape.name, "PLACE", shape.place,
			"TEXTURE", map[string]string{"image": ", " + f.name + ") uniform " + p + "image", "sampler": ") uniform " + p + "sampler"}[fetched]+shape.name,
			"FETCH", map[string]string{"image": "imageLoad(b#, PLACE)", "sampler": "texelFetch(b#, PLACE, 0)"}[fetched],
			"BITS", map[string]string{"": "floatBitsToUint", "i": "uvec4", "u": "uvec4"}[p],
			"VALUE", map[string]string{"": "uintBitsToFloat", "i": "ivec4", "u": "uvec4"}[p])
		declarations.WriteString(r.Replace(`layout(binding = 3 * # + 2, FORMAT) uniform IMAGE a#;
			layout(binding = 3 * # + 3 TEXTURE b#;
			layout(binding = 3 * # + 4, FORMAT) uniform writeonly IMAGE c#;` + "\n"))
		body.WriteString(r.Replace(r.Replace(`loaded[48 * # + i] = BITS(imageLoad(a#, PLACE));
			loaded[48 * # + 24 + i] = BITS(FETCH);
			imageStore(c#, PLACE, VALUE(stored[24 * # + i]));
			imageStore(c#, PLACE + imageSize(c#), VALUE(uvec4(1)));` + "\n")))
	}
	s.tensors[0].Data, s.tensors[1].Data = bytesOf(stored...), make([]byte, 8*len(stored))
	s.source = "#version 450\nlayout(local_size_x = 24) in;\n" + declarations.String() + `
		layout(binding = 0) buffer Stored { uvec4 stored[]; };
		layout(binding = 1) buffer Loaded { uvec4 loaded[]; };
		void main() { int i = int(gl_LocalInvocationIndex);` + body.String() + "}"
	return s
}

func (s imageScene) run(t *testing.T, spv []byte) (buffers [][]byte) {
	named := map[string]shader.Tensor{}
	for i, tensor := range s.tensors {
		tensor.Data = slices.Clone(tensor.Data)
		named[fmt.Sprint(i)], buffers = tensor, append(buffers, tensor.Data)
	}
	must(t, load(t, spv, shader.Options{}).Run(t.Context(), shader.Dispatch{Groups: [3]int{1}, Tensors: named, Check: true}))
	return buffers
}

func TestImagesBesideLavapipe(t *testing.T) {
	host, first := lavapipeHost(t), 0
	for formats := range slices.Chunk(imageFormats(), 10) {
		first++
		scene, empty := newImageScene(formats, first), tempFile(t, "empty", nil)
		theirs := glslang(t, tempFile(t, "images.comp", []byte(scene.source)))
		ours, _, err := shader.Source{Name: "images.comp", Text: []byte(scene.source)}.SPIRV()
		must(t, err)
		command(t, testenv.Program(t, "spirv-val"), "--target-env", "vulkan1.3", tempFile(t, "ours.spv", ours))
		args := []string{tempFile(t, "theirs.spv", theirs), "1", "1", "1", "0", empty, empty}
		var files []string
		for i, tensor := range scene.tensors {
			files = append(files, tempFile(t, "buffer", tensor.Data))
			args = append(args, scene.kinds[i]+files[i])
		}
		command(t, host, args...)
		for _, spv := range [][]byte{theirs, ours} {
			got, loaded := scene.run(t, spv), read(t, files[1])
			for n, f := range formats {
				const size = 2 * texels * 16
				sameLoads(t, f, got[1][n*size:][:size], loaded[n*size:][:size])
				sameStores(t, f, got[3*n+4], read(t, files[3*n+4]))
			}
		}
	}
}

// sameLoads allows a normalized value one ULP, since lavapipe multiplies by a reciprocal. It also keeps a NaN's bits.
func sameLoads(t *testing.T, f imageFormat, got, want []byte) {
	t.Helper()
	for i, b := range narrow.Cast[uint32](want) {
		a := narrow.Cast[uint32](got)[i]
		x, y := float64(math.Float32frombits(a)), float64(math.Float32frombits(b))
		normalized := f.prefix() == "" && !strings.HasSuffix(f.name, "f")
		if a != b && (!normalized || max(a, b)-min(a, b) > 1) && (f.prefix() != "" || !math.IsNaN(x) || !math.IsNaN(y)) {
			t.Errorf("%s: word %d is loaded as %#x, and by lavapipe as %#x", f.name, i, a, b)
			return
		}
	}
}

func sameStores(t *testing.T, f imageFormat, got, want []byte) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: narrow stores\n%x, and lavapipe\n%x", f.name, got, want)
	}
}

const imageFunctions = `#version 310 es
		#extension GL_OES_shader_image_atomic : require
		precision highp float;
		layout(local_size_x = 2) in;
		layout(binding = 0) uniform highp sampler2D pictures[2];
		layout(binding = 1, rgba8) uniform writeonly lowp image2D bytes;
		layout(binding = 2, rgba16f) uniform writeonly mediump image2D halves;
		layout(binding = 3, r32i) uniform highp iimage2D counter;
		layout(binding = 4) uniform highp texture2D bare;
		layout(binding = 5) uniform highp sampler filtering;
		layout(binding = 6) uniform highp samplerCube sky;
		layout(binding = 7) buffer Y { float y[]; };
		vec4 unreached(highp samplerCube s) { return texture(s, vec3(0)); }
		void put(writeonly highp image2D to, vec4 v) { ivec2 at = ivec2(gl_LocalInvocationID.x, 0); imageStore(to, at, v); }
		void main() {
			int i = int(gl_LocalInvocationIndex);
			vec4 v = texelFetchOffset(pictures[i], ivec2(0), 0, ivec2(1, 0));
			put(bytes, v);
			put(halves, v);
			imageAtomicAdd(counter, ivec2(0), textureSize(pictures[i], 0).x);
			y[i] = texelFetch(sampler2D(bare, filtering), ivec2(-i, 0), 0).x + float(GL_ES);
		}`

func TestImageFunctions(t *testing.T) {
	source := shader.Source{Name: "k.comp", Text: []byte(imageFunctions)}
	p, _, err := shader.Compile(source, shader.Options{})
	must(t, err)
	bytes, halves, counter, y := make([]byte, 8), make([]uint16, 8), []int32{100}, make([]float32, 2)
	d := shader.Dispatch{Groups: [3]int{1}, Tensors: map[string]shader.Tensor{
		"pictures[0]": {"f32", []int64{1, 2, 4}, bytesOf[float32](0, 0, 0, 0, -1, 0.5, 0.3, 2)},
		"pictures[1]": {"u8", []int64{1, 3}, []byte{0, 255, 0}},
		"bytes":       {"u8", []int64{1, 2, 4}, bytes},
		"halves":      {"f16", []int64{1, 2, 4}, narrow.Cast[byte](halves)},
		"counter":     {"i32", []int64{1, 1}, narrow.Cast[byte](counter)},
		"bare":        {"i8", []int64{1, 1}, []byte{0x80}},
		"y":           {Data: narrow.Cast[byte](y)},
	}}
	must(t, p.Run(t.Context(), d))
	if got, want := fmt.Sprintf("%x %x %d %v", bytes, halves, counter, y), "00804cffff0000ff [bc00 3800 34cd 4000 3c00 0 0 3c00] [105] [0 1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	d.Check = true
	failsWith(t, p.Run(t.Context(), d), `k.comp:21: invocation (1,0,0) of workgroup (0,0,0): read outside an image: texel [-1 0] of "bare"`)
	for want, tensor := range map[string]shader.Tensor{
		"holds f16, not f32":                   {"f32", []int64{1, 1, 4}, make([]byte, 16)},
		"of shape [height width 4], not f16":   {"f16", []int64{1, 2, 2}, make([]byte, 8)},
		"[height width 4], not f16 [4 4]":      {"f16", []int64{4, 4}, make([]byte, 32)},
		"is not an image of 6 bytes":           {"f16", []int64{1, 1, 4}, make([]byte, 6)},
		"needs a tensor with a type and a sha": {Data: make([]byte, 8)},
	} {
		d.Tensors["halves"] = tensor
		failsWith(t, p.Run(t.Context(), d), want)
	}

	t.Run("valid", func(t *testing.T) {
		spv, _, err := source.SPIRV()
		must(t, err)
		command(t, testenv.Program(t, "spirv-val"), "--target-env", "vulkan1.3", tempFile(t, "k.spv", spv))
	})
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestFilteringIsRefusedByName(t *testing.T) {
	text := []byte(`#version 450
		layout(binding = 0) uniform sampler2D picture;
		layout(binding = 1) buffer Y { vec4 y; };
		void main() { y = textureLod(picture, vec2(0), 0); }`)
	_, _, err := shader.Compile(shader.Source{Name: "k.comp", Text: text}, shader.Options{})
	failsWith(t, err, "k.comp:4:21: error: textureLod cannot be used: filtered sampling")
	_, err = shader.Load(glslang(t, tempFile(t, "k.comp", text)), shader.Options{})
	failsWith(t, err, "OpImageSampleExplicitLod: filtered sampling")
}
