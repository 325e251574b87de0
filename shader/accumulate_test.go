package shader_test

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/matmul"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// productShader makes one product of side×k and k×side in each workgroup, and adds it to C. B is stored by columns.
func productShader(t *testing.T, input, sum string, side, k int) []byte {
	t.Helper()
	types := map[string]string{"f16": "float16_t", "bf16": "bfloat16_t", "f32": "float", "e4m3fn": "floate4m3_t", "e5m2": "floate5m2_t"}
	const source = `#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
#extension GL_EXT_float_e4m3 : require
#extension GL_EXT_float_e5m2 : require
layout(local_size_x = 32) in;
const uint side = %[3]d, k = %[4]d;
layout(binding = 0) buffer A { %[1]s a[]; };
layout(binding = 1) buffer B { %[1]s b[]; };
layout(binding = 2) buffer C { %[2]s c[]; };
void main() {
	coopmat<%[1]s, gl_ScopeSubgroup, side, k, gl_MatrixUseA> x;
	coopmat<%[1]s, gl_ScopeSubgroup, k, side, gl_MatrixUseB> y;
	coopmat<%[2]s, gl_ScopeSubgroup, side, side, gl_MatrixUseAccumulator> z;
	uint group = gl_WorkGroupID.x;
	coopMatLoad(x, a, group * side * k, k, gl_CooperativeMatrixLayoutRowMajor);
	coopMatLoad(y, b, group * side * k, k, gl_CooperativeMatrixLayoutColumnMajor);
	coopMatLoad(z, c, group * side * side, side, gl_CooperativeMatrixLayoutRowMajor);
	coopMatStore(coopMatMulAdd(x, y, z), c, group * side * side, side, gl_CooperativeMatrixLayoutRowMajor);
}`
	return compiled(t, tempFile(t, "product.comp", fmt.Appendf(nil, source, types[input], types[sum], side, k)), nil)
}

// Khattak and Mikaitis's 1,000 dot products for each GPU and format lie on the diagonals of 8×8 products.
func TestCooperativeMatricesGiveTheMeasuredBits(t *testing.T) {
	const products, side = 1000, 8
	paths, _ := filepath.Glob(testenv.Shared(t, "public", "tensor-cores", "*.safetensors"))
	if len(paths) != 17 {
		t.Fatalf("found %d files of measurements, want 17", len(paths))
	}
	for _, path := range paths {
		file, err := tensorfile.Open(path, tensorfile.OpenOptions{})
		must(t, err)
		data, tensors := map[string][]byte{}, map[string]tensorfile.Tensor{}
		for _, tensor := range file.Tensors() {
			section, err := file.Data(tensor.Name)
			must(t, err)
			data[tensor.Name], err = io.ReadAll(section)
			must(t, err)
			tensors[tensor.Name] = tensor
		}
		must(t, file.Close())
		gpu, _, _ := strings.Cut(filepath.Base(path), "-")
		for c, d := range map[string]string{"c": "d", "c16": "d16"} {
			if data[d] == nil {
				continue
			}
			size := len(data[d]) / products
			sums := make([]byte, products*side*size)
			diagonal := func(i int) []byte { return sums[(i*side+i%side)*size:][:size] }
			for i := range products {
				copy(diagonal(i), data[c][i*size:])
			}
			spv := productShader(t, tensors["a"].DType, tensors[d].DType, side, int(tensors["a"].Shape[2]))
			run(t, load(t, spv, shader.Options{Accumulate: matmul.Accumulation(gpu)}), products/side, nil, data["a"], data["b"], sums)
			for i := range products {
				if want := data[d][i*size:][:size]; !bytes.Equal(diagonal(i), want) {
					t.Fatalf("%s: %s[%d] is % x, want % x", filepath.Base(path), d, i, diagonal(i), want)
				}
			}
		}
	}
}

func TestAccumulations(t *testing.T) {
	spv := productShader(t, "f32", "f32", 2, 2)
	const x = 1 + 0x1p-12
	a, b := bytesOf[float32](x, 0, 0x1p30, -0x1p30), bytesOf[float32](x, 0, 1, 1)
	for accumulation, want := range map[matmul.Accumulation][2]float32{
		"": {0x1p-11, 0}, "f32": {0x1p-11 + 0x1p-24, 0}, "exact": {0x1p-11 + 0x1p-24, 1}, "a100": {0, 0},
	} {
		c := []float32{-1, 0, 0, 1}
		run(t, load(t, spv, shader.Options{Accumulate: accumulation}), 1, nil, a, b, narrow.Cast[byte](c))
		if got := [2]float32{c[0], c[3]}; got != want {
			t.Errorf("%q: the diagonal is %x, want %x", accumulation, got, want)
		}
	}
	for accumulation, want := range map[matmul.Accumulation]string{"v100": "it has for two matrices of f16", "tpu": "unknown accumulation"} {
		if _, err := shader.Load(spv, shader.Options{Accumulate: accumulation}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got the error %v, want one with %q", accumulation, err, want)
		}
	}
}
