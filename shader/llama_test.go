package shader_test

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/shader"
	"github.com/narrowfloat/narrow/tensorfile"
)

// These tests run the modules of llama.cpp 0.5.0's Vulkan backend, which are not ours to distribute.
// NARROW_LLAMA_SPV names a folder that has each as NAME.spv.
func llamaFolder(t *testing.T) string {
	folder := os.Getenv("NARROW_LLAMA_SPV")
	if folder == "" {
		t.Skip("NARROW_LLAMA_SPV is not set")
	}
	return folder
}

func TestLlamaModulesLoad(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(llamaFolder(t), "*.spv"))
	must(t, err)
	needsVendor, loaded := regexp.MustCompile(`SPV_(NV|VALVE)_`), 0
	for _, path := range paths {
		spv := read(t, path)
		switch _, err := shader.Load(spv, shader.Options{}); {
		case err == nil:
			loaded++
		case !needsVendor.Match(spv) || !strings.Contains(err.Error(), "the capability"):
			t.Errorf("%s: %v", path, err)
		}
	}
	if loaded != 1252 {
		t.Errorf("%d of %d modules load, want 1252", loaded, len(paths))
	}
}

// llama runs a module, plainly and then under the check, and returns what it writes to binding out.
func llama[T narrow.Float](t *testing.T, name string, spec map[uint32]any, groups [3]int, push []uint32, out, n int, buffers ...[]byte) []T {
	p := load(t, read(t, filepath.Join(llamaFolder(t), name+".spv")), shader.Options{Spec: spec})
	result := make([]T, n)
	for _, check := range []bool{true, false} {
		clear(result)
		buffers[out] = bytesOf(result...)
		must(t, p.Run(t.Context(), shader.Dispatch{Groups: groups, Push: bytesOf(push...), Buffers: bind(buffers...), Check: check}))
	}
	return result
}

const weightRows, weightCols = 128, 384

// weights returns part of a trained model, rounded so that f16 holds it.
func weights(t *testing.T) (values []float32, halves []f16) {
	file, err := tensorfile.Open("../examples/silero-vad.safetensors", tensorfile.OpenOptions{})
	must(t, err)
	defer file.Close()
	for _, tensor := range file.Tensors() {
		more, err := tensorfile.Read[f16](file, tensor.Name)
		must(t, err)
		halves = append(halves, more...)
	}
	values = make([]float32, weightRows*weightCols)
	halves = halves[len(halves)-len(values):]
	narrow.Convert(values, halves, narrow.Mode{})
	return values, halves
}

func near(t *testing.T, got []float32, want func(i int) (value, tolerance float64)) {
	t.Helper()
	for i, x := range got {
		if value, tolerance := want(i); !(math.Abs(float64(x)-value) <= tolerance) {
			t.Fatalf("element %d is %g, want %g", i, x, value)
		}
	}
}

func dot(a, b []float32) (value, tolerance float64) {
	for i := range a {
		value += float64(a[i]) * float64(b[i])
		tolerance += 2e-6 * math.Abs(float64(a[i])*float64(b[i]))
	}
	return value, tolerance
}

// ggufMXFP4 returns values as MXFP4 in ggml's blocks, and what those stand for.
func ggufMXFP4(t *testing.T, values []float32) (blocks []byte, decoded []float32) {
	scheme, err := block.ParseScheme("mxfp4")
	must(t, err)
	m, err := block.Quantize(values, weightRows, weightCols, scheme, block.Options{})
	must(t, err)
	decoded = make([]float32, len(values))
	block.Dequantize(decoded, m)
	for b := range len(values) / 32 {
		blocks = append(blocks, byte(m.Scales.Bits(b)))
		for i := 32 * b; i < 32*b+16; i++ {
			blocks = append(blocks, byte(m.Elements.Bits(i)|m.Elements.Bits(i+16)<<4))
		}
	}
	return blocks, decoded
}

func TestLlamaKernels(t *testing.T) {
	llamaFolder(t)
	const rows, cols, n = weightRows, weightCols, weightRows * weightCols
	values, halves := weights(t)
	blocks, decoded := ggufMXFP4(t, values)
	row := func(of []float32, i int) []float32 { return of[i*cols:][:cols] }
	one, unused := math.Float32bits(1), make([]byte, 4)

	t.Run("dequant_mxfp4", func(t *testing.T) {
		got := make([]float32, n)
		narrow.Convert(got, llama[f16](t, "dequant_mxfp4", nil, [3]int{n / 4096}, []uint32{0, 0, 0, 0, n}, 1, n, blocks, nil), narrow.Mode{})
		near(t, got, func(i int) (_, _ float64) { return narrow.From[f16](float64(decoded[i])).Float64(), 0 })
	})
	t.Run("soft_max", func(t *testing.T) {
		push := []uint32{cols, 0, cols, rows, 1, 1, 1, 0, 0, 0, one, 0, 0, 0, 0, rows, 0}
		got := llama[float32](t, "soft_max_f32", map[uint32]any{0: 32}, [3]int{rows}, push, 3, n, bytesOf(values...), unused, unused, nil)
		near(t, got, func(i int) (value, _ float64) {
			for _, x := range row(values, i/cols) {
				value += math.Exp(float64(x) - float64(values[i]))
			}
			return 1 / value, 2e-6 / value
		})
	})
	t.Run("rms_norm", func(t *testing.T) {
		layout := []uint32{cols, rows, 1, 1, 1, cols, n, n}
		push := append(append(append(append([]uint32{n}, layout...), layout...), layout...), 0, math.Float32bits(1e-6), 0, 0)
		got := llama[float32](t, "rms_norm_f32", nil, [3]int{rows}, push, 2, n, bytesOf(values...), unused, nil)
		near(t, got, func(i int) (value, _ float64) {
			squares, _ := dot(row(values, i/cols), row(values, i/cols))
			value = float64(values[i]) / math.Sqrt(squares/cols+1e-6)
			return value, 1e-6 * math.Abs(value)
		})
	})
	for kind, matrix := range map[string]struct {
		stored []byte
		values []float32
	}{"f16": {bytesOf(halves...), values}, "mxfp4": {blocks, decoded}} {
		t.Run("mul_mat_vec_"+kind, func(t *testing.T) {
			push := []uint32{cols, cols, cols, rows, n, cols, rows, 0, 0, 1, 1, 1, 1}
			got := llama[float32](t, "mul_mat_vec_"+kind+"_f32_f32_subgroup", map[uint32]any{0: 64, 1: 2}, [3]int{rows / 2}, push, 2, rows,
				matrix.stored, bytesOf(row(values, 5)...), nil, unused, unused)
			near(t, got, func(i int) (_, _ float64) { return dot(row(matrix.values, i), row(values, 5)) })
		})
	}
	t.Run("cooperative matmul", func(t *testing.T) {
		const others = 70 // rows of B, which do not fill their second tile
		spec := map[uint32]any{0: 128, 7: 16, 8: 16, 9: 16}
		push := []uint32{rows, others, cols, cols, cols, rows, n, n, rows * others, 0, 1, cols, 1, 1, 1, 1}
		got := llama[float32](t, "matmul_f16_cm1", spec, [3]int{2, 2}, push, 2, rows*others, bytesOf(halves...), bytesOf(halves[9*cols:]...), nil)
		near(t, got, func(i int) (_, _ float64) { return dot(row(values, i%rows), row(values, 9+i/rows)) })
	})
}
