package tensorfile_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/tensorfile"
)

func TestGGUFBlocksAreMatrices(t *testing.T) {
	f := open(t, "testdata/gguf/blocks.gguf", options(""))
	for _, scheme := range []block.Scheme{block.Q8_0, block.MXFP4, block.NVFP4} {
		name := scheme.String()
		want := must(tensorfile.Read[float32](f, name+".dequantized"))
		m, got := must(tensorfile.ReadMatrix(f, name)), make([]float32, len(want))
		if block.Dequantize(got, m); m.Scheme() != scheme || !slices.Equal(got, want) {
			t.Errorf("%s: the matrix is %v, or its values differ from ggml's", name, m.Scheme())
		}
		// A range may start and end inside a block.
		part := make([]byte, 4*101)
		must(must(f.Data(name)).ReadAt(part, 4*(6*128+3)))
		if whole := bytesOf(f, name); !slices.Equal(part, whole[4*(6*128+3):][:len(part)]) {
			t.Errorf("%s: a range differs from the whole", name)
		}
	}
}

func TestModelsAreNotCreated(t *testing.T) {
	for name, want := range map[string]string{"out.gguf": "needs GGUF input", "out.ONNX": "needs ONNX input"} {
		_, err := tensorfile.Create(filepath.Join(t.TempDir(), name), []tensorfile.Tensor{tensor("w", "f32", 2, 2)}, tensorfile.CreateOptions{})
		wantError(t, err, want, "use .safetensors")
	}
}
