package tensorfile_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/tensorfile"
)

// tools/fixtures/floats.py says which library wrote and decoded each.
func TestFloatLayoutsDecodeAsTheirLibrariesDo(t *testing.T) {
	var fixtures map[string]map[string]struct {
		Scheme, F32, BF16 string
		Shape             []int64
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/floats/want.json")), &fixtures))
	if len(fixtures) != len(must(os.ReadDir("testdata/floats")))-1 {
		t.Fatalf("%d fixtures", len(fixtures))
	}
	for path, wants := range fixtures {
		t.Run(path, func(t *testing.T) {
			f := open(t, "testdata/floats/"+path, tensorfile.OpenOptions{})
			for name, want := range wants {
				tensors := f.Tensors()
				i := slices.IndexFunc(tensors, func(got tensorfile.Tensor) bool { return got.Name == name })
				if i < 0 || tensors[i].DType != want.Scheme || !slices.Equal(tensors[i].Shape, want.Shape) {
					t.Fatalf("%s is not listed as %s %v: %v", name, want.Scheme, want.Shape, tensors)
				}
				if digest[float32](t, f, name) != want.F32 || digest[narrow.BF16](t, f, name) != want.BF16 {
					t.Errorf("%s has other values than its library gives", name)
				}
				readsInPieces(t, f, name)
				// Not every tensor is one matrix, but one that is given as such must be right.
				if m, err := tensorfile.ReadMatrix(f, name); err == nil {
					values := make([]float32, tensors[i].Len())
					if block.Dequantize(values, m); !slices.Equal(values, must(tensorfile.Read[float32](f, name))) {
						t.Errorf("%s has other values as a matrix", name)
					}
				}
			}
		})
	}
}
