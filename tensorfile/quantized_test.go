package tensorfile_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/dev/testenv"
	"github.com/narrowfloat/narrow/tensorfile"
)

func digest[T narrow.Float](t *testing.T, f *tensorfile.File, name string) string {
	t.Helper()
	values, err := tensorfile.Read[T](f, name)
	check(t, err)
	return fmt.Sprintf("%x", sha256.Sum256(narrow.Cast[byte](values)))
}

// readsInPieces checks that Data gives the bytes of Read, whatever the range and the alignment.
func readsInPieces(t *testing.T, f *tensorfile.File, name string) {
	t.Helper()
	whole, data := narrow.Cast[byte](must(tensorfile.Read[float32](f, name))), must(f.Data(name))
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		start := random.IntN(len(whole))
		n := random.IntN(min(len(whole)-start, 2<<random.IntN(17)) + 1)
		skew := random.IntN(2)
		piece := make([]byte, skew+n)[skew:]
		if _, err := data.ReadAt(piece, int64(start)); err != nil || !bytes.Equal(piece, whole[start:start+n]) {
			t.Fatalf("%s: %d bytes from %d are not those of the whole; error %v", name, n, start, err)
		}
	}
}

func readsAsMatrix(t *testing.T, f *tensorfile.File, want tensorfile.Tensor) {
	t.Helper()
	m, err := tensorfile.ReadMatrix(f, want.Name)
	check(t, err)
	values := make([]float32, want.Len())
	block.Dequantize(values, m)
	if int64(m.Cols) != want.Shape[len(want.Shape)-1] || !slices.Equal(values, must(tensorfile.Read[float32](f, want.Name))) {
		t.Errorf("%s as a matrix of %d×%d has other values", want.Name, m.Rows, m.Cols)
	}
	if m.Elements.Format() != format("e5m2") && m.Scheme().String() != want.DType {
		t.Errorf("%s is a matrix of %v, want %s", want.Name, m.Scheme(), want.DType)
	}
}

func TestReadMatrixOfExperts(t *testing.T) {
	const name, experts, rows, cols = "model.layers.0.mlp.experts.gate_up_proj", 2, 19, 96
	f := open(t, "testdata/quantized/gpt-oss", tensorfile.OpenOptions{})
	last, dense := must(tensorfile.ReadMatrix(f, name)).Band(rows, experts*rows), must(tensorfile.Read[float32](f, name))
	values := make([]float32, rows*cols)
	block.Dequantize(values, last)
	for i, x := range values {
		if want := dense[(cols+i%cols)*rows+i/cols]; x != want {
			t.Fatalf("element %d is %g, want %g", i, x, want)
		}
	}
	_, err := tensorfile.ReadMatrix(f, name+"_bias")
	wantError(t, err, "gate_up_proj_bias", "bf16", "no scales")
}

func TestLayoutsDecodeAsNumpyDoes(t *testing.T) {
	var fixtures map[string]map[string]struct {
		Scheme, F32, BF16 string
		Shape             []int64
	}
	check(t, json.Unmarshal(must(os.ReadFile("testdata/quantized/want.json")), &fixtures))
	if len(fixtures) != 8 {
		t.Fatalf("%d fixtures", len(fixtures))
	}
	for path, wants := range fixtures {
		t.Run(path, func(t *testing.T) {
			f := open(t, "testdata/quantized/"+path, tensorfile.OpenOptions{})
			for _, got := range f.Tensors() {
				want, scaled := wants[got.Name]
				if !scaled {
					if got.DType != "bf16" && (got.DType != "f32" || got.Len() != 1) { // an activation scale
						t.Errorf("%s is listed, as %s", got.Name, got.DType)
					}
					continue
				}
				delete(wants, got.Name)
				if got.DType != want.Scheme || !slices.Equal(got.Shape, want.Shape) {
					t.Errorf("%s is %s %v, want %s %v", got.Name, got.DType, got.Shape, want.Scheme, want.Shape)
				}
				if digest[float32](t, f, got.Name) != want.F32 || digest[narrow.BF16](t, f, got.Name) != want.BF16 {
					t.Errorf("%s has other values than numpy gives", got.Name)
				}
				readsInPieces(t, f, got.Name)
				if path != "gpt-oss" {
					readsAsMatrix(t, f, got)
				}
			}
			if len(wants) > 0 || len(f.Warnings()) > 0 {
				t.Errorf("not listed: %v; warnings: %q", wants, f.Warnings())
			}
		})
	}
}

// The digests and the values are what compressed-tensors itself decodes from the directories that it wrote.
func TestCompressedTensorsGolden(t *testing.T) {
	for dir, scheme := range map[string]string{
		"fp8-dynamic": "fp8-channel", "fp8-block": "fp8-block", "mxfp8": "mxfp8", "mxfp4": "mxfp4", "nvfp4": "nvfp4",
	} {
		t.Run(dir, func(t *testing.T) {
			var digests map[string]string
			check(t, json.Unmarshal(must(os.ReadFile(testenv.Shared(t, "golden/dequant", dir+".sha256.json"))), &digests))
			f := open(t, testenv.Shared(t, "golden/hf", dir), tensorfile.OpenOptions{})
			dense := open(t, testenv.Shared(t, "golden/dequant", dir+".safetensors"), tensorfile.OpenOptions{})
			if len(digests) != 7 || len(dense.Tensors()) != 2 {
				t.Fatalf("%d digests and %d tensors", len(digests), len(dense.Tensors()))
			}
			for _, tensor := range f.Tensors() {
				if _, scaled := digests[tensor.Name]; scaled != (tensor.DType == scheme) || !scaled && tensor.DType != "bf16" {
					t.Errorf("%s is listed as %s", tensor.Name, tensor.DType)
				}
			}
			for name, want := range digests {
				if got := digest[narrow.BF16](t, f, name); got != want {
					t.Errorf("%s has the digest %s, want %s", name, got, want)
				}
			}
			for _, tensor := range dense.Tensors() {
				if !bytes.Equal(narrow.Cast[byte](must(tensorfile.Read[narrow.BF16](f, tensor.Name))), bytesOf(dense, tensor.Name)) {
					t.Errorf("%s has other bits than compressed-tensors gives", tensor.Name)
				}
				readsInPieces(t, f, tensor.Name)
				readsAsMatrix(t, f, tensorfile.Tensor{Name: tensor.Name, DType: scheme, Shape: tensor.Shape})
			}
		})
	}
}
