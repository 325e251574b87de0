package tensorfile_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/tensorfile"
)

// Each library has written its own fixtures, and decoded them: see tools/fixtures/integers.py.
func TestIntegersDecodeAsTheirLibrariesDo(t *testing.T) {
	var fixtures map[string]struct {
		DType, Format, Digest string
		Shape                 []int64
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/integers/want.json")), &fixtures))
	if len(fixtures) != 26 {
		t.Fatalf("%d fixtures", len(fixtures))
	}
	digests := map[string]func(*testing.T, *tensorfile.File, string) string{"f16": digest[narrow.F16], "bf16": digest[narrow.BF16], "f32": digest[float32]}
	for dir, want := range fixtures {
		t.Run(dir, func(t *testing.T) {
			const name = "model.layers.0.mlp.down_proj.weight"
			f := open(t, "testdata/integers/"+dir, tensorfile.OpenOptions{})
			if got := f.Tensors(); len(got) != 1 || got[0].Name != name || got[0].DType != want.DType || !slices.Equal(got[0].Shape, want.Shape) {
				t.Fatalf("the tensors are %v, want only %s %v", got, want.DType, want.Shape)
			}
			if digests[want.Format](t, f, name) != want.Digest {
				t.Errorf("it has other values in %s than the library gives", want.Format)
			}
			readsInPieces(t, f, name)
			_, err := tensorfile.ReadMatrix(f, name)
			wantError(t, err, want.DType, "no scheme")
		})
	}
}

// The gguf package has decoded the same random blocks: see tools/fixtures/ggml.py.
func TestGGMLTypesDecodeAsTheGGUFPackageDoes(t *testing.T) {
	f := open(t, "testdata/gguf/integers.gguf", tensorfile.OpenOptions{})
	if len(f.Tensors()) != 11 {
		t.Fatalf("%d tensors", len(f.Tensors()))
	}
	for _, tensor := range f.Tensors() {
		if want := f.Metadata()["sha256."+tensor.Name]; tensor.DType+".weight" != tensor.Name || digest[float32](t, f, tensor.Name) != want {
			t.Errorf("%s is %s, or has other values than the package gives", tensor.Name, tensor.DType)
		}
		readsInPieces(t, f, tensor.Name)
	}
}
